"""Erasing people, or contact columns, from every file of a workspace and from the servers that hold its graph."""
