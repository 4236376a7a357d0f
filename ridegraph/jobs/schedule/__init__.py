"""`schedule`: run `retrain` at the times of a cron expression, and raise an alarm when it fails.

Start at scheduler.py. Each retrain is a process of its own, so this package imports no other job and no model.
"""
