"""The methods of `Workspace` that retrain the models and choose which serve."""

from pathlib import Path

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase
from ridegraph.jobs import registry
from ridegraph.jobs.retrain.request import RetrainRequest
from ridegraph.results import RetrainReport
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.retrain_reports import read_reports


class OperationMethods(WorkspaceBase):
    """The methods that retrain the models and choose which runs serve."""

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
        """Do one night's work: load new files, try new models, score every ride, and draw the cohorts that are due.

        A new model serves only if it passes the promotion gate. With nothing new, nothing is done. If this raises, the
        steps that it had finished stay, and the next call goes on from there.

        Args:
            inbox: The folder in which exports arrive. Default: that of ridegraph.toml, if any.
            window: Learn only from the labels of so many latest days.
            force: Go to the gate although nothing is new.
            cold: Take nothing over from the serving models.
            model: The kind of rating model to try. Default: the kind that serves.
            seed: The same seed gives the same models on the same CPU.
            device: "auto", "cpu", "cuda" or "cuda:N".
            wait: How many minutes to wait for another command that is changing the workspace.
            encoding: The encoding of exports that are not UTF-8 or UTF-16.
            trust_ratings: A period, such as "2025-04", whose ratings were set aside as suspect and are right.

        Returns:
            What was loaded and set aside, what became of each model, and what needs attention.

        Raises:
            InputError: The inbox is not a folder, or an option is not valid. A bad export is set aside instead.
            RideGraphError: The store does not answer, or too little memory is free.

        Examples:
            >>> city.retrain("exports/").rating["outcome"]
            'promote'
        """
        from ridegraph.jobs.retrain.night import retrain

        folder = None if inbox is None else Path(inbox)
        request = RetrainRequest(folder, window, force, cold, model, seed, device, wait, encoding, trust_ratings)
        return retrain(self._folder, request, self._progress)

    def retrain_reports(self) -> list[RetrainReport]:
        """Return what the latest retrains did.

        Returns:
            The reports of up to 400 nights on which something was new, oldest first.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> needs_attention = city.retrain_reports()[-1].attention
        """
        return read_reports(Record(self._folder, self._folder.manifest()))

    def runs(self) -> pd.DataFrame:
        """List the stored runs of every model, latest first.

        Returns:
            A row for each `run`, with whether it is `serving`, what it `predicts`, its `model` and its main figures.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> serving = city.runs().query("serving")
        """
        return registry.history(self._folder, self._folder.manifest())

    def promote(self, run: str) -> str:
        """Serve a stored run of either model, without the promotion gate.

        A rating run first scores the stored rides, and the graph follows.

        Args:
            run: The run's name, as `runs` gives it.

        Returns:
            That name.

        Raises:
            InputError: There is no such run.

        Examples:
            >>> name = city.promote(city.train(model="phine", serve=False).run)
        """
        return registry.promote(self._folder, self._progress, run)

    def rollback(self, *, intent: bool = False) -> str:
        """Serve the run that served before the current one. Call it again to go further back.

        Args:
            intent: Roll back the intent model, and not the rating model.

        Returns:
            The name of the run that now serves.

        Raises:
            InputError: No earlier run is left.

        Examples:
            >>> name = city.rollback()
        """
        return registry.rollback(self._folder, self._progress, "intent" if intent else "rating")

    def prune_runs(self, *, keep: int = 10) -> list[str]:
        """Remove old runs. One that serves, that a rollback would serve, or that a cohort names always stays.

        Args:
            keep: How many of each model's latest runs to keep.

        Returns:
            The names of the runs that were removed.

        Raises:
            InputError: `keep` is below zero.

        Examples:
            >>> removed = city.prune_runs(keep=3)
        """
        return registry.prune(self._folder, keep)
