"""How long each page of the app takes to draw, and the app's memory, on a simulated city.

python -m benchmarks.app_speed FOLDER --rides 1000000

The city is built in FOLDER unless it is there already, and each command's time and memory are printed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.app.browser import PAGES, chromium, drawn, lasso, running_app, visit

WARM_VISITS = 3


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


def peak_gib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rides", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        build(arguments.folder, arguments.rides)

    with running_app(arguments.folder.resolve() / "workspace") as (url, pid), chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(180_000)
        page.goto(f"{url}/runs")
        drawn(page)
        first = {name: (visit(page, name), peak_gib(pid)) for name in PAGES}
        warm = [{name: visit(page, name) for name in PAGES} for _ in range(WARM_VISITS)]
        for name, (seconds, peak) in first.items():
            median = statistics.median(visits[name] for visits in warm)
            print(f"/{name:<11} first {seconds:5.1f} s, warm {median:.1f} s, peak after the first {peak:.2f} GiB")
        visit(page, "embeddings")
        started = time.perf_counter()
        print(f"A lasso: {lasso(page):,} passengers in {time.perf_counter() - started:.1f} s")
        print(f"The app's peak: {peak_gib(pid):.2f} GiB")


if __name__ == "__main__":
    main()
