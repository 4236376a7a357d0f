"""The app's long work, done in other processes: `jobs.py` starts and follows it, and `worker.py` does it.

Like the other views, it may import anything in `ridegraph` but `cli`.
"""
