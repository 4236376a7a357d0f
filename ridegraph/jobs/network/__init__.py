"""The jobs that write a workspace's graph, read it, and manage its Neo4j server.

Other jobs call `publish` and `patterns`. This package imports `graph`, `ml`, `ridegraph.workspace` and
`ridegraph.ingest`, and no other job.
"""
