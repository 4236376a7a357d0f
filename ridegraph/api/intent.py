"""The methods of `Workspace` that predict who will ask for a ride."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.results import Comparison, TrainResult


class IntentMethods(WorkspaceBase):
    """The methods that train and use the intent model."""

    def train_intent(
        self,
        *,
        horizon: float | None = None,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
    ) -> TrainResult:
        """Learn who asks for a ride soon, and make the result the serving intent run.

        Options that are left out come from the workspace's ridegraph.toml.

        Args:
            horizon: How soon, in hours, a request must follow. Default: 36.
            model: The kind of model, such as "gbdt". Default: "best", the one that does best on validation.
            seed: The same seed gives the same model on the same CPU.
            device: "auto", "cpu", "cuda" or "cuda:N".
            preset: "default", or "paper" for the paper's own settings.

        Returns:
            The run's name, the model that serves, and its figures on the test period.

        Raises:
            InputError: The requests name no passengers or span under five horizons, or an option is not valid.

        Examples:
            >>> auc = city.train_intent(horizon=36).metrics["auc"]
        """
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
        """Measure every intent model, and what each source of data adds. The serving run stays as it is.

        Args:
            horizon: How soon, in hours, a request must follow. Default: 36.
            seed: The same seed gives the same figures on the same CPU.
            device: "auto", "cpu", "cuda" or "cuda:N".
            preset: "default", or "paper" for the paper's own settings.

        Returns:
            A row of figures for each model and set of inputs, and the name of the best on validation.

        Raises:
            InputError: The requests name no passengers or span under five horizons, or an option is not valid.

        Examples:
            >>> table = city.compare_intent().to_frame()
        """
        from ridegraph.jobs.intent.compare import compare
        from ridegraph.jobs.intent.study import IntentRequest

        return compare(self._folder, IntentRequest(horizon, seed, device, preset, "best"), self._progress)

    def score_intent(self, at: str | datetime | None = None, *, run: str | None = None) -> pd.DataFrame:
        """Give each passenger's chance of asking for a ride within the horizon, from the data before a time.

        A time that the run has learned beyond, or that is long after the stored requests, brings an `InputWarning`.

        Args:
            at: The time to score at. Default: just after the latest request or map query.
            run: The intent run to use. Default: the serving one.

        Returns:
            `passenger_id` and `intent`, highest first, for every passenger who was known by then.

        Raises:
            InputError: No intent model is trained, or `at` is not a time.

        Examples:
            >>> likeliest = city.score_intent("2010-11-01").head(100)
        """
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
        """Decide at once, for each map query, whether it earns a coupon. No query or decision is stored.

        Nobody who has opted out or been forgotten gets one. A bad event is skipped with an `InputWarning`.

        Args:
            events: The queries, as JSON lines or mappings with the fields of the `queries` table.
            threshold: The intent that earns a coupon. Default: that of the top 10% of searches on validation.
            run: The intent run to use. Default: the serving one.
            allow_overlap: Let the members of open waves get coupons too.
            encoding: The encoding of lines that are bytes and not UTF-8.

        Returns:
            An iterator of decisions, each with `passenger_id`, `at`, `category`, `intent` and `coupon`. One whose
            passenger may get no coupon also says why, in `withheld`.

        Raises:
            InputError: No intent model is trained, or `threshold` is not a probability.

        Examples:
            >>> event = {"passenger_id": "p17", "at": "2010-11-01 08:00", "category": "Hotel"}
            >>> decisions = list(city.watch_intent([event]))
        """
        from ridegraph.jobs.intent.watch import watch

        return watch(
            self._folder, events, threshold=threshold, run_name=run, allow_overlap=allow_overlap, encoding=encoding
        )
