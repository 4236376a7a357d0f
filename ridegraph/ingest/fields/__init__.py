"""Turning sheets of text into typed rows: which column holds which field, and what each cell means.

Start at `headers.find_layout`, then `cells.type_sheets`. This package may import `ridegraph.ingest.schema`,
`ridegraph.errors` and `ml.history.distance`, and opens no file.
"""
