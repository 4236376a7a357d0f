"""The commands that answer an analyst's questions about passengers, drivers and places.

They may import what the other commands may.
"""
