"""The one table of a run's scores of the stored rides: reading it, and scoring only the rides that are stale.

This package imports no other package of jobs.
"""
