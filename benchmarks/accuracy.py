"""PHINE's test error over three seeds, with and without the patterns, and with the paper's settings.

python benchmarks/accuracy.py rides.csv --rating driver_score
python benchmarks/accuracy.py --simulated 30000
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from ridegraph import Workspace, simulate_city

VARIANTS = {
    "PHINE": "",
    "no patterns": "[phine]\npattern_weight = 0",
    "paper preset": "[train]\npreset = 'paper'",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path)
    source.add_argument("--simulated", type=int, metavar="RIDES")
    parser.add_argument("--rating", default="rating", help="the file's rating column")
    arguments = parser.parse_args()

    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "workspace"))
        if arguments.simulated:
            for table, path in simulate_city(Path(scratch, "city"), rides=arguments.simulated).items():
                workspace.load(path, table=table)
        else:
            workspace.load(arguments.file, mapping={"rating": arguments.rating})
        for variant, settings in VARIANTS.items():
            (workspace.path / "ridegraph.toml").write_text(settings, encoding="utf-8")
            runs += [{"variant": variant, **workspace.train(seed=seed).metrics} for seed in range(3)]

    results = pd.DataFrame(runs)
    first = results.iloc[0]
    print(f"{first['test_rides']} test rides. MSE of the mean: {first['mse_of_mean']:.4f}.")
    print(f"Shrunk passenger and driver means: {first['mse_of_bias'] / first['mse_of_mean']:.3f} of that.")
    summary = results.groupby("variant", sort=False).agg({"mse_ratio": ["mean", "min", "max"], "unhappy_auc": "mean"})
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
