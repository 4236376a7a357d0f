"""Learning whom a coupon persuades, from randomised trials.

`trial` holds the data, `bins` encodes its attributes, and `screening` finds those that the coupon may have changed.
`learner` fits the model, and `qini` judges it. This package may import `ml.cohorts`, `ml.factors` and `ml.history`.
"""
