"""The two stores of the network, embedded Ladybug and a Neo4j server, which both follow the protocol in `store`.

They import the network's tables and `graph.server`, and nothing from `graph.query`.
"""
