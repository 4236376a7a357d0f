"""The app's long work. `jobs.py` starts and follows a change, `worker.py` makes it, and `tasks.py` reads for a page.

Like the other views, it may import anything in `ridegraph` but `cli`.
"""
