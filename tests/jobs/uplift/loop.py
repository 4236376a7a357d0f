"""A simulated city in which one trial has finished, and a workspace that has learned from it."""

import pandas as pd

from ridegraph import simulate_city, simulate_coupons
from tests.jobs.intent.record import without_graph
from tests.samples import quick_workspace, save

FIRST, SECOND = "2025-04-27", "2025-04-29"


def after_a_trial(folder):
    files = simulate_city(folder / "city", rides=24_000, seed=0)
    workspace = quick_workspace(folder / "workspace", "[intent]\ntrees = 20\nmax_samples = 3000\n")

    def load_rides(start, end):
        rides = pd.read_csv(files["rides"], dtype="str")
        workspace.load(save(folder, rides[rides["requested_at"].between(start, end)], f"until-{end}.csv"))

    with without_graph():
        workspace.load(files["passengers"], table="passengers")
        load_rides("2025", FIRST)
        workspace.train_intent(model="gbdt")
        workspace.create_cohort("trial", random=True, top=1, holdout=0.5, at=FIRST)
        simulate_coupons(folder / "city", workspace.recipients("trial")["passenger_id"], at=FIRST)
        load_rides(FIRST, SECOND)
        workspace.train_uplift()
