"""Small changes to a trained workspace, and the first Cypher query after them. They are run once.

A city of a tenth of the size gives their growth.
"""

from pathlib import Path

import pandas as pd

from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from benchmarks.speed.timing import Timing, measure_command

_QUERY = "the first query after them"


def run(bench: Bench) -> None:
    large, small = (_changes(city, bench.device) for city in (bench.city, bench.city.scaled(0.1)))
    for name in large:
        bench.report(name, [large[name]])
        bench.report(f"{name}, a tenth of the size", [small[name]])
        if name != _QUERY:
            bench.slow_down(f"{name}, with ten times the rides", [large[name]], [small[name]], at_most=2)


def _changes(city: City, device: str) -> dict[str, Timing]:
    with city.copy() as workspace:
        late, more = write_changes(city.files["rides"], workspace.path.parent)
        measure_command("train", "--device", device, "--workspace", workspace.path)
        commands: dict[str, list[object]] = {
            "one late rating": ["load", late],
            "one that later rides draw on": ["load", write_earlier_rating(city.files["rides"], workspace.path.parent)],
            "a cohort of 100": ["cohort", "create", "small", "--random", "--size", 100],
            "1% more rides": ["load", more],
            _QUERY: ["query", "MATCH (r:Ride) RETURN count(r)"],
        }
        return {name: measure_command(*command, "--workspace", workspace.path) for name, command in commands.items()}


def write_earlier_rating(rides_file: Path, folder: Path) -> Path:
    """Write a rating of the last unrated ride whose driver began another after it had ended."""
    rides = pd.read_csv(rides_file, dtype="str").query("status == 'completed'").sort_values("start_at")
    last_start = rides.groupby("driver_id")["start_at"].transform("last")
    followed = rides[rides["rating"].isna() & (rides["end_at"] < last_start)]
    followed[["ride_id", "passenger_id"]].tail(1).assign(rating=2).to_csv(folder / "earlier.csv", index=False)
    return folder / "earlier.csv"


def write_changes(rides_file: Path, folder: Path) -> tuple[Path, Path]:
    """Write a rating of the last unrated ride, and a copy of the last 1% of the rides that begins where they end."""
    rides = pd.read_csv(rides_file, dtype="str")
    rides = rides.sort_values("start_at").tail(len(rides) // 100)
    unrated = rides[rides["rating"].isna() & (rides["status"] == "completed")]
    unrated[["ride_id", "passenger_id"]].tail(1).assign(rating=2).to_csv(folder / "late.csv", index=False)
    times = rides.filter(regex="_at$").apply(pd.to_datetime)
    shift = times["start_at"].max() - times["start_at"].min() + pd.Timedelta(minutes=1)
    rides.assign(ride_id=rides["ride_id"] + "-again", **(times + shift)).to_csv(folder / "more.csv", index=False)
    return folder / "late.csv", folder / "more.csv"
