"""The time that `intent watch` takes for an event, and the memory that `intent score` takes, on simulated passengers.

python -m benchmarks.intent.speed --passengers 1000000

The slowest model, `blend`, is trained on a simulated city. Its passengers are then copied under new ids, with all their
rows, until there are enough. The copies go straight into the record, since these commands never read the graph.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from ridegraph import Workspace, simulate_city
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record, stage

PROGRAM = [sys.executable, "-m", "ridegraph", "intent"]
EVENTS = 3000


def prepare(scratch: Path, passengers: int, days: int) -> None:
    """Train the model, copy the passengers, and write the events for `watch` to answer."""
    workspace, files = Workspace(scratch / "workspace"), simulate_city(scratch / "city", rides=10_000)
    for table in ("rides", "passengers", "pois", "queries", "visits", "weather"):
        workspace.load(files[table], table=table)
    workspace.train_intent(model="blend")
    folder, random = Folder(workspace.path), np.random.default_rng(0)
    with begin_transaction(folder, "benchmark") as change:
        record = Record(folder, change.manifest)
        copies, end = -(-passengers // len(record.table("passengers"))), record.table("rides")["start_at"].max()
        for table, dated in (("rides", "start_at"), ("queries", "at"), ("visits", "at"), ("passengers", None)):
            rows = record.table(table)
            rows = rows[rows[dated] > end - pd.Timedelta(days=days)] if dated else rows
            suffix = pd.Series(np.tile(np.arange(copies), len(rows))).astype("str")
            rows = rows.loc[rows.index.repeat(copies)].reset_index(drop=True)
            stage(change, table, rows.assign(passenger_id=rows["passenger_id"] + "-" + suffix))
            print(f"{len(rows):,} rows of {table}")
        change.commit()
    events = record.table("queries").drop(columns="category").sample(EVENTS, random_state=random)
    events["passenger_id"] += "-" + random.integers(copies, size=EVENTS).astype(str)
    events["at"] = end + pd.to_timedelta(np.arange(EVENTS), unit="s")
    events.to_json(scratch / "events.jsonl", orient="records", lines=True, date_format="iso")


def finish(process: subprocess.Popen[bytes], started: float) -> str:
    """Wait for a process to end, and describe the time and memory that it took."""
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args!r} failed")
    wall, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    return f"{wall:.0f} s ({cpu:.0f} s of CPU), peak {used.ru_maxrss / 2**20:.2f} GiB"


def measure(scratch: Path) -> None:
    """Run `intent score` and `intent watch` on the prepared workspace, and print what they took."""
    where, out = ["--workspace", str(scratch / "workspace")], scratch / "scores.parquet"
    started = time.perf_counter()
    print("score:", finish(subprocess.Popen([*PROGRAM, "score", "--out", str(out), *where]), started))
    for start in ("after a load", "from its stored state"):
        print(f"watch, {start}:")
        measure_watch(scratch, where)


def measure_watch(scratch: Path, where: list[str]) -> None:
    """Run `intent watch` on the events, one at a time, and print what it took to start and to answer."""
    started, waits = time.perf_counter(), []
    process = subprocess.Popen([*PROGRAM, "watch", *where], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    for line in (scratch / "events.jsonl").read_bytes().splitlines(keepends=True):
        sent = time.perf_counter()
        process.stdin.write(line)
        process.stdin.flush()
        json.loads(process.stdout.readline())
        waits.append(1000 * (time.perf_counter() - sent))
        if len(waits) == 1:
            cpu = sum(psutil.Process(process.pid).cpu_times()[:2])
    process.stdin.close()
    median, high, most = np.percentile(waits[1:], [50, 99, 100])
    print(f"First answer after {waits[0] / 1000:.0f} s ({cpu:.1f} s of CPU). In all,", finish(process, started))
    print(f"From a line sent to its answer read: median {median:.1f} ms, 99th percentile {high:.1f}, most {most:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--passengers", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=25, help="of history to keep; the city has 25")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            pool.submit(prepare, Path(scratch), arguments.passengers, arguments.days).result()
        measure(Path(scratch))


if __name__ == "__main__":
    main()
