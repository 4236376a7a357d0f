"""The methods of `Workspace` that retrain the models and choose which serve."""

from pathlib import Path

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase
from ridegraph.jobs import registry
from ridegraph.jobs.retrain.night import retrain
from ridegraph.jobs.retrain.request import RetrainRequest
from ridegraph.results import RetrainReport
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.retrain_reports import read_reports


class OperationMethods(WorkspaceBase):
    def retrain(
        self,
        inbox: PathLike | None = None,
        *,
        window: float | None = None,
        force: bool = False,
        cold: bool = False,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        wait: float | None = None,
        encoding: str | None = None,
        trust_ratings: str | None = None,
    ) -> RetrainReport:
        """Load the inbox's new files, try a new model of each kind at the gate, score, and draw the cohorts now due.

        `window` is in days, and `wait`, for another writer, in minutes. With nothing new it does nothing, unless
        `force`d. If it raises, the steps that it had finished stay, and the next call goes on from there.
        `trust_ratings` is a period, such as "2025-04", whose ratings were set aside as suspect and are right.
        """
        request = RetrainRequest(
            None if inbox is None else Path(inbox),
            window,
            force,
            cold,
            model,
            seed,
            device,
            wait,
            encoding,
            trust_ratings,
        )
        return retrain(self._folder, request, self._progress)

    def retrain_reports(self) -> list[RetrainReport]:
        """Those of the latest 400 nights on which something was new, oldest first."""
        return read_reports(Record(self._folder, self._folder.manifest()))

    def runs(self) -> pd.DataFrame:
        """Every stored run of both models, latest first."""
        return registry.history(self._folder, self._folder.manifest())

    def promote(self, run: str) -> str:
        """Serve a stored run of either model, with no gate. A rating run scores the stored rides first."""
        return registry.promote(self._folder, self._progress, run)

    def rollback(self, *, intent: bool = False) -> str:
        """Serve the rating run, or the intent run, that served before the current one. Returns its name."""
        return registry.rollback(self._folder, self._progress, "intent" if intent else "rating")

    def prune_runs(self, *, keep: int = 10) -> list[str]:
        """Remove all but each model's latest runs, and any that serving, a rollback or a cohort needs."""
        return registry.prune(self._folder, keep)
