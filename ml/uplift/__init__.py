"""Learning whom a coupon persuades, from randomised trials.

This package may import `ml.cohorts`, `ml.factors` and `ml.history`.
"""
