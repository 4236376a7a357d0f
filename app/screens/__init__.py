"""A module for each page, and for the larger parts of pages. Each has a `show` function that draws it.

They may import the shared parts in `app`, `ridegraph` and `ridegraph.views`. `app/frame.py` lists the pages.
"""
