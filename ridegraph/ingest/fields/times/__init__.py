"""Reading dates and times.

`spellings` takes cells apart, `date_order` decides whether the day or the month is first, and `assembly` puts the parts
together. This package may import `ridegraph.ingest.schema` and the rest of `fields`.
"""
