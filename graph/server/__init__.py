"""A workspace's own Neo4j Community server: fetching its jars, running it, and importing a graph into it.

It imports the network's tables and `graph.stores.bolt`, but neither store.
"""
