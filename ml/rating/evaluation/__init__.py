"""Measuring rating models: on held-out rides, against each other, and on the rides that came after training.

May import the rest of `ml.rating`, what that imports, and `ml.promotion`.
"""
