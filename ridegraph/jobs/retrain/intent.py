"""Retraining the intent model: try a candidate at the promotion gate, and refit it on all the data if it passes."""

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
from ridegraph.jobs.intent.study import IntentRequest, fit_options_for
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
    """One retrain of the intent model.

    Attributes:
        policy: The `[retrain]` settings.
        cold: Whether to take over neither the serving model's weights nor its choice of model.
    """

    transaction: Transaction
    policy: RetrainSettings
    request: IntentRequest
    cold: bool
    progress: Progress

    def decide(self) -> Verdict:
        """Train a candidate, stage it as the serving run if it passes the gate or none serves, and return the verdict.

        Raises:
            CannotTrainError: The data allows no model to be trained or tested.
        """
        folder, manifest = self.transaction.folder, self.transaction.manifest
        data = IntentSources(Record(folder, manifest)).whole()
        options = replace(fit_options_for(folder, self.request), window=self.policy.span, steady_folds=True)
        facts: dict[str, Any] = {"retrained": True, "window": self.policy.window}
        if manifest.intent_run:
            return self._try_candidate(IntentRun.find(folder, manifest), data, options, facts)
        facts["chosen_on"] = self._counts(data, periods_of(data, options))
        run, _ = stage_training(self.transaction, data, options, self._on_stage, facts)
        return Verdict("promote", "No model was serving, so there was none to compare it with.", run.path.name)

    def _try_candidate(
        self, run: IntentRun, data: IntentData, options: IntentFitOptions, facts: dict[str, Any]
    ) -> Verdict:
        """Compare a candidate with the serving `run`, on the later of the samples that came after its training."""
        started, serving, name = time.perf_counter(), IntentModel.load(run.path), run.path.name
        options = replace(options, config=self._config(serving))
        periods, timeline = periods_of(data, options), PassengerTimeline.of(data, serving.vocabulary)
        seen_until = self._seen_until(run, periods)
        random = np.random.default_rng(options.seed)
        unseen = draw_samples(timeline, replace(periods, start=seen_until), options.config, random)
        requests, least = int(unseen.label.sum()), self.policy.min_requests
        if requests < least:
            reason = f"{requests:,} samples since it was trained were followed by a request; {least:,} are needed."
            return Verdict("wait", reason, name, requests)

        cut = int(holdout_start(pd.Series(unseen.moments.now[unseen.label]), least))
        test = unseen[unseen.moments.now >= cut].at_most(options.config.max_samples // 2, random)
        past = data.before(pd.Timestamp(cut, unit="s", tz="UTC"))
        is_alike = options.config == serving.fitted.featuriser.config and not self.cold
        keeps_choices = is_alike and choices_hold(run.summary, len(data.requests))
        model_name = run.summary["model"] if keeps_choices else self._choose_model(past, options)
        # A run of `intent train` dealt its passengers into other folds, so its LSTMs know rows that the trees need.
        warm = is_alike and bool(serving.scorer.lstms) and bool(run.summary.get("retrained"))
        options = replace(options, parent=serving if warm else None)
        candidate, losses = fit_for_serving(past, periods_of(past, options), model_name, options, self._on_stage)
        metrics, evaluation = evaluate(candidate, PassengerTimeline.of(data, candidate.vocabulary), test)
        verdict = self._verdict(name, test, serving.score(timeline, test.moments), evaluation)
        verdict.warm_start = warm and bool(candidate.scorer.lstms)
        verdict.judged_from = metrics["test_from"] = evaluation["at"].min().tz_localize(None).isoformat()
        if verdict.outcome == "promote":
            evaluated = time.perf_counter()
            model, _ = fit_for_serving(data, periods, model_name, options, self._on_stage)
            facts |= {
                "model": model_name,
                "metrics": metrics,
                "losses": losses,
                "parent": name if verdict.warm_start else None,
                "chosen_on": run.summary["chosen_on"] if keeps_choices else self._counts(past, periods),
                "timings": {"evaluation": evaluated - started, "serving": time.perf_counter() - evaluated},
            }
            verdict.run = stage_run(self.transaction, model, data, periods, options, facts, evaluation).path.name
        return verdict

    def _seen_until(self, run: IntentRun, periods: Periods) -> int:
        """Return the time, in seconds since 1970, after which samples may test a candidate.

        After a rollback that is the end of the abandoned run's data, since the samples that promoted that run must not
        promote its like again.
        """
        folder, manifest = self.transaction.folder, self.transaction.manifest
        newest = IntentRun.find(folder, manifest, manifest.intent_runs[-1])
        own, latest = (pd.Timestamp(each.summary["data"]["last_request_at"]) for each in (run, newest))
        if own.timestamp() > periods.end:
            raise CannotTrainError(
                f"The serving one learned from requests up to {own:%Y-%m-%d}, which is after the stored ones end, so "
                "nothing can test it. Check the dates, then run `ridegraph intent train`."
            )
        is_abandoned = newest.summary.get("retrained") and own < latest and latest.timestamp() <= periods.end
        return int((latest if is_abandoned else own).timestamp())

    def _config(self, serving: IntentModel) -> IntentConfig:
        """Return the serving model's settings under ridegraph.toml's. The horizon stays, so that the two compare."""
        written = read_settings(self.transaction.folder.path).intent.model_dump(exclude_unset=True, exclude={"horizon"})
        return serving.fitted.featuriser.config.model_copy(update=written)

    def _choose_model(self, past: IntentData, options: IntentFitOptions) -> str:
        name = options.config.model
        return IntentStudy(past, options, self._on_stage).chosen if name == "best" else name

    def _verdict(self, name: str, test: Samples, old: np.ndarray, evaluation: pd.DataFrame) -> Verdict:
        label = evaluation["requested"].astype(float)
        result = GateResult.of(label, pd.Series(old), evaluation["intent"], evaluation["passenger_id"])
        return Verdict.of({"Brier score": result}, self.policy.tolerance, name, len(test), "samples")

    def _counts(self, data: IntentData, periods: Periods) -> dict[str, int]:
        """Return a run's `chosen_on`: how many requests there are in all, and how many fall in the periods used."""
        used = data.requests["at"] >= pd.Timestamp(periods.start, unit="s", tz="UTC")
        return {"all": len(used), "used": int(used.sum())}

    def _on_stage(self, stage: str) -> None:
        self.progress(f"Intent: {stage}", 0, 0)
