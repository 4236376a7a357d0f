"""Small changes to a trained workspace, and the first Cypher query after them. They are run once."""

from pathlib import Path

import pandas as pd

from benchmarks.speed.bench import Bench
from benchmarks.speed.timing import measure_command


def run(bench: Bench) -> None:
    with bench.city.copy() as workspace:
        late, more = write_changes(bench.city.files["rides"], workspace.path.parent)
        measure_command("train", "--device", bench.device, "--workspace", workspace.path)
        commands: dict[str, list[object]] = {
            "one late rating": ["load", late],
            "a cohort of 100": ["cohort", "create", "small", "--random", "--size", 100],
            "1% more rides": ["load", more],
            "the first query after them": ["query", "MATCH (r:Ride) RETURN count(r)"],
        }
        for name, command in commands.items():
            bench.report(name, [measure_command(*command, "--workspace", workspace.path)])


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
