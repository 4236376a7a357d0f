"""Table look-ups and an optimiser that compute what PyTorch's own do, but faster on the sizes that PHINE has.

They know nothing of rides, and import nothing from the rest of `ml`.
"""
