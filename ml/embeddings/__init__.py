"""Uses of trained embeddings: nearest neighbours, a map with clusters, and alignment from one run to the next.

This package may import `ml.history` and `ml.factors`.
"""
