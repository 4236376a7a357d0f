"""The user's own SQL database: reaching it without ever repeating a password, and writing a table to it.

`ingest.readers.sql` reads from it. This package imports only `ridegraph.errors`.
"""
