"""Spots: places bound to times of day, merged until each is well visited (PHINE section III-B2).

`grid` is what other code uses, and `tree` is its k-d tree. Of this project, they import only `graph.counting`.
"""
