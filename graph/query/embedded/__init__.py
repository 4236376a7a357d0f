"""Making the embedded store, Ladybug, answer Neo4j's Cypher as Neo4j does, or say how to write it instead.

`dialect` goes through a query, and hands each part to `clauses`, `matching`, `expressions` or `times`. `errors` puts
the engine's own complaints in plain words. Like the rest of `graph.query`, nothing here imports NumPy or pandas.
"""
