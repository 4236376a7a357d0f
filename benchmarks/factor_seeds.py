"""Train with several seeds, and count how often one seed's interval for a factor holds another seed's value.

python -m benchmarks.factor_seeds lima/rides.csv --rating driver_score
"""

import argparse
import tempfile
import warnings

import pandas as pd

from ridegraph import InputWarning, Workspace


def held(rankings: list[pd.DataFrame], column: str) -> float:
    """Return the share of other seeds' values of a column that lie in its interval, over the factors that move."""
    rows = pd.concat(rankings, keys=range(len(rankings)), names=["seed"]).reset_index("seed")
    rows = rows[rows.groupby(["entity", "factor"])["stars"].transform("max") > 0]
    pairs = rows.merge(rows, on=["entity", "factor"], suffixes=("", "_other")).query("seed != seed_other")
    return float(pairs[f"{column}_other"].between(pairs[f"{column}_low"], pairs[f"{column}_high"]).mean())


def main() -> None:
    """Print the shares for the default ranking and for the paper's, and how wide the intervals are."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rides")
    parser.add_argument("--rating", default="rating", help="the column of ratings")
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12, 13, 14])
    parser.add_argument("--workspace", help="keep the runs in this folder")
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(options.workspace or folder)
        workspace.load(options.rides, mapping={"rating": options.rating})
        runs = [workspace.train(seed=seed).run for seed in options.seeds]
        views = {view: [workspace.factors(run=run, view=view) for run in runs] for view in ("ranking", "ofat")}
    for view, rankings in views.items():
        margin = pd.concat(rankings).eval("stars_high - stars").median()
        shares = ", ".join(f"{column} {held(rankings, column):.1%}" for column in ("stars", "sensitivity"))
        print(f"{view}: {shares}; median margin {margin:.3f} stars")
    print(views["ranking"][0][["group", "kind", "stars", "stars_low", "stars_high", "evidence", "shape"]].round(3))


if __name__ == "__main__":
    main()
