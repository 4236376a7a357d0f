"""How still the segments and the picture hold, whether a habit lasts, and how often unserved intervals cover a rate."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from ml.insights.travel import habits
from ml.insights.unserved import unserved_rates
from ridegraph import Workspace
from ridegraph.jobs.insights.segments import Segments, Travel
from ridegraph.views.embeddings import layout
from ridegraph.views.snapshot import Snapshot
from ridegraph.workspace.record.record import Record

_MARKS = {"commuters": ["morning", "evening"], "daytime-riders": ["daytime"], "evening-riders": ["evening"]}
_MARKS |= {"night-riders": ["night"], "weekend-riders": ["weekend"], "long-distance-riders": ["km"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="One with rides loaded. It is not changed.")
    record = Snapshot(parser.parse_args().workspace).record
    lasting_habits(record)
    with tempfile.TemporaryDirectory() as scratch:
        stillness(record.table("rides"), Path(scratch))
    coverage()


def stillness(rides: pd.DataFrame, scratch: Path) -> None:
    """Train on all but the last 2% of the rides with two seeds, in workspaces of their own, and then retrain one."""
    rides = rides.rename(columns=lambda name: name.removeprefix("f_")).dropna(axis=1, how="all")
    rides[: round(len(rides) / 1.02)].to_parquet(scratch / "most.parquet")
    rides.to_parquet(scratch / "all.parquet")
    seen = []
    for seed in range(2):
        workspace = Workspace(scratch / f"seed-{seed}")
        workspace.load(scratch / "most.parquet")
        workspace.train(seed=seed)
        seen.append(_looks(workspace))
    _compare("Another seed", *seen)
    workspace.load(scratch / "all.parquet")
    serving = workspace.status().run
    workspace.retrain(force=True)
    if workspace.status().run == serving:  # the gate kept the old run, whose picture cannot have moved
        workspace.train(seed=1)
        print("The retrain promoted nothing, so `train` follows it.")
    _compare("2% more rides", seen[1], _looks(workspace))


def _looks(workspace: Workspace) -> pd.DataFrame:
    places = layout(Snapshot(workspace.path), "passenger")[0]
    return places.join(workspace.segments().set_index("passenger_id")["segment"])


def _compare(change: str, before: pd.DataFrame, after: pd.DataFrame) -> None:
    before, after = before.align(after, join="inner", axis=0)
    places = before[["x", "y"]].to_numpy()
    moved = np.linalg.norm(after[["x", "y"]].to_numpy() - places, axis=1) / np.ptp(places, axis=0).max()
    print(
        f"{change}: a point moves {np.median(moved):.1%} of the picture, or {np.quantile(moved, 0.9):.1%} at the 90th"
    )
    for group in ("segment", "cluster"):
        same, rand = (before[group] == after[group]).mean(), adjusted_rand_score(before[group], after[group])
        print(f"  {same:.1%} keep their {group}; adjusted Rand index {rand:.2f}")


def lasting_habits(record: Record) -> None:
    """Give passengers their segments before the last quarter of the rides, and see how they travel in that quarter."""
    cut = record.table("rides")["start_at"].quantile(0.75).normalize()
    names, travel = Segments(Travel.of_passengers(record, cut)).names, Travel.of_passengers(record)
    day = (cut.tz_localize(None) - pd.Timestamp(0)).days
    later = habits(travel.trips[(travel.trips["day"] >= day) & travel.trips["rode"]])
    segment = names.iloc[later.index].set_axis(later.index)
    print(f"From {cut:%Y-%m-%d}, among those who rode:")
    for name, marks in _MARKS.items():
        values, theirs = later[marks].sum(axis=1, min_count=1), segment.str.startswith(name)
        mine, others = values[theirs].mean(), values[~theirs].mean()
        print(f"  {theirs.sum():4} {name:<21} {' + '.join(marks):<18} {mine:.2f} against {others:.2f}")


def coverage(areas: int = 4000) -> None:
    """Simulate areas whose people have log-normal counts of attempts, and each their own chance of going unserved."""
    random = np.random.default_rng(0)
    for people in (3, 10, 30, 200):
        tries = np.ceil(random.lognormal(1, 1.3, areas * people)).astype(int)
        person = np.repeat(np.arange(len(tries)), tries)
        lost = random.random(len(person)) < random.beta(1, 4, len(tries))[person]
        rates = unserved_rates(pd.DataFrame({"person": person, "unserved": lost}), pd.Series(person // people))
        covered = ((rates["rate_low"] <= 0.2) & (rates["rate_high"] >= 0.2)).mean()
        print(f"Simulated areas of {people} people: {covered:.1%} of the intervals hold the true rate")


if __name__ == "__main__":
    main()
