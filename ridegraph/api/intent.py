"""The methods of `Workspace` that predict who will ask for a ride."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.results import Comparison, TrainResult


class IntentMethods(WorkspaceBase):
    def train_intent(
        self,
        *,
        horizon: float | None = None,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
    ) -> TrainResult:
        """Learn who asks for a ride within `horizon` hours, and make the best model the current intent run."""
        from ridegraph.jobs.intent.study import IntentRequest
        from ridegraph.jobs.intent.train import train

        return train(self._folder, IntentRequest(horizon, seed, device, preset, model), self._progress)

    def compare_intent(
        self,
        *,
        horizon: float | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
    ) -> Comparison:
        """Measure every intent model, and what each source adds, on one split. The current run stays."""
        from ridegraph.jobs.intent.compare import compare
        from ridegraph.jobs.intent.study import IntentRequest

        return compare(self._folder, IntentRequest(horizon, seed, device, preset, "best"), self._progress)

    def score_intent(self, at: str | datetime | None = None, *, run: str | None = None) -> pd.DataFrame:
        """Each passenger's chance of a request within the horizon of `at`, by default just after the latest data."""
        from ridegraph.jobs.intent.score import score

        return score(self._folder, self._progress, at, run_name=run)

    def watch_intent(
        self,
        events: Iterable[str | bytes | Mapping[str, Any]],
        *,
        threshold: float | None = None,
        run: str | None = None,
        allow_overlap: bool = False,
        encoding: str | None = None,
    ) -> Iterator[dict[str, Any]]:
        """A coupon decision for each map query, given as a JSON line or a mapping. A bad one is an InputWarning.

        No coupon goes to someone who has opted out or been forgotten, nor to a member of an open wave unless
        `allow_overlap` is true; the decision's `withheld` then says which. `encoding` is for bytes that are not UTF-8.
        """
        from ridegraph.jobs.intent.watch import watch

        return watch(
            self._folder, events, threshold=threshold, run_name=run, allow_overlap=allow_overlap, encoding=encoding
        )
