"""What was known about each person at a given moment, and the distances and times that all the models share.

This package imports nothing else from RideGraph, so any part of `ml` may import it.
"""
