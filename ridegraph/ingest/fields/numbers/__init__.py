"""Reading numbers: how they are written, their currencies, and which extra columns are numbers at all.

`spellings` imports only `ridegraph.ingest.schema`. The other modules may also import the rest of `fields`.
"""
