"""Analyses of the rides that need no trained model, such as each driver's score.

This package may import `ml.history`.
"""
