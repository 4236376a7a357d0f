"""The methods of `Workspace` that train the rating model and read its results."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import pandas as pd

from ridegraph.api.base import Base, PathLike
from ridegraph.results import TrainResult
from ridegraph.workspace.runs import Run


class RatingMethods(Base):
    def train(
        self,
        *,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
        test_from: str | datetime | None = None,
        embeddings_only: bool = False,
    ) -> TrainResult:
        """Evaluate on the latest rides, refit on all of them, and make the result the current run."""
        from ridegraph.jobs.train import TrainRequest, train

        return train(
            self._folder, TrainRequest(model, seed, device, preset, test_from, embeddings_only), self._progress
        )

    def predict(
        self,
        file: PathLike | None = None,
        *,
        run: str | None = None,
        include_rated: bool = False,
        mapping: Mapping[str, str] | None = None,
        date_order: str | None = None,
        device: str | None = None,
    ) -> pd.DataFrame:
        """Score a file's rides without storing them, else the unrated stored rides; a row for each passenger."""
        from ridegraph.jobs.predict import predict

        return predict(
            self._folder,
            self._progress,
            None if file is None else Path(file),
            run_name=run,
            include_rated=include_rated,
            mapping=mapping or {},
            date_order=date_order,
            device=device,
        )

    def factors(self, *, run: str | None = None) -> pd.DataFrame:
        """The factors, ranked by how much each moves the predicted rating."""
        return self._run(run).factors()

    def embeddings(self, entity: str, *, run: str | None = None) -> pd.DataFrame:
        """The vector of every "driver", "passenger" or "spot" that the workspace held when the run was trained."""
        return self._run(run).embeddings(entity)

    def _run(self, name: str | None) -> Run:
        return Run.find(self._folder, self._folder.manifest(), name)
