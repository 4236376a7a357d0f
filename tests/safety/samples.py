"""The smallest workspace that trains and retrains, and the files that it is given."""

from tests.safety.kills import Command
from tests.samples import random_rides, save, write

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
[retrain]
inbox = "inbox"
settle_seconds = 0
intent = false
"""
PROMOTING = "min_ratings = 10\ntolerance = 10\n"  # without which a night only scores the new rides, in half the time
RIDES = random_rides(260, passengers=6, drivers=3)
RETRAIN = Command("retrain")
TRAIN = Command("train", options={"embeddings_only": True, "seed": 1})  # it commits as any other does, in half the time


def later_rides(folder, rating=2):
    """New rides, a late rating and a row that is rejected."""
    rides = RIDES[179:].copy()
    rides.loc[179, "rating"], rides.loc[200, "start_lat"] = rating, 123
    return save(folder, rides, f"later-{rating}.csv")


def fill_inbox(workspace, rules=""):
    write(workspace, SETTINGS + rules, "ridegraph.toml")
    (inbox := workspace / "inbox").mkdir()
    later_rides(inbox)
    write(inbox, "not,a\ntable,of rides\n", "bad.csv")
