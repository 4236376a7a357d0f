"""Cohorts replayed on past requests, when no coupon was sent: whom each source finds, and how often chance fools it."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from ml.cohorts.activity import outcomes_between
from ml.cohorts.design import held_out
from ml.cohorts.lift import measure_lift
from ridegraph import Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests

_EVERY = "3D"
_HOURS = pd.Timedelta(hours=36)
_DRAWS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="Requests.")
    parser.add_argument("--since", required=True, help="The first wave. Intent is learned from before it.")
    parser.add_argument("--airport", required=True, metavar="LAT,LON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        whole, replay = Workspace(Path(scratch, "whole")), Workspace(Path(scratch, "replay"))
        whole.load(arguments.file)
        folder = Folder(whole.path)
        record = Record(folder, folder.manifest())
        requests, rows = passenger_requests(record), record.table("rides")
        since = pd.Timestamp(arguments.since, tz="UTC")
        rows[rows["requested_at"].fillna(rows["start_at"]) < since].to_parquet(early := Path(scratch, "early.parquet"))
        replay.load(early)
        replay.train_intent()
        replay.load(arguments.file)
        times = pd.date_range(since, requests["at"].max() - _HOURS, freq=_EVERY)
        units = pd.concat(_wave(replay, requests, at, arguments.airport).assign(wave=i) for i, at in enumerate(times))
    print(f"{len(times)} waves")
    for source, members in units.groupby("source"):
        print(
            f"{source:<8} {len(members):>6,} members  {members['value'].mean():6.1%} rode  "
            f"{members['expected'].mean():6.1%} expected  {_false_alarms(members.reset_index()):5.1%} false alarms"
        )


def _wave(workspace: Workspace, requests: pd.DataFrame, at: pd.Timestamp, airport: str) -> pd.DataFrame:
    near = workspace.create_cohort("airport", near=airport, at=at, dry_run=True)
    others: dict[str, dict[str, Any]] = {
        "intent": {},
        "random": {"random": True},
        "lapsed": {"random": True, "lapsed": 30},
    }
    cohorts = [
        workspace.create_cohort(name, size=near.size, seed=at.day_of_year, at=at, dry_run=True, **options)
        for name, options in others.items()
    ]
    parts = []
    for cohort in (near, *cohorts):
        ids = cohort.members["passenger_id"]
        rode = outcomes_between(requests, ids, at, at + _HOURS)["rode"]
        parts.append(
            pd.DataFrame({"source": cohort.name, "person": ids, "value": rode, "expected": cohort.expected_rate})
        )
    return pd.concat(parts)


def _false_alarms(units: pd.DataFrame) -> float:
    """The share of draws of the arms whose pooled interval leaves out the true lift, which is zero."""
    alarms = 0
    for seed in range(_DRAWS):
        held = units.groupby("wave")["person"].transform(lambda ids, s=seed: held_out(pd.Index(ids), 0.3, s, ids.name))
        lift = measure_lift(units[~held], units[held], binary=True)
        alarms += not (lift.low or 0) <= 0 <= (lift.high or 0)
    return alarms / _DRAWS


if __name__ == "__main__":
    main()
