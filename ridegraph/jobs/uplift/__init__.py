"""Training and using the uplift model.

This package may import the jobs in `rating`, `intent`, `data` and `network`.
"""
