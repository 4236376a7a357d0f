"""Readers that turn a file of any supported format into `Sheet`s of text cells, within the limits on size.

`files.read_sheets` is the way in. This package imports only `ingest.schema` and `ridegraph.errors`.
"""
