"""How often `report` names the right cause of a change that was planted in a simulated city, and how often it errs.

Run it as `python -m benchmarks.planted_changes`. Each city is loaded into a workspace and reported on as a user would.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from tests.jobs.insights.reports.planted import CAUSES, loaded, planted_city


def trial(change: str, rides: int, seed: int) -> dict[str, float]:
    """Report on one city, and return what the report got right and wrong."""
    rows, periods, moved = planted_city(change, rides, seed)
    with tempfile.TemporaryDirectory() as folder:
        report = loaded(Path(folder), rows).report(*periods)
    verdicts = {row["figure"]: row["verdict"] in ("rose", "fell") for row in report.figures}
    named = [mover["id"] for mover in report.movers]
    return {
        "change": report.rating_change or 0,
        "clear": verdicts["rating"],
        "interval excludes 0": (report.rating_change_low or 0) * (report.rating_change_high or 0) > 0,
        "right cause": report.cause == CAUSES[change],
        "wrong cause": report.cause not in (None, CAUSES[change]),
        "largest part right": min(report.parts, key=lambda part: part["stars"])["cause"] == CAUSES[change],
        "true movers": len(set(named) & set(moved)),
        "false movers": len(set(named) - set(moved)),
        "any alarm": bool(named or report.cause) or any(verdicts.values()),
    }


def main() -> None:
    """Print each planted change's totals over the cities, with its mean change in stars."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rides", type=int, default=30_000)
    parser.add_argument("--cities", type=int, default=20, help="for each change")
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--change", action="append", choices=CAUSES)
    options = parser.parse_args()
    totals = {}
    for change in options.change or CAUSES:
        seeds = range(options.first_seed, options.first_seed + options.cities)
        trials = pd.DataFrame([trial(change, options.rides, seed) for seed in seeds])
        totals[change] = trials.sum().to_dict() | {"change": trials["change"].mean()}
    print(f"Simulated: {options.cities} cities of {options.rides:,} rides for each change.")
    print(pd.DataFrame(totals).T.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
