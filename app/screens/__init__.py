"""A module for each page, with a `show(snapshot)`, and for the larger parts of pages."""
