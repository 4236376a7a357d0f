"""`demo`: load a simulated city, train the models on it, and run the coupon loop from a trial to a second wave."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.jobs.campaign.report import campaign_report
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.cohorts import listing, saving
from ridegraph.jobs.data.load import LoadRequest, load
from ridegraph.jobs.network.publish import publish
from ridegraph.jobs.uplift.request import UpliftRequest
from ridegraph.results import DemoResult, Progress
from ridegraph.simulate.city import simulate_city
from ridegraph.simulate.coupons import simulate_coupons
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.leftovers import remove
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.coupons.cohorts import TREATMENT
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.stores import open_store

TRIAL = "first-trial"

_SEED = 0
_WAVE = pd.Timedelta(days=2)
_SETTINGS = "[intent]\nmax_samples = 20000  # keeps the demo quick; remove it to learn from more\n"
_KEPT_PARTS = ("forgotten", "opt_outs", "opt_out_digests")  # when the demo goes, as they may be about real people
_FIRST_WAVE: dict[str, dict[str, Any]] = {TRIAL: {"random": True, "top": 1, "holdout": 0.5}}
_SECOND_WAVE: dict[str, dict[str, Any]] = {  # of one size, and so of one budget
    "likely-riders": {"top": 0.2, "holdout": 0.3},
    "random-baseline": {"random": True, "same_size_as": "likely-riders"},
}
_BY_UPLIFT = {"persuadable": {"uplift": True, "same_size_as": "likely-riders"}}


def demo(folder: Folder, progress: Progress, rides: int) -> DemoResult:
    """Run the demo in the workspace, on a simulated city of so many `rides`.

    A random trial takes up two of the city's last four days, and audiences that are chosen in three ways take the other
    two. The rides of each wave are loaded only once its cohorts are saved, as they would be in a real campaign.

    Raises:
        InputError: The workspace holds data that is not simulated.
    """
    from ridegraph.jobs.intent import train as intent_train  # PyTorch takes seconds to import
    from ridegraph.jobs.intent.study import IntentRequest
    from ridegraph.jobs.rating.train import TrainRequest, train
    from ridegraph.jobs.uplift import train as uplift_train

    manifest = folder.manifest(or_new=True)
    if Record(folder, manifest).row_counts() and not manifest.simulated:
        raise InputError(
            f"The workspace {folder.path} holds your own data, and the demo would mix simulated rides into it. "
            "Give the demo a folder of its own, as in --workspace ridegraph-demo."
        )
    progress("Simulating a city", 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        city = _DemoCity(folder, progress, simulate_city(Path(scratch), rides=rides, seed=_SEED))
        second = (pd.to_datetime(pd.read_csv(city.files["rides"])["requested_at"]).max() - _WAVE).floor("h")
        first = second - _WAVE
        city.load_until(first)
        if not (settings := folder.path / "ridegraph.toml").exists():
            settings.write_text(_SETTINGS, encoding="utf-8")
        intent = intent_train.train(folder, IntentRequest(model="gbdt"), progress)  # the LSTMs would add minutes
        extra_rides = city.run_wave(_FIRST_WAVE, first, second)
        uplift = uplift_train.train(folder, UpliftRequest(cohorts=[TRIAL]), progress)
        audiences = _SECOND_WAVE | (_BY_UPLIFT if uplift.tells_apart else {})
        extra_rides |= city.run_wave(audiences, second, pd.Timestamp.max)
    campaign = campaign_report(folder, ReportRequest(cohorts=list(audiences), outcomes=["rode"]))
    rating = train(folder, TrainRequest(), progress)
    return DemoResult(
        **vars(rating),
        intent=intent,
        cohorts=list(audiences),
        campaign=campaign,
        uplift=uplift,
        true_extra_rides=extra_rides,
    )


def remove_demo(folder: Folder, progress: Progress) -> None:
    """Empty a workspace that holds the simulated city, or what a stopped demo had made of it.

    Raises:
        InputError: The workspace does not hold that city.
    """
    with begin_transaction(folder, "demo") as transaction, open_store(folder, transaction.manifest, progress) as store:
        old = transaction.manifest
        if not old.simulated:
            raise InputError(f"The workspace {folder.path} does not hold the demo city, so nothing was removed.")
        store.check_writable()
        kept = {name: part for name, part in old.record.items() if name in _KEPT_PARTS}
        transaction.update(**dict(Manifest(id=old.id, store=old.store, record=kept)))
        transaction.erase()
        publish(transaction, store, progress)
        transaction.commit()
        for area in ("rejects", "comparisons"):
            remove(folder.path / area)
        if (settings := folder.path / "ridegraph.toml").exists() and settings.read_text(encoding="utf-8") == _SETTINGS:
            settings.unlink()


@dataclass(frozen=True)
class _DemoCity:
    """A simulated city's `files`, by table, and the workspace that is shown them a few days at a time."""

    folder: Folder
    progress: Progress
    files: dict[str, Path]

    def load_until(self, end: pd.Timestamp) -> None:
        """Load the other tables, and the rides that were requested before `end`."""
        others = [table for table in self.files if table != "rides"]
        for done, table in enumerate(others):  # first, as each load writes the graph, which is small without the rides
            self.progress("Loading its tables", done, len(self.files))
            load(self.folder, LoadRequest([self.files[table]], table, simulated=True), lambda *_: None)
        self._load_rides(pd.Timestamp.min, end, "earlier-rides.csv")

    def run_wave(self, cohorts: dict[str, dict[str, Any]], start: pd.Timestamp, end: pd.Timestamp) -> dict[str, int]:
        """Save the cohorts, send their coupons and load the rides until `end`. Return each one's true extra rides."""
        saved, treated = {cohort.name for cohort in listing.cohorts(self.folder)}, {}  # by an earlier demo
        for name, options in cohorts.items():
            if name not in saved:
                request = saving.WaveRequest(at=start)
                saving.create(self.folder, self.progress, name, options | {"cost": 2, "seed": _SEED}, request)
            wave = listing.cohort(self.folder, name, 1)
            treated[name] = wave.members.loc[wave.members["arm"] == TREATMENT, "passenger_id"]
        hours = min(wave.horizon, _WAVE / pd.Timedelta(hours=1))
        truth = simulate_coupons(self.files["rides"].parent, pd.concat(treated), at=start, hours=hours)
        self.progress("Loading the next two days", 0, 0)
        self._load_rides(start, end, f"rides-from-{start:%Y-%m-%d}.csv")
        return {
            name: int(truth.loc[truth["passenger_id"].isin(ids), "extra_rides"].sum()) for name, ids in treated.items()
        }

    def _load_rides(self, start: pd.Timestamp, end: pd.Timestamp, name: str) -> None:
        rows, file = pd.read_csv(self.files["rides"], dtype="str"), self.files["rides"].with_name(name)
        requested = pd.to_datetime(rows["requested_at"]).dt.as_unit("ns")
        rows[requested.between(start, end, inclusive="left")].to_csv(file, index=False)
        load(self.folder, LoadRequest([file], simulated=True), lambda *_: None)
