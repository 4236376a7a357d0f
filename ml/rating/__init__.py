"""Predicting the rating of a ride with PHINE."""
