"""Simulated searches in which only the order tells who will ride, for the tests and `benchmarks.intent.order`."""

from pathlib import Path

import numpy as np
import pandas as pd

from ml.intent.metrics import measure
from ml.intent.model_specs import CANDIDATES
from ml.intent.study import IntentStudy
from ridegraph import Workspace

CATEGORIES = np.array(["Hotel", "Airport", "Cafe", "Park", "Mall"])


def load_order_only(workspace: Workspace, folder: Path, passengers: int, days: int, seed: int = 0) -> None:
    """Load simulated outings, each of which is one search for every category, shuffled and five minutes apart.

    A request follows within a day in 90% of the outings with Hotel before Airport, and in 10% of the others.
    """
    random, count, steps = np.random.default_rng(seed), passengers * days // 6, len(CATEGORIES)
    passenger = np.char.add("p", random.integers(passengers, size=count).astype(str))
    start = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(days * 1440, size=count), unit="min")
    order = random.permuted(np.tile(np.arange(steps), (count, 1)), axis=1)
    rides = random.random(count) < np.where((order == 0).argmax(axis=1) < (order == 1).argmax(axis=1), 0.9, 0.1)
    queries = {
        "passenger_id": passenger.repeat(steps),
        "at": start.repeat(steps) + pd.to_timedelta(np.tile(np.arange(steps) * 5, count), unit="min"),
        "category": CATEGORIES[order.ravel()],
    }
    wait = pd.to_timedelta(random.integers(60, 1440, count), unit="min")
    requests = {"passenger_id": passenger, "start_at": start + wait, "start_lat": 45.0, "start_lon": 10.0}
    for table, rows in (("rides", pd.DataFrame(requests)[rides]), ("queries", pd.DataFrame(queries))):
        rows.to_csv(folder / f"{table}.csv", index=False)
        workspace.load(folder / f"{table}.csv", table=table)


def after_outings(study: IntentStudy, model: str) -> dict[str, float]:
    """Measure a model on the test samples that follow an outing's last search, where everyone's counts are alike.

    Halfway through an outing, counts do give the order away: a Hotel with no Airport yet must have come first.
    """
    test = study.test
    ended = test.after_query & (study.timeline.queries.count(test.moments) % len(CATEGORIES) == 0)
    return measure(test[ended], study.intent(CANDIDATES[model])[ended])
