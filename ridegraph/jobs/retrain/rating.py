"""Retraining the rating model: look for drift, try a candidate at the promotion gate, and refit it if it passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
from torch_geometric.data import HeteroData

from graph.spots.grid import SpotGrid
from ml.history.data import RideData
from ml.history.outcomes import is_unhappy
from ml.promotion.drift import RATED, Shift
from ml.promotion.gate import GateResult, holdout_start
from ml.rating.evaluation.drift_monitor import DriftMonitor, latest_unseen_rides, unseen_rides
from ml.rating.evaluation.held_out import predict_held_out
from ml.rating.fitting import RatingFitOptions
from ml.rating.model import RatingModel, ValidatedChoices
from ml.rating.split import keep_recent_ratings, split_by_time
from ml.rating.warm_start import can_inherit
from ridegraph.jobs.rating.rescore import rides_at_last_retrain
from ridegraph.jobs.rating.train_stages import TrainingStages
from ridegraph.jobs.rating.training_input import FitRequest, prepare
from ridegraph.jobs.retrain.embeddings import judge_without_ratings, rejection_of_vectors
from ridegraph.jobs.retrain.verdict import Verdict, choices_hold
from ridegraph.results import Progress
from ridegraph.usefulness import doubt_about
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import stored_rides
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.record.usable_columns import feedback_columns
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.runs.registry import serve
from ridegraph.workspace.settings import Settings

_LEAST_UNHAPPY = 10  # with fewer, the lower chances always look better, and the interval means nothing


@dataclass
class RatingRetrainer:
    """One retrain of the rating model. Creating it reads the rides.

    Attributes:
        cold: Whether to take over neither the serving model's weights nor its validated choices.
        read_graph: Returns the pattern edges of a record's rides before a time, or of all its rides for None.
        run: The serving run, if there is one.
        input: The rides and settings, with the warnings for the report.
        shifts: What the drift monitor measured, once `decide` has run.
        attention: Messages about what someone should look at, once `decide` has run.
    """

    transaction: Transaction
    settings: Settings
    request: FitRequest
    cold: bool
    read_graph: Callable[[Record, pd.Timestamp | None], HeteroData]
    progress: Progress

    def __post_init__(self) -> None:
        self.policy, manifest = self.settings.retrain, self.transaction.manifest
        self.run = Run.find(self.transaction.folder, manifest) if manifest.rating_run else None
        self._read_rides()
        self.shifts: list[Shift] = []
        self.attention: list[str] = []

    def _read_rides(self) -> None:
        self.record = Record(self.transaction.folder, self.transaction.manifest)
        self.input = prepare(self.record, self.settings, self._fit_request())
        self.data = self.input.data
        self.options: RatingFitOptions = replace(self.input.options, window=self.policy.span)

    def decide(self) -> Verdict:
        """Train a candidate, stage it as the serving run if it passes the gate, and return the verdict.

        The gate compares the two models on the later of the ratings that the serving one has not seen. It is skipped if
        no model serves, or if the serving one learned from a column that gives the rating away.

        Raises:
            CannotTrainError: The data allows no model to be trained.
        """
        if self.run and not self.run.predicts and not self.data.rides["rating"].count():
            training = self._training(self.options)
            verdict = judge_without_ratings(training, self.run)
            if verdict.outcome == "promote":
                verdict.run = self._serve(training, None, {"parent": None, "model": "phine"})
            return verdict
        if not (self.run and self.run.predicts):
            return self._serve_untested("No model was serving, so there was none to compare it with.")
        if leaks := self._leaks_into_the_serving_model():  # its errors would be flattered at the gate
            reason = f"The serving model had learned from {leaks}, which gives the rating away, so it was replaced."
            self.attention.append(reason)
            return self._serve_untested(reason)
        rides, name, least = self.data.rides, self.run.path.name, self.policy.min_ratings
        unseen = unseen_rides(rides, self._rides_seen())
        scored = rides_at_last_retrain(self.transaction, self.run)
        new = 0 if unseen.any() else int((pd.Index(scored.unique()).get_indexer(rides["ride_id"]) < 0).sum())
        if new:
            self.attention.append(
                f"The {new:,} new rides are no later than those that the rating model learned from, so they cannot "
                "test it. Check their dates and those before, then run `ridegraph train`."
            )
        self.progress("Looking for drift", 0, 0)
        monitor = DriftMonitor(self._serving, self.data, ~unseen, self.run.table("evaluation"))
        self.shifts = monitor.shifts(latest_unseen_rides(rides, unseen, scored, least))
        self._set_aside_suspect_ratings(monitor, unseen)
        rated = unseen & self.data.rides["rating"].notna()
        if (count := int(rated.sum())) < least:
            reason = f"{count:,} usable ratings of newer rides have come since it was trained; {least:,} are needed."
            return Verdict("wait", reason, name, count)

        (split,) = split_by_time(self.data, holdout_start(rides.loc[rated, "began"], least))
        split = replace(split, test=replace(split.test, rides=split.test.rides[unseen[split.test.rides.index]]))
        same_model = self.run.summary["model"] == self.options.model and not self.cold
        warm = same_model and can_inherit(self._serving, self.options.config)
        training = self._training(replace(self.options, parent=self._serving if warm else None))
        keeps_choices = same_model and self._may_keep_choices()
        choices = self._serving.choices if keeps_choices else training.evaluate(split)
        by_serving = predict_held_out(self._serving, split.test, split.history)
        verdict = self._apply_gate(by_serving, training.evaluate_candidate(split, choices))
        if verdict.outcome == "promote":
            verdict = rejection_of_vectors(training, self.run) or verdict
        verdict.warm_start, verdict.judged_from = warm, training.metrics["test_from"]
        if verdict.outcome == "promote":
            if warm:
                earlier = self.run.rides_seen()
                training.tables["inherited"] = earlier.difference(rides["ride_id"]).to_frame(False, "ride_id")
            chosen_on = self.run.summary["chosen_on"] if keeps_choices else self._counts(split.history)
            lineage = {"parent": name if warm else None, "chosen_on": chosen_on}
            verdict.run = self._serve(training, choices, lineage)
        return verdict

    @cached_property
    def _serving(self) -> RatingModel:
        assert self.run
        return RatingModel.load(self.run.path, SpotGrid.load(self.run.grid_file), self.options.device)

    def _rides_seen(self) -> pd.Index:
        """Return the ids of the rides that may not test a candidate, because the serving run has seen them.

        After a rollback these include the abandoned run's, since the ratings that promoted that run must not promote
        its like again.
        """
        assert self.run
        newest = Run.find(self.transaction.folder, self.transaction.manifest, self.transaction.manifest.runs[-1])
        is_abandoned = newest.path != self.run.path and newest.summary.get("retrained")
        return self.run.rides_seen().union(newest.rides_seen(), sort=False) if is_abandoned else self.run.rides_seen()

    def _leaks_into_the_serving_model(self) -> str:
        """Return the names of the columns that it learned from and that are now withheld as leaks, if any."""
        learned = self._serving.featuriser.supplied_columns
        leaks = (learned & set(self.input.giveaways)) | feedback_columns(self.record, learned)
        return " and ".join(sorted({repr(name) for _, name in leaks}))

    def _set_aside_suspect_ratings(self, monitor: DriftMonitor, unseen: pd.Series) -> None:
        """Take stretches of new ratings that look joined to the wrong rides out of history and training from now on."""
        rides, listed = self.data.rides, SuspectRatings(self.record)
        unchecked = unseen & rides["rating"].notna() & ~listed.is_trusted(rides)
        if unchecked.sum() < self.policy.min_ratings:
            return
        suspect = monitor.suspect(unchecked, self.policy.min_ratings)
        if suspect.any():
            listed.stage_set_aside(self.transaction, stored_rides(self.record), rides.loc[suspect.index[suspect]])
            self._read_rides()
            self.attention += SuspectRatings(self.record).notices(stored_rides(self.record))

    def _fit_request(self) -> FitRequest:
        """Return the flags, filled in from the serving run where ridegraph.toml is silent too.

        What counts as unhappy always stays as it was, so that the two models can be compared.
        """
        if not (self.run and self.run.predicts):
            return self.request
        summary, written = self.run.summary, self.settings.train.model_fields_set
        inherited = {
            key: summary[key] for key in ("model", "preset") if key not in written and not getattr(self.request, key)
        }
        return replace(self.request, **inherited, unhappy_stars=summary["config"]["unhappy_stars"])

    def _serve_untested(self, reason: str) -> Verdict:
        (split,) = split_by_time(self.data)
        training = self._training(self.options)
        lineage = {"parent": None, "chosen_on": self._counts(split.history)}
        return Verdict("promote", reason, self._serve(training, training.evaluate(split), lineage))

    def _may_keep_choices(self) -> bool:
        """Return whether to skip validation, as the ratings, settings and amount of data are much as before."""
        assert self.run
        is_steady = not any(shift.drifted for shift in self.shifts if shift.kind == "rating" and shift.name != RATED)
        is_alike = self._serving.config == self.options.config
        return is_steady and is_alike and choices_hold(self.run.summary, self._counts(self.data)["all"])

    def _counts(self, data: RideData) -> dict[str, int]:
        """Return a run's `chosen_on`: how many ratings there are in all, and how many fall in the window."""
        parts = {"all": data, "used": keep_recent_ratings(data, self.options.window)}
        return {name: int(part.rides["rating"].count()) for name, part in parts.items()}

    def _apply_gate(self, old: pd.DataFrame, new: pd.DataFrame) -> Verdict:
        """Return the verdict on the serving model's (`old`) and the candidate's (`new`) scores of the same rides."""
        assert self.run
        rating, passengers = new["rating"], new["passenger_id"]
        unhappy = is_unhappy(rating, self.options.config.unhappy_stars)
        results = {"MSE": GateResult.of(rating, old["predicted_rating"], new["predicted_rating"], passengers)}
        if unhappy.sum() >= _LEAST_UNHAPPY:
            chances = old["unhappy_probability"], new["unhappy_probability"]
            results["Brier score"] = GateResult.of(unhappy, *chances, passengers)
        # Another kind of model must be better: in a fortnight that nothing predicts, even the mean is hardly worse.
        tolerance = self.policy.tolerance if self.run.summary["model"] == self.options.model else 0
        return Verdict.of(results, tolerance, self.run.path.name, len(new), "ratings")

    def _training(self, options: RatingFitOptions) -> TrainingStages:
        read_graph = partial(self.read_graph, self.record)
        return TrainingStages(self.record, self.data, options, self.progress, read_graph, self.run)

    def _serve(self, training: TrainingStages, choices: ValidatedChoices | None, lineage: dict[str, Any]) -> str:
        """Refit on all the data, stage that as the serving run with `lineage` in its run.json, and return its name."""
        facts = {"retrained": True, "window": self.policy.window}
        name = training.stage_run(self.transaction, choices, self.input.description | facts | lineage).path.name
        serve(self.transaction, name)
        if doubt := doubt_about(training.metrics):
            self.input.notices.append(doubt)
        return name
