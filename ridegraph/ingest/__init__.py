"""Turns a user's files into checked rows, and merges them by key into a stored table. It writes nothing to disk.

`check_and_merge` runs the steps: `readers/` give text cells, `fields/` type them as `schema/` describes, and `merge`
applies the rows, late ratings included. Of the rest of RideGraph, this package imports only `ridegraph.errors`.
"""
