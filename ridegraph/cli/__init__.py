"""The command line: a thin front on `ridegraph.Workspace`."""
