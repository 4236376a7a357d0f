"""`load` of a day's rides.csv into a running Neo4j that holds the week before, against an empty one.

The city has the week's proportions over eight days, each with about `--size` rides. Neither load uses the importer.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from benchmarks.speed.timing import Timing, measure
from ridegraph import Workspace
from ridegraph.simulate.city import make_requests
from ridegraph.simulate.shapes import PRESETS, shape_of
from ridegraph.simulate.world import START


def run(bench: Bench) -> None:
    city = replace(bench.city, size="week")  # for its grid
    week, day = _eight_days(city, 7 * int(bench.city.size) if bench.city.size.isdigit() else PRESETS["week"].rides)
    trials = {"to the week": partial(_to_week, city, week, day), "to an empty one": partial(_to_nothing, city, day)}
    bench.slow_down("adding a day to a week on Neo4j", *bench.trials(trials), at_most=1.5)


def _eight_days(city: City, rides: int) -> tuple[Workspace, Path]:
    """A workspace whose server holds a week of so many rides, and the next day's file. Both are kept between runs."""
    folder = city.cache / f"neo4j-week-{rides}"
    if not folder.exists():
        shape = replace(shape_of("week", rides), rides=rides * 8 // 7, days=8)
        requests = make_requests(np.random.default_rng(0), shape)
        is_last = requests.groupby("ride_id")["requested_at"].transform("min") >= START + pd.Timedelta(days=7)
        with city.scratch() as scratch, city.empty() as week:
            requests[~is_last].to_parquet(scratch / "week.parquet")
            requests[is_last].to_csv(week.path.parent / "day.csv", index=False)
            del requests
            with _serving(week):
                week.load(scratch / "week.parquet")
            week.path.parent.rename(folder)
    return Workspace(folder / "workspace"), folder / "day.csv"


def _to_week(city: City, week: Workspace, day: Path) -> Timing:
    with city.scratch() as scratch, _serving(Workspace(shutil.copytree(week.path, scratch / "copy"))) as workspace:
        return measure(partial(workspace.load, day))


def _to_nothing(city: City, day: Path) -> Timing:
    with city.empty() as workspace, _serving(workspace):
        server = workspace.neo4j_status()
        password = Path(str(server.password_file)).read_text(encoding="utf-8").strip()
        with patch.dict(os.environ, RIDEGRAPH_NEO4J_PASSWORD=password):  # by its address, it is never restarted
            return measure(partial(workspace.load, day, neo4j=server.uri))


@contextmanager
def _serving(workspace: Workspace) -> Iterator[Workspace]:
    try:
        workspace.start_neo4j()
        yield workspace
    finally:
        workspace.stop_neo4j()
