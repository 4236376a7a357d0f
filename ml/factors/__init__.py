"""Factors, the things that a rating model may know about a ride: as raw values, in bins, and as arrays for models.

May import `ml.history`, and no model.
"""
