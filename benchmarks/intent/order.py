"""All intent models on simulated searches in which only the order tells who will ride.

python -m benchmarks.intent.order
"""

import tempfile
from pathlib import Path

import pandas as pd

from ml.intent.model_specs import CANDIDATES
from ml.intent.study import IntentStudy
from ridegraph import Workspace
from ridegraph.jobs.intent.study import IntentRequest, fit_options_for
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from tests.ml.intent.order_only import after_outings, load_order_only


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch, "workspace"))
        load_order_only(Workspace(folder.path), Path(scratch), passengers=1000, days=60)
        data = IntentSources(Record(folder, folder.manifest())).whole()
        study = IntentStudy(data, fit_options_for(folder, IntentRequest()), lambda stage: None)
    for title, rows in (
        ("All test samples", {name: study.row(specs) for name, specs in CANDIDATES.items()}),
        ("After an outing's last search", {name: after_outings(study, name) for name in CANDIDATES}),
    ):
        print(title, pd.DataFrame(rows).T.round(3).to_string(), sep="\n")
    print(f"Best on validation: {study.chosen}")


if __name__ == "__main__":
    main()
