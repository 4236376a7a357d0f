"""The `campaign report` command, which measures a campaign from a file of outcomes, from saved cohorts, or both.

Start at `report`. The statistics are in `ml.cohorts`. This package may import `ml`, `ridegraph.workspace`,
`ridegraph.ingest` and `ridegraph.jobs.data.lists`.
"""
