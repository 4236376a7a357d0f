"""Where embeddings start, how they are judged, and their uses: neighbours, a picture, segments and alignment.

This package may import `ml.history` and `ml.factors`.
"""
