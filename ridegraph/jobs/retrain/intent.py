"""One night of the intent model: try a candidate at the gate, and refit it if it passes."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ml.errors import CannotTrainError
from ml.intent.features.config import IntentConfig
from ml.intent.features.data import IntentData
from ml.intent.features.samples import Periods, Samples, draw_samples
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.fitting import IntentFitOptions
from ml.intent.model import IntentModel
from ml.intent.study import IntentStudy, evaluate, fit_for_serving, periods_of
from ml.promotion.gate import GateResult, holdout_start
from ridegraph.jobs.intent.study import IntentRequest, recipe_for
from ridegraph.jobs.intent.train import stage_run, stage_training
from ridegraph.jobs.retrain.verdict import Verdict, choices_hold
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.intent_runs import IntentRun
from ridegraph.workspace.settings import RetrainSettings, read_settings


@dataclass
class IntentRetrainer:
    change: Transaction
    rules: RetrainSettings
    request: IntentRequest
    cold: bool
    progress: Progress

    def decide(self) -> Verdict:
        folder, manifest = self.change.folder, self.change.manifest
        data = IntentSources(Record(folder, manifest)).whole()
        recipe = replace(recipe_for(folder, self.request), window=self.rules.span, steady_folds=True)
        about: dict[str, Any] = {"retrained": True, "window": self.rules.window}
        if manifest.intent_run:
            return self._challenge(IntentRun.find(folder, manifest), data, recipe, about)
        about["chosen_on"] = self._counts(data, periods_of(data, recipe))
        run, _ = stage_training(self.change, data, recipe, self._say, about)
        return Verdict("promote", "No model was serving, so there was none to compare it with.", run.path.name)

    def _challenge(self, run: IntentRun, data: IntentData, recipe: IntentFitOptions, about: dict[str, Any]) -> Verdict:
        started, serving, name = time.perf_counter(), IntentModel.load(run.path), run.path.name
        recipe = replace(recipe, config=self._config(serving))
        periods, timeline = periods_of(data, recipe), PassengerTimeline.of(data, serving.vocabulary)
        seen_until = self._seen_until(run, periods)
        random = np.random.default_rng(recipe.seed)
        unseen = draw_samples(timeline, replace(periods, start=seen_until), recipe.config, random)
        if (riders := int(unseen.label.sum())) < self.rules.min_requests:
            reason = (
                f"{riders:,} samples since it was trained were followed by a request; {self.rules.min_requests:,} are "
                "needed."
            )
            return Verdict("wait", reason, name, riders)

        cut = int(holdout_start(pd.Series(unseen.moments.now[unseen.label]), self.rules.min_requests))
        test = unseen[unseen.moments.now >= cut].at_most(recipe.config.max_samples // 2, random)
        past = data.before(pd.Timestamp(cut, unit="s", tz="UTC"))
        is_alike = recipe.config == serving.fitted.featuriser.config and not self.cold
        kept = is_alike and choices_hold(run.summary, len(data.requests))
        design = run.summary["model"] if kept else self._design(past, recipe)
        # A run of `intent train` dealt its passengers into other folds, so its LSTMs know rows that the trees need.
        warm = is_alike and bool(serving.scorer.lstms) and bool(run.summary.get("retrained"))
        recipe = replace(recipe, parent=serving if warm else None)
        candidate, losses = fit_for_serving(past, periods_of(past, recipe), design, recipe, self._say)
        metrics, evaluation = evaluate(candidate, PassengerTimeline.of(data, candidate.vocabulary), test)
        verdict = self._verdict(name, test, serving.score(timeline, test.moments), evaluation)
        verdict.warm_start = warm and bool(candidate.scorer.lstms)
        verdict.judged_from = metrics["test_from"] = evaluation["at"].min().tz_localize(None).isoformat()
        if verdict.outcome == "promote":
            evaluated = time.perf_counter()
            model, _ = fit_for_serving(data, periods, design, recipe, self._say)
            about |= {
                "model": design,
                "metrics": metrics,
                "losses": losses,
                "parent": name if verdict.warm_start else None,
                "chosen_on": run.summary["chosen_on"] if kept else self._counts(past, periods),
                "timings": {"evaluation": evaluated - started, "serving": time.perf_counter() - evaluated},
            }
            verdict.run = stage_run(self.change, model, data, periods, recipe, about, evaluation).path.name
        return verdict

    def _seen_until(self, run: IntentRun, periods: Periods) -> int:
        """After a rollback, the samples that promoted the abandoned run must not promote its like again."""
        newest = IntentRun.find(self.change.folder, self.change.manifest, self.change.manifest.intent_runs[-1])
        own, latest = (pd.Timestamp(each.summary["data"]["last_request_at"]) for each in (run, newest))
        if own.timestamp() > periods.end:
            raise CannotTrainError(
                f"The serving one learned from requests up to {own:%Y-%m-%d}, which is after the stored ones end, so "
                "nothing can test it. Check the dates, then run `ridegraph intent train`."
            )
        is_abandoned = newest.summary.get("retrained") and own < latest and latest.timestamp() <= periods.end
        return int((latest if is_abandoned else own).timestamp())

    def _config(self, serving: IntentModel) -> IntentConfig:
        """ridegraph.toml over what it was trained with. Under another horizon the two could not be compared."""
        written = read_settings(self.change.folder.path).intent.model_dump(exclude_unset=True, exclude={"horizon"})
        return serving.fitted.featuriser.config.model_copy(update=written)

    def _design(self, past: IntentData, recipe: IntentFitOptions) -> str:
        return IntentStudy(past, recipe, self._say).chosen if recipe.config.model == "best" else recipe.config.model

    def _verdict(self, name: str, test: Samples, old: np.ndarray, evaluation: pd.DataFrame) -> Verdict:
        label = evaluation["requested"].astype(float)
        contest = GateResult.of(label, pd.Series(old), evaluation["intent"], evaluation["passenger_id"])
        return Verdict.of({"Brier score": contest}, self.rules.tolerance, name, len(test), "samples")

    def _counts(self, data: IntentData, periods: Periods) -> dict[str, int]:
        used = data.requests["at"] >= pd.Timestamp(periods.start, unit="s", tz="UTC")
        return {"all": len(used), "used": int(used.sum())}

    def _say(self, stage: str) -> None:
        self.progress(f"Intent: {stage}", 0, 0)
