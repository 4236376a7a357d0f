"""The smallest workspace that trains, and the commands that are disturbed."""

from benchmarks.kills import Command
from tests.samples import random_rides, save

SETTINGS = """\
[train]
model = "mean"
[phine]
warm_up_steps = 1
max_epochs = 1
embedding_size = 4
layers = [4]
members = 1
ofat_rides = 20
layout_landmarks = 10
"""
RIDES = random_rides(260, passengers=6, drivers=3)
TRAIN = Command("train")


def later_rides(folder):
    """New rides, a late rating and a row that is rejected."""
    rides = RIDES[179:].copy()
    rides.loc[179, "rating"], rides.loc[200, "start_lat"] = 1.5, 123
    return save(folder, rides, "later.csv")
