"""What each command does, from the workspace's record to its result. Each family of commands has a folder.

Jobs may import `ml`, `graph`, `ridegraph.workspace`, `ridegraph.ingest` and `ridegraph.simulate`, but not the API, the
views or the command line. A function named `stage_*` adds to a transaction, and leaves the commit to its caller.
"""
