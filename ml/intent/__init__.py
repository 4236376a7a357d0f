"""Intent: the probability that a passenger requests a ride within the horizon, which is 36 hours by default.

Sections and equations are those of Xia, Zhou et al., "Intent-aware Audience Targeting for Ride-hailing Service". Start
at `model`, which serves, or `study`, which trains and measures. This package may import `ml.history`, `ml.cohorts` and
`ml.errors`.
"""
