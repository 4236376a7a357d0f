"""What training leaves in a workspace: the folders of runs, which of them serve, and the latest comparisons.

These modules may import those of `ridegraph.workspace`, `ml` and `graph`, but no job.
"""
