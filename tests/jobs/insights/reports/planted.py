"""Simulated cities in whose second half one thing changes, for the tests and the benchmark."""

import numpy as np
import pandas as pd

from ridegraph import Workspace
from ridegraph.simulate.city import make_requests
from ridegraph.simulate.shapes import shape_of
from tests.jobs.intent.record import without_graph

# Each change, and the cause that a report should give for it.
CAUSES = {
    "nothing": None,
    "stricter raters": "raters",
    "ten busiest drivers": "drivers",
    "any ten drivers": "drivers",
    "worse drivers arrive": "drivers",
    "longer waits": "rides",
    "everyone": "other",
    "one hour": "other",
}


def planted_city(change, rides, seed):
    """Return the rows of rides.csv, the two halves as (period, against), and the drivers or hour that lost a star."""
    random, shape = np.random.default_rng(seed), shape_of(None, rides)
    rows = make_requests(random, shape)
    first = rows["start_at"].min().normalize()
    days = [first + pd.Timedelta(days=day) for day in (0, shape.days // 2 - 1, shape.days // 2, shape.days - 1)]
    later, moved = rows["start_at"] >= days[2], []

    def some(column, share):
        ids = rows[column].dropna().unique()
        return later & rows[column].isin(random.choice(np.array(ids), int(share * len(ids)), replace=False))

    if change in ("stricter raters", "worse drivers arrive"):  # a quarter leave, and others take over their rides
        column = "passenger_id" if change == "stricter raters" else "driver_id"
        worse = some(column, 0.25)
        rows.loc[worse, column] = "new-" + rows[column]
    elif change.endswith("drivers"):
        ranked = rows["driver_id"].value_counts().index
        moved = list(ranked[:10] if change == "ten busiest drivers" else random.choice(np.array(ranked), 10, False))
        worse = later & rows["driver_id"].isin(moved)
    elif change == "longer waits":  # a long wait always costs a star, and becomes four times as common
        worse = some("ride_id", 0.33) | (random.random(len(rows)) < 0.1)
        rows.loc[worse, "requested_at"] -= pd.Timedelta(minutes=20)
    elif change == "one hour":
        moved = [int(rows["start_at"].dt.hour.mode()[0])]
        worse = later & (rows["start_at"].dt.hour == moved[0])
    else:
        worse = later & (random.random(len(rows)) < (0.25 if change == "everyone" else 0))
    rows["rating"] = (rows["rating"] - worse.astype(int)).clip(lower=1)
    return rows, (f"{days[2]:%F}..{days[3]:%F}", f"{days[0]:%F}..{days[1]:%F}"), moved


def loaded(folder, rows):
    """Return a workspace in `folder` that holds the rows, and no graph."""
    rows.to_csv(folder / "rides.csv", index=False)
    with without_graph():
        workspace = Workspace(folder / "workspace")
        workspace.load(folder / "rides.csv")
    return workspace
