"""How the time of `load` grows with the rows, in CPU seconds, on simulated rides.

python benchmarks/load_speed.py --rides 100000 [--forms csv xlsx] [--lima ../shared/data/lima]

Each form is checked with a dry run at a size and at ten times that size, twice, and the quicker run counts. Then both
sizes are loaded in full, graph included. The target is at most twelve times as long.

With --lima, its requests are also loaded as a file for each day.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ridegraph import Workspace, simulate_city

TARGET = 12
TIMES = ["requested_at", "start_at", "end_at", "rated_at"]


def european(rides: pd.DataFrame, path: Path) -> None:
    rides.to_csv(path, index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M:%S", compression="gzip")


FORMS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "csv": lambda rides, path: rides.to_csv(path, index=False),
    "european": european,
    "parquet": lambda rides, path: rides.to_parquet(path),
    "jsonl": lambda rides, path: rides.to_json(path, orient="records", lines=True, date_format="iso"),
    "xlsx": lambda rides, path: rides.to_excel(path, index=False, engine="xlsxwriter"),
}


def copied(rides: pd.DataFrame, rows: int) -> pd.DataFrame:
    """More people making the same trips."""
    copies = []
    for copy in range(-(-rows // len(rides))):
        ids = {name: rides[name] + f"-{copy}" for name in ("ride_id", "passenger_id", "driver_id")}
        copies.append(rides.assign(**ids, **{name: rides[name] + pd.Timedelta(seconds=copy) for name in TIMES}))
    return pd.concat(copies).head(rows)


def seconds(file: Path, rows: int, *, dry_run: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        report = Workspace(folder).load(file, date_order="dmy", dry_run=dry_run)
        assert report.added == rows
        return time.process_time() - started


def lima_by_day(lima: Path, scratch: Path) -> None:
    requests = pd.read_csv(lima / "requests.csv", sep=";", dtype="str")
    (scratch / "days").mkdir()
    for day, rows in requests.groupby(pd.to_datetime(requests["start_at"], dayfirst=True).dt.date):
        rows.to_csv(scratch / "days" / f"{day}.csv", sep=";", index=False)
    workspace, started = Workspace(scratch / "lima"), time.process_time()
    files = workspace.load(scratch / "days").files
    workspace.load(lima / "rides.csv", mapping={"rating": "driver_score"})
    held, took = workspace.status(), time.process_time() - started
    print(f"Lima in {len(files)} daily files: {held.rides:,} rides, {held.requests:,} further requests, {took:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rides", type=int, default=100_000, help="the smaller size, in rows")
    parser.add_argument("--forms", nargs="*", choices=FORMS, default=["csv", "european", "parquet", "jsonl"])
    parser.add_argument("--lima", type=Path, help="the folder of Lima's rides.csv and requests.csv")
    arguments = parser.parse_args()
    sizes, ratios = (arguments.rides, 10 * arguments.rides), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        city = simulate_city(scratch / "city", rides=10_000)["rides"]
        Workspace(scratch / "warm-up").load(city)
        rides = pd.read_csv(city, parse_dates=TIMES)
        print(f"| Work | {sizes[0]:,} rows | {sizes[1]:,} rows | Ratio |\n|---|---|---|---|")
        for form, dry_run in (*((form, True) for form in arguments.forms), ("csv", False)):
            files = [scratch / f"{size}.{form}" for size in sizes]
            for size, file in zip(sizes, files, strict=True):
                if not file.exists():
                    FORMS[form](copied(rides, size), file)
            small, large = (
                min(seconds(file, size, dry_run=dry_run) for _ in range(2 if dry_run else 1))
                for size, file in zip(sizes, files, strict=True)
            )
            ratios.append(large / small)
            print(
                f"| {'Check' if dry_run else 'Load'} {form} | {small:.1f} s | {large:.1f} s | {ratios[-1]:.1f} |",
                flush=True,
            )
        if arguments.lima:
            lima_by_day(arguments.lima, scratch)
    if max(ratios) > TARGET:
        sys.exit(f"Missed: ten times the rows took {max(ratios):.1f} times as long.")


if __name__ == "__main__":
    main()
