"""The `uplift` commands. `train` learns from `cohort_trial` or `file_trial`, and `score` applies what it stored.

The statistics are in `ml.uplift`. This package may import the `campaign`, `intent` and `data` jobs.
"""
