"""The answers that an analyst asks for: segments, reports, retention and unmet demand.

This package may import the jobs in `rating`, `intent`, `data` and `network`.
"""
