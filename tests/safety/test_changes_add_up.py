"""Any sequence of changes leaves Neo4j with the graph that a rebuild gives."""

import numpy as np
import pandas as pd
import pytest

from ridegraph import Workspace
from tests.safety.kills import state
from tests.safety.samples import RIDES, TRAIN
from tests.samples import save, stored

pytestmark = pytest.mark.xdist_group("neo4j")
SEED = 0


class Changes:
    """Each public method makes one random change."""

    def __init__(self, workspace, folder, seed):
        self._workspace, self._folder, self._random = workspace, folder, np.random.default_rng(seed)
        self._names = (f"n{number}" for number in range(1000))

    def new_rides(self):
        rides = RIDES[180:].sample(6, random_state=self._random)
        rides.iloc[0, rides.columns.get_indexer(["passenger_id", "driver_id"])] = next(self._names), next(self._names)
        self._load(rides)

    def shared_rides(self):
        self._load(self._some_rides(2).assign(passenger_id=next(self._names), rating=2, end_lat=45.01))

    def late_ratings(self):
        self._load(self._some_rides(3)[["ride_id", "passenger_id"]].assign(rating=self._random.integers(1, 6, 3)))

    def corrections(self):
        self._load(self._some_rides(2).assign(driver_id=next(self._names), end_lon=10.04))

    def cancellations(self):
        self._load(self._some_rides(3).assign(status="cancelled"))

    def stops(self):
        rides = self._some_rides(2)
        self._load(
            rides[["ride_id"]].assign(at=rides["start_at"] + pd.Timedelta(minutes=2), lat=45.02, lon=10.02), "stops"
        )

    def undo(self):
        self.new_rides()
        self.late_ratings()
        self._workspace.undo(self._workspace.loads()["load"].iloc[-2])

    def cohort(self):
        ids = list(self._some_rides(12)["passenger_id"].unique())
        self._workspace.create_cohort(name := next(self._names), ids=ids, holdout=0, allow_overlap=True)
        return name

    def deleted_cohort(self):
        self._workspace.delete_cohort(self.cohort())

    def forget(self):
        self._workspace.forget(self._some_rides(1)["passenger_id"].item())

    def _some_rides(self, count):
        rides = stored(self._workspace).drop_duplicates("ride_id", keep=False)[list(RIDES)]
        rides = rides.assign(**{name: rides[name].dt.tz_localize(None) for name in ("start_at", "end_at")})
        return rides.sample(count, random_state=self._random)

    def _load(self, rows, table="rides"):
        self._workspace.load(save(self._folder, rows, f"{next(self._names)}.csv"), table=table)


def test_changes_in_a_random_order(neo4j, small, tmp_path, monkeypatch):
    def whole():
        with monkeypatch.context() as patch:  # the embedded graph is always built whole
            patch.delenv("RIDEGRAPH_NEO4J_URI")
            return state(small.path)

    monkeypatch.setenv("RIDEGRAPH_NEO4J_URI", neo4j.uri)
    small.rebuild()
    stages = set()
    workspace = Workspace(small.path, progress=lambda stage, *_: stages.add(stage))
    changes = Changes(workspace, tmp_path, SEED)
    for kind in np.random.default_rng(SEED).permutation([name for name in vars(Changes) if name[0] != "_"]):
        getattr(changes, kind)()
        assert state(small.path) == whole(), kind
    workspace.train(**TRAIN.options)  # new embeddings, and no scores
    assert state(small.path) == whole()
    workspace.rollback()
    assert "Building the network" not in stages
    applied = state(small.path)
    small.rebuild()
    assert applied == state(small.path) == whole()
    assert applied.graph
