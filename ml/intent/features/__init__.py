"""The path from the intent model's sources to its inputs: `data`, then `timeline`, then `samples` and `inputs`.

This package may import `ml.history` and `ml.errors`, and nothing else from `ml.intent`.
"""
