"""Loading rides from a frame against loading them from Parquet, in CPU seconds, on simulated rides.

python -m benchmarks.frame_load [--rides 1000000] [--repeats 2] [--frames pandas polars]

The forms take turns, each loading into a new workspace, and the quickest run of each counts. "Read" is the part that
differs between them: turning the table into checked text cells. The target is that no frame is slower than Parquet.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.load_speed import TIMES, copied
from ridegraph import Workspace, simulate_city
from ridegraph.ingest.readers.files import read_sheet
from ridegraph.ingest.readers.frames import FileOrFrame, as_source


def read_and_load(given: FileOrFrame, rows: int) -> tuple[float, float]:
    """The CPU seconds of reading a table, and of a whole load, which reads it again."""
    started = time.process_time()
    read_sheet(as_source(given))
    read = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        report = Workspace(folder).load(given)
        assert report.added == rows
        return read - started, time.process_time() - read


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rides", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--frames", nargs="+", choices=["pandas", "polars"], default=["pandas", "polars"])
    arguments = parser.parse_args()
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        city, file = simulate_city(Path(folder) / "city", rides=10_000)["rides"], Path(folder) / "rides.parquet"
        Workspace(Path(folder) / "warm-up").load(city)
        rides = copied(pd.read_csv(city, parse_dates=TIMES), arguments.rides).reset_index(drop=True)
        rides.to_parquet(file)
        forms: dict[str, FileOrFrame] = {"parquet": file}
        forms |= {name: rides if name == "pandas" else pl.from_pandas(rides) for name in arguments.frames}
        for _ in range(arguments.repeats):
            for name, given in forms.items():
                runs[name].append(read_and_load(given, len(rides)))
    best = {name: min(load for _, load in each) for name, each in runs.items()}
    print(f"| {len(rides):,} rides from | Read | Whole load | Each whole load |\n|---|---|---|---|")
    for name, each in runs.items():
        loads = ", ".join(f"{load:.1f}" for _, load in each)
        print(f"| {name} | {min(read for read, _ in each):.2f} s | {best[name]:.1f} s | {loads} |")
    if slower := [name for name in best if best[name] > best["parquet"]]:
        sys.exit(f"Missed: slower than from Parquet: {', '.join(slower)}.")


if __name__ == "__main__":
    main()
