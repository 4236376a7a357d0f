"""The commands that change or describe a workspace's input tables: `load`, `undo`, `merge-doubles` and `status`.

Start at `load`. Erasing people is in `forget`. This package may import `ridegraph.ingest`, `ridegraph.workspace` and
`ridegraph.jobs.network`.
"""
