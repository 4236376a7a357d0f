"""The models and statistics. Frames and `HeteroData` go in, and models and frames come out.

Nothing here knows a store or a workspace, so `ml` imports none of `graph`, `ridegraph` and `app`.
"""
