"""Models. Frames and `HeteroData` go in, models and frames come out; nothing here knows a store or workspace."""
