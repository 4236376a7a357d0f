"""The answers about a period: the `scorecard` of drivers, and the `comparison` with another period.

They need no trained model. They may import what the other insights may.
"""
