"""Readers that turn a file, a frame or a database's rows into `Sheet`s of text cells, within the limits on size.

`files.read_sheets` is the way in. This package imports only `ingest.schema`, `warehouse` and `ridegraph.errors`.
"""
