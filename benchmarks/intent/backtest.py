"""Train on the requests before a date, then score everyone at each later midnight, as a nightly job would.

python -m benchmarks.intent.backtest requests.csv --cut 2010-09-01

The two baselines share no code with RideGraph's models: recency, and LightGBM on counts of earlier requests.
"""

import argparse
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from ridegraph import Workspace
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record

HORIZON = pd.Timedelta(hours=36)


def stored_rides(workspace: Workspace) -> pd.DataFrame:
    folder = Folder(workspace.path)
    return Record(folder, folder.manifest()).table("rides").dropna(axis=1, how="all")


def snapshot(requests: pd.DataFrame, at: pd.Timestamp) -> pd.DataFrame:
    """Return, by passenger, their history before `at` and whether a request followed."""
    past = requests[requests["at"] < at]
    age = ((at - past["at"]) / pd.Timedelta(days=1)).rename("age")
    counts = {f"in_{days}_days": age <= days for days in (1, 3, 7, 14, 30, 90)}
    counts["same_weekday"] = -age % 7 < 1.5
    history = age.groupby(past["passenger_id"]).agg(["min", "max", "size"])
    history = history.join(pd.DataFrame(counts).groupby(past["passenger_id"]).sum())
    riders = requests.loc[requests["at"].between(at, at + HORIZON, inclusive="left"), "passenger_id"]
    return history.assign(weekday=at.weekday(), rode=history.index.isin(riders))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cut", required=True)
    parser.add_argument("--until", help="the end of the scored period; default: that of the file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        whole, workspace = Workspace(Path(scratch, "whole")), Workspace(Path(scratch, "workspace"))
        whole.load(arguments.file)
        rides, cut = stored_rides(whole), pd.Timestamp(arguments.cut, tz="UTC")
        requests = rides.assign(at=rides.get("requested_at", rides["start_at"]).fillna(rides["start_at"]))
        for name, rows in (("early", rides[requests["at"] < cut]), ("all", rides)):
            rows.to_parquet(Path(scratch, f"{name}.parquet"))
        workspace.load(Path(scratch, "early.parquet"))
        print(f"Served: {workspace.train_intent(seed=arguments.seed).model}")
        workspace.load(Path(scratch, "all.parquet"))
        end = pd.Timestamp(arguments.until, tz="UTC") if arguments.until else requests["at"].max()
        later = pd.concat(
            snapshot(requests, at).join(workspace.score_intent(at).set_index("passenger_id"))
            for at in pd.date_range(cut, end - HORIZON)
        )

    earlier = pd.concat(snapshot(requests, at) for at in pd.date_range(requests["at"].min().ceil("D"), cut - HORIZON))
    inputs = earlier.columns.drop("rode")
    trees = lightgbm.LGBMClassifier(n_estimators=200, learning_rate=0.03, num_leaves=15, min_child_samples=100)
    trees.set_params(verbosity=-1).fit(earlier[inputs], earlier["rode"])
    scores = {
        "recency": -later["min"],
        "LightGBM": np.asarray(trees.predict_proba(later[inputs]))[:, 1],
        "served": later["intent"],
    }
    print(f"{len(later):,} samples. Rate {later['rode'].mean():.4f}, mean intent {later['intent'].mean():.4f}")
    for name, score in scores.items():
        auc, precision = (measure(later["rode"], score) for measure in (roc_auc_score, average_precision_score))
        print(f"{name:<9} AUC {auc:.4f}  average precision {precision:.4f}")


if __name__ == "__main__":
    main()
