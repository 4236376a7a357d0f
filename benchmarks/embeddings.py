"""How good and how steady the embeddings of a file of rides are, or how much of a planted signal the models find.

python -m benchmarks.embeddings lima/rides.csv --rating driver_score
python -m benchmarks.embeddings --planted
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from ridegraph import InputWarning, Workspace
from tests.districts import district_rides, gap_recovered

_LEAST_RIDES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="CSVs with user_id, and start_at in ISO form")
    parser.add_argument("--rating", help="their rating column")
    parser.add_argument("--planted", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.planted:
            planted(Path(scratch))
        if arguments.files:
            rides = pd.concat(pd.read_csv(file, dtype="str") for file in arguments.files).sort_values("start_at")
            real(Path(scratch), rides, {"rating": arguments.rating} if arguments.rating else {})


def planted(folder: Path) -> None:
    """Print the share of the gap between the mean and the oracle that each model closes."""
    workspace = Workspace(folder / "planted")
    district_rides(3000).to_csv(folder / "planted.csv", index=False)
    workspace.load(folder / "planted.csv")
    for model in ("nonet", "phine", "best"):
        scored = pd.read_parquet(workspace.path / "runs" / workspace.train(model=model).run / "evaluation.parquet")
        print(f"{model} closes {gap_recovered(scored):.0%} of the gap, on a planted city")


def real(folder: Path, rides: pd.DataFrame, mapping: dict[str, str]) -> None:
    """Print how many of ten neighbours stay with another seed and with 2% more rides, and then the study."""
    workspace, early = Workspace(folder / "workspace"), int(len(rides) / 1.02)
    counts = rides["user_id"][:early].value_counts()
    nearest = []
    for seed, part in ((0, rides[:early]), (1, None), (2, rides[early:])):
        if part is not None:
            part.to_csv(folder / f"{seed}.csv", index=False)
            workspace.load(folder / f"{seed}.csv", mapping=mapping)
        workspace.train(seed=seed)
        vectors = workspace.embeddings("passenger").set_index("id").loc[counts.index]
        found = NearestNeighbors(n_neighbors=10, metric="cosine").fit(vectors).kneighbors(return_distance=False)
        nearest.append(found[counts >= _LEAST_RIDES])
    for change, after in zip(("another seed", "another seed and 2% more rides"), nearest[1:], strict=True):
        staying = np.sum(nearest[0][:, :, None] == after[:, None, :], axis=(1, 2))
        print(f"With {change}, {staying.mean():.1f} of 10 neighbours stay, for {len(after):,} passengers")
    print(workspace.study("embeddings", cuts=3).to_frame().round(3).to_string(index=False))


if __name__ == "__main__":
    main()
