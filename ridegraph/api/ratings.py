"""The methods of `Workspace` that train the rating model and read its results."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase
from ridegraph.results import Comparison, TrainResult
from ridegraph.workspace.runs.rating_runs import Run


class RatingMethods(WorkspaceBase):
    def train(
        self,
        *,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
        test_from: str | datetime | None = None,
        embeddings_only: bool = False,
        unhappy_stars: float | None = None,
        serve: bool = True,
    ) -> TrainResult:
        """Evaluate on the latest rides, and refit on all of them. With `serve` off, a current run stays current."""
        from ridegraph.jobs.rating.train import TrainRequest, train
        from ridegraph.jobs.rating.training_input import FitRequest

        recipe = FitRequest(model, seed, device, preset, unhappy_stars)
        return train(self._folder, TrainRequest(recipe, test_from, embeddings_only, serve), self._progress)

    def compare(
        self,
        *,
        models: Sequence[str] = (),
        split: str = "time",
        cuts: int = 1,
        seeds: int = 3,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
        unhappy_stars: float | None = None,
    ) -> Comparison:
        """Measure some models, or all, on the same held-out rides. `split` is "time" or "passenger"."""
        from ridegraph.jobs.rating.compare import ComparisonRequest, compare
        from ridegraph.jobs.rating.training_input import FitRequest

        request = ComparisonRequest(FitRequest(None, seed, device, preset, unhappy_stars), split, cuts, seeds)
        return compare(self._folder, self._progress, [models] if isinstance(models, str) else models, request)

    def study(
        self,
        subject: str,
        *,
        split: str = "time",
        cuts: int = 1,
        seeds: int = 3,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
    ) -> Comparison:
        """Find which "patterns" help PHINE, or which "architecture" suits it."""
        from ridegraph.jobs.rating.compare import ComparisonRequest, study
        from ridegraph.jobs.rating.training_input import FitRequest

        request = ComparisonRequest(FitRequest(None, seed, device, preset), split, cuts, seeds)
        return study(self._folder, self._progress, subject, request)

    def predict(
        self,
        file: PathLike | None = None,
        *,
        run: str | None = None,
        include_rated: bool = False,
        mapping: Mapping[str, str] | None = None,
        date_order: str | None = None,
        device: str | None = None,
        reasons: bool = False,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Score a file's rides without storing them, else the unrated stored rides; a row for each passenger."""
        from ridegraph.jobs.rating.predict import predict

        return predict(
            self._folder,
            self._progress,
            None if file is None else Path(file),
            run_name=run,
            include_rated=include_rated,
            mapping=mapping or {},
            date_order=date_order,
            device=device,
            with_reasons=reasons,
            encoding=encoding,
        )

    def calls(
        self,
        *,
        top: int = 50,
        days: float = 7,
        contacted: PathLike | Sequence[PathLike] = (),
        run: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """The passengers most likely to be unhappy with an unrated ride of the last `days` of data, each once.

        `contacted` names files of passengers to leave out, such as earlier call lists.
        """
        from ridegraph.jobs.rating.calls import calls

        files = [Path(file) for file in ([contacted] if isinstance(contacted, str | os.PathLike) else contacted)]
        return calls(self._folder, self._progress, top=top, days=days, contacted=files, run_name=run, encoding=encoding)

    def factors(self, *, run: str | None = None, view: str = "ranking") -> pd.DataFrame:
        """What moves the predicted rating: the "ranking" of factors, their "curves", "entities" or "pairs"."""
        return self._run(run).factors(view)

    def reliability(self, *, run: str | None = None) -> pd.DataFrame:
        """The predicted against the observed share of unhappy rides, on the run's test."""
        return self._run(run).finding("reliability")

    def embeddings(self, entity: str, *, run: str | None = None) -> pd.DataFrame:
        """The vector of every "driver", "passenger" or "spot" that the workspace held when the run was trained."""
        return self._run(run).embeddings(entity)

    def _run(self, name: str | None) -> Run:
        return Run.find(self._folder, self._folder.manifest(), name)
