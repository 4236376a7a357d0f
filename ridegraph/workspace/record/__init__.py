"""The record: a workspace's checked input rows, and its logs and lists, all kept as Parquet files.

`record` reads and stages its entries. `parts` and `appending` let an input table grow without being rewritten. Each
other module serves one kind of entry or one use of them. They may import the modules of `ridegraph.workspace`,
`ridegraph.ingest`, `ml` and `graph`, but no job.
"""
