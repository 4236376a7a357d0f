"""Whether PHINE's passenger embedding helps the intent model, judged on validation alone.

python -m benchmarks.intent.embedding requests.csv rides.csv --rating driver_score --cut 2010-06-01

PHINE is trained on the rides that ended before the cut. Its vectors then join the passengers' profiles as of the cut,
so no sample has a vector from a run that saw anything after it.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ml.intent.model_specs import CANDIDATES
from ml.intent.study import IntentStudy
from ridegraph import Workspace
from ridegraph.jobs.intent.study import IntentRequest, fit_options_for
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record

MODELS = ("gbdt", "dnn")


def loaded(path: Path, file: Path, rating: str | None = None) -> tuple[Folder, Record]:
    Workspace(path).load(file, mapping={"rating": rating} if rating else None)
    folder = Folder(path)
    return folder, Record(folder, folder.manifest())


def vectors_before(rides: pd.DataFrame, cut: pd.Timestamp, scratch: Path) -> pd.DataFrame:
    """Train PHINE on the rides that ended before `cut`, and return the passengers' vectors as profiles dated then."""
    early = rides.loc[rides["end_at"] < cut, ~rides.columns.str.startswith("f_")].dropna(axis=1, how="all")
    early.to_parquet(file := scratch / f"{cut:%Y%m%d}.parquet")
    workspace = Workspace(file.with_suffix(""))
    workspace.load(file)
    workspace.train(model="phine")
    vectors = workspace.embeddings("passenger").set_index("id").rename_axis("passenger_id")
    return vectors.add_prefix("f_").reset_index().assign(at=cut)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("requests", type=Path)
    parser.add_argument("rides", type=Path, help="with drivers and ratings")
    parser.add_argument("--rating", default="rating", help="the rides' rating column")
    parser.add_argument("--cut", action="append", required=True, help="inside the intent model's training period")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folder, record = loaded(scratch / "requests", arguments.requests)
        rides = loaded(scratch / "rides", arguments.rides, arguments.rating)[1].table("rides")
        data = IntentSources(record).whole()
        variants = {"no embedding": data} | {
            f"embedding as of {cut}": replace(
                data, profiles=vectors_before(rides, pd.Timestamp(cut, tz="UTC"), scratch)
            )
            for cut in arguments.cut
        }
        for name, variant in variants.items():
            rows = []
            for seed in range(arguments.seeds):
                study = IntentStudy(variant, fit_options_for(folder, IntentRequest(seed=seed)), lambda stage: None)
                rows.append({model: study.validation_auc(CANDIDATES[model]) for model in MODELS})
            print(f"Validation AUC, {name} ({len(variant.profiles):,} passengers with one)")
            print(pd.DataFrame(rows).agg(["mean", "min", "max"]).T.round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
