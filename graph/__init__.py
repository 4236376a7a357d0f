"""The ride network: its spots, its tables, the two stores that hold it, and the Cypher that reads it.

This package reads the files in `cypher/`. It imports neither `ml` nor `ridegraph`, and knows no workspace.
"""
