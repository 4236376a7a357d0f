"""The two homes of the network: embedded Ladybug and a Neo4j server."""
