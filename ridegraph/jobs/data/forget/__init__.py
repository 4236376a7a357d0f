"""Erasing people, or contact columns, from every file of a workspace and from the servers that hold its graph.

`people` and `contacts` plan an erasure, and `erasure` carries it out with the other modules. They may import other jobs
and everything below `ridegraph.jobs`.
"""
