"""The ride network: spots, its construction, the two stores and read-only queries."""
