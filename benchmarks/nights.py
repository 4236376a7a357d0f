"""Replay a file of rides through `retrain` month by month: what the gate does, and how steady the vectors are.

python -m benchmarks.nights lima/rides.csv --rating driver_score [--cold]
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from ridegraph import InputWarning, Workspace


def steadiness(workspace: Workspace, old: str, new: str) -> dict[str, float]:
    """Of the passengers in both runs: the median cosine of their two centred vectors, and move on the layout."""
    vectors, places = (
        [
            pd.read_parquet(workspace.path / "runs" / run / f"{name}-passenger.parquet").set_index("id")
            for run in (old, new)
        ]
        for name in ("embeddings", "layout")
    )
    ids = vectors[0].index
    before, after = (normalize(table.loc[ids] - table.loc[ids].mean()) for table in vectors)
    start, end = (table.loc[ids, ["x", "y"]].to_numpy() for table in places)
    width = np.ptp(start, axis=0).max()
    return {
        "cosine": float(np.median((before * after).sum(axis=1))),
        "moved": float(np.median(np.linalg.norm(end - start, axis=1)) / width),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a CSV with a start_at column in ISO form")
    parser.add_argument("--rating", default="rating")
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    rides = pd.read_csv(arguments.file, dtype="str")
    with tempfile.TemporaryDirectory() as scratch:
        workspace, inbox = Workspace(Path(scratch, "workspace")), Path(scratch, "inbox")
        for folder in (workspace.path, inbox):
            folder.mkdir()
        (workspace.path / "ridegraph.toml").write_text("[retrain]\nsettle_seconds = 0\nintent = false\n")
        serving, errors = None, []
        for month, rows in rides.groupby(rides["start_at"].str[:7]):
            rows.to_csv(file := inbox / f"{month}.csv", index=False)
            row: dict[str, Any] = {"month": month}
            if serving:  # before the model or its history has seen the month
                rating = pd.to_numeric(rows[arguments.rating]).replace(0, np.nan).to_numpy()
                errors.append(pd.Series(workspace.predict(file)["predicted_rating"].to_numpy() - rating).dropna() ** 2)
            elif not workspace.path.joinpath("manifest.json").exists():
                workspace.load(file, mapping={"rating": arguments.rating})
            started = time.process_time()
            verdict = workspace.retrain(inbox, cold=arguments.cold).rating
            assert verdict
            row |= {"cpu_seconds": round(time.process_time() - started), "outcome": verdict["outcome"]}
            row |= {"labels": verdict["labels"], **verdict["contests"].get("MSE", {})}
            if serving and serving != verdict["run"]:
                row |= steadiness(workspace, serving, verdict["run"])
            serving = verdict["run"]
            print(
                {key: round(value, 4) if isinstance(value, float) else value for key, value in row.items()}, flush=True
            )
        started = time.perf_counter()
        workspace.retrain(inbox)
        print(f"With nothing new: {time.perf_counter() - started:.2f} s")
        print(f"MSE of the serving model on each next month, pooled: {pd.concat(errors).mean():.4f}")


if __name__ == "__main__":
    main()
