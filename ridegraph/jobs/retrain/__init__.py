"""`retrain`: load the inbox's new files, put a new model of each kind through the promotion gate, and draw cohorts.

Start at the function `retrain`. This package may import the other jobs, except `schedule` and `demo`. Only `models`,
`rating` and `intent` import torch, and they are imported only when there is something to train.
"""
