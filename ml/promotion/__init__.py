"""The statistics behind retraining: `gate` decides whether a new model may serve, and `drift` finds changed data.

This package works on predictions and labels, and knows no model. It may import `ml.factors` and `ml.history`.
"""
