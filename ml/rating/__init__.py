"""Predicting the rating of a ride: a linear model, PHINE's networks and boosted trees, fitted, blended and saved.

Start at `fitting` and `model`. May import `ml.phine`, `ml.factors` and `ml.history`.
"""
