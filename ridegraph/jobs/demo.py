"""`demo`: load a simulated city, train both models on it, save two cohorts and report on their campaign."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.jobs.campaign.report import campaign_report
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.cohorts import listing, saving
from ridegraph.jobs.data.load import LoadRequest, load
from ridegraph.jobs.intent import train as intent_train
from ridegraph.jobs.intent.study import IntentRequest
from ridegraph.jobs.rating.train import TrainRequest, train
from ridegraph.results import DemoResult, Progress
from ridegraph.simulate.city import simulate_city
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record

_SEED = 0
_HELD_BACK = pd.Timedelta(days=2)
_INTENT = IntentRequest(model="gbdt")  # the LSTMs would add minutes
_SETTINGS = "[intent]\nmax_samples = 20000  # keeps the demo quick; remove it to learn from more\n"
_CAMPAIGN = {"holdout": 0.3, "cost": 2, "seed": _SEED}
_COHORTS: dict[str, dict[str, Any]] = {
    "likely-riders": {"top": 0.2},
    "random-baseline": {"random": True, "same_size_as": "likely-riders"},
}


def demo(folder: Folder, progress: Progress, rides: int) -> DemoResult:
    """Run the demo in the workspace, on a simulated city of so many `rides`.

    The last two days of rides are loaded only once the cohorts are saved, as they would be in a real campaign.

    Raises:
        InputError: The workspace holds data that is not simulated.
    """
    manifest = folder.manifest(or_new=True)
    if Record(folder, manifest).row_counts() and not manifest.simulated:
        raise InputError(
            f"The workspace {folder.path} holds your own data, and the demo would mix simulated rides into it. "
            "Give the demo a folder of its own, as in --workspace ridegraph-demo."
        )
    progress("Simulating a city", 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        files = simulate_city(Path(scratch), rides=rides, seed=_SEED)
        later = Path(scratch, "later-rides.csv")
        launch = _hold_back(files["rides"], later)
        # Each load writes the graph, which is small until the rides are in.
        for done, table in enumerate(sorted(files, key=lambda table: table == "rides")):
            progress("Loading its tables", done, len(files))
            load(folder, LoadRequest([files[table]], table, simulated=True), lambda *_: None)
        if not (settings := folder.path / "ridegraph.toml").exists():
            settings.write_text(_SETTINGS, encoding="utf-8")
        intent = intent_train.train(folder, _INTENT, progress)
        saved = {cohort.name for cohort in listing.cohorts(folder)}  # by an earlier demo
        for name, options in _COHORTS.items():
            if name not in saved:
                saving.create(folder, progress, name, options | _CAMPAIGN, saving.WaveRequest(at=launch))
        progress("Loading the last two days", 0, 0)
        load(folder, LoadRequest([later], simulated=True), lambda *_: None)
    campaign = campaign_report(folder, ReportRequest(cohorts=list(_COHORTS), outcomes=["rode"]))
    rating = train(folder, TrainRequest(), progress)
    return DemoResult(**vars(rating), intent=intent, cohorts=list(_COHORTS), campaign=campaign)


def _hold_back(rides: Path, later: Path) -> pd.Timestamp:
    """Move the last requests to a file of their own, and return the time that they begin at."""
    rows = pd.read_csv(rides, dtype="str")
    requested = pd.to_datetime(rows["requested_at"])
    launch = (requested.max() - _HELD_BACK).floor("h")
    rows[requested < launch].to_csv(rides, index=False)
    rows[requested >= launch].to_csv(later, index=False)
    return launch
