"""The methods of `Workspace` that find the passengers who are leaving, or who should get a call."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase


class RetentionMethods(WorkspaceBase):
    """The methods that find the passengers who are leaving, or who should get a call."""

    def calls(
        self,
        *,
        top: int = 50,
        days: float = 7,
        contacted: PathLike | Sequence[PathLike] = (),
        run: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """List the passengers who are most likely to be unhappy with a recent unrated ride, each with their worst.

        Args:
            top: How many passengers to list.
            days: How far to look back from the latest stored ride.
            contacted: Files of passengers to leave out, such as earlier call lists. If one has a `contacted_at`
                column, only their rides up to that time are left out.
            run: The run whose model to use. Default: the serving one.
            encoding: The encoding of files that are not UTF-8 or UTF-16.

        Returns:
            The columns of `predict`, with each ride's `driver_id`, `start_at` and `reasons`, likeliest first.

        Raises:
            InputError: No model has learned from ratings, the rides name no passengers, or a file cannot be read.

        Examples:
            >>> today = city.calls(top=20, contacted="called-yesterday.csv")
        """
        from ridegraph.jobs.rating.calls import calls

        files = [Path(file) for file in ([contacted] if isinstance(contacted, str | os.PathLike) else contacted)]
        return calls(self._folder, self._progress, top=top, days=days, contacted=files, run_name=run, encoding=encoding)
