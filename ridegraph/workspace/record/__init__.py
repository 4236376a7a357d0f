"""The record: a workspace's checked input rows, and its logs and lists, each part of which is one Parquet file.

`record` reads and stages parts, and each other module serves one kind of part or one use of them. They may import the
modules of `ridegraph.workspace`, `ridegraph.ingest`, `ml` and `graph`, but no job.
"""
