"""`demo`: the main job on a simulated city."""

import tempfile
from pathlib import Path

from ridegraph.errors import InputError
from ridegraph.jobs.load import LoadRequest, load
from ridegraph.jobs.train import TrainRequest, train
from ridegraph.results import Progress, TrainResult
from ridegraph.simulate.city import simulate_city
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record import Record

_RIDES = 30_000
_SEED = 0


def demo(folder: Folder, progress: Progress) -> TrainResult:
    manifest = folder.manifest(or_new=True)
    if Record(folder, manifest).row_counts() and not manifest.simulated:
        raise InputError(
            f"The workspace {folder.path} holds your own data, and the demo would mix simulated rides into it. "
            "Give the demo a folder of its own, as in --workspace ridegraph-demo."
        )
    progress("Simulating a city", 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        files = simulate_city(Path(scratch), rides=_RIDES, seed=_SEED)
        for done, (table, path) in enumerate(files.items()):
            progress("Loading its tables", done, len(files))
            load(folder, LoadRequest([path], table, simulated=True), lambda stage, done, total: None)
    return train(folder, TrainRequest(), progress)
