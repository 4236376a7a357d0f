"""How long each page of the app takes to draw, and the app's memory, on a simulated city.

python -m benchmarks.app_speed FOLDER --rides 1000000

The city is built in FOLDER unless it is there already, and each command's time and memory are printed. Each page is
timed on a copy of it: on its first visit, on later ones, and, once 1% more rides have been loaded, as the very first
that is drawn after a change.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Page

from benchmarks.speed.stages.changes import write_changes
from benchmarks.speed.timing import measure_command
from ridegraph.views.snapshot import Snapshot
from tests.app.browser import PAGES, STILL, chromium, drawn, follow, lasso, running_app, visit


def build(folder: Path, rides: int) -> None:
    city, where = folder / "city", ["--workspace", str(folder / "workspace")]
    commands = [
        ["load", f"{city}/{table}.csv", "--table", table] for table in ("pois", "queries", "passengers", "rides")
    ]
    commands += [["train"], ["intent", "train", "--model", "gbdt"], ["cohort", "create", "likely", "--top", "0.1"]]
    for command in (["simulate", str(city), "--rides", str(rides)], *commands):
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "ridegraph", *command, *where], stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        cpu, wall = used.ru_utime + used.ru_stime, time.perf_counter() - started
        print(f"{' '.join(command)}: {wall:.0f} s ({cpu:.0f} s of CPU), {used.ru_maxrss / 2**20:.1f} GiB", flush=True)


def addresses(workspace: Path) -> dict[str, str]:
    """Return each page's address, by its name. Those of one driver, passenger, spot and ride follow one rated ride."""
    record = Snapshot(workspace).record
    assert record.grid
    ride = record.columns("rides", ["ride_id", "passenger_id", "driver_id", "rating"]).dropna().iloc[-1]
    ids = {entity: ride[f"{entity}_id"] for entity in ("driver", "passenger", "ride")}
    ids["spot"] = record.grid.spots["id"].iloc[len(record.grid) // 2]
    return {name or "overview": name for name in (*PAGES, "data")} | {
        entity: f"{entity}?{urlencode({'id': identity})}" for entity, identity in ids.items()
    }


def timed(page: Page, pid: int, address: str) -> tuple[float, float]:
    """Go to a page. Return the seconds until it was drawn, and the CPU seconds of the app and its ended helpers."""
    before = sum(psutil.Process(pid).cpu_times()[:4])
    seconds = follow(page, address) if "?" in address else visit(page, address)
    return seconds, sum(psutil.Process(pid).cpu_times()[:4]) - before


def change(workspace: Path, page: Page) -> None:
    """On the quickest page, make the app drop all that it has read, as any commit does."""
    follow(page, "driver")
    with (workspace / "manifest.json").open("a") as manifest:
        manifest.write("\n")
    page.wait_for_timeout(3000)
    drawn(page)


def peak_gib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rides", type=int, default=1_000_000)
    parser.add_argument("--pages", nargs="+", help="only these, such as: overview driver")
    parser.add_argument("--warm-visits", type=int, default=3)
    parser.add_argument("--no-change", action="store_true", help="leave out the visits after a change")
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        build(arguments.folder, arguments.rides)
    with TemporaryDirectory(dir=arguments.folder) as scratch:
        more = write_changes(arguments.folder / "city" / "rides.csv", Path(scratch))[1]
        measure(shutil.copytree(arguments.folder / "workspace", Path(scratch).resolve() / "workspace"), more, arguments)


def measure(workspace: Path, more_rides: Path, arguments: argparse.Namespace) -> None:
    pages = {name: address for name, address in addresses(workspace).items() if name in (arguments.pages or [name])}

    def report(kind: str, name: str, seconds: float, cpu: float) -> None:
        print(f"{kind:<14} {name:<11} {seconds:5.1f} s, {cpu:5.1f} s of CPU, peak {peak_gib(pid):.2f} GiB", flush=True)

    with running_app(workspace) as (url, pid), chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.add_init_script(STILL)
        page.set_default_timeout(180_000)
        page.goto(f"{url}/driver")
        drawn(page)
        for name, address in pages.items():
            report("first visit", name, *timed(page, pid, address))
        warm = [{name: timed(page, pid, to) for name, to in pages.items()} for _ in range(arguments.warm_visits)]
        for name in pages if warm else ():
            report("warm", name, *map(statistics.median, zip(*(visits[name] for visits in warm), strict=True)))
        if "embeddings" in pages:
            visit(page, "embeddings")
            started = time.perf_counter()
            print(f"A lasso: {lasso(page):,} passengers in {time.perf_counter() - started:.1f} s")
        follow(page, "driver")
        if not arguments.no_change:
            measure_command("load", more_rides, "--workspace", workspace)
        for name, address in () if arguments.no_change else pages.items():
            change(workspace, page)
            report("after a change", name, *timed(page, pid, address))
        print(f"The app's peak: {peak_gib(pid):.2f} GiB")


if __name__ == "__main__":
    main()
