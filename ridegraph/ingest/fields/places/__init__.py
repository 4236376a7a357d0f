"""Reading coordinates, points and paths, and checking them against the workspace's city.

It may import `ridegraph.ingest.schema`, the rest of `fields` and `ml.history.distance`.
"""
