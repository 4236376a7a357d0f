"""The methods of `Workspace` that find the passengers who are leaving, or who should get a call."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import FileOrFrame, as_source, is_frame


class RetentionMethods(WorkspaceBase):
    """The methods that find the passengers who are leaving, or who should get a call."""

    def retention(self, *, days: int = 30, view: str = "passengers") -> pd.DataFrame:
        """Say who is drifting away, as of the latest request. No trained model is needed.

        If the rides cover under three times `days`, the chances are rough, which brings an `InputWarning`.

        Args:
            days: A passenger who takes no ride for so many days has left.
            view: "passengers"; "backtest" or "calibration", for how well past forecasts did; or "curves" or "gaps", for
                what followed good and bad rides.

        Returns:
            By default a row for each passenger who has ridden, those with the most at risk first: `passenger_id`,
            `leave_probability`, `usual_rides`, `recent_rides`, `spend_at_risk`, `last_ride`, `rides_at_risk`, `trend`
            and `active`. Another view has no rows if the data is too short for it.

        Raises:
            InputError: No ride names a passenger, the rides cover under a week, or an argument is out of range.

        Examples:
            >>> worth_keeping = city.retention().query("trend == 'slowing'")
            >>> city.retention(view="backtest")
        """
        from ridegraph.jobs.insights.retention import retention

        return retention(self._folder, self._progress, days=days, view=view)

    def calls(
        self,
        *,
        top: int = 50,
        days: float = 7,
        order: str = "chance",
        only: str | None = None,
        contacted: FileOrFrame | Sequence[FileOrFrame] = (),
        save: str | None = None,
        holdout: float | None = None,
        run: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """List the passengers whose recent ride was rated low or probably went badly, each with their worst.

        Passengers who have opted out are left out, and so are those held out of a saved list, for its 30 days.

        Args:
            top: How many passengers to list, before any are held out.
            days: How far to look back from the latest stored ride.
            order: "chance" puts the low ratings first, and then the likeliest. "spend" goes by the chance times the
                passenger's spend at risk.
            only: "rated" or "unrated", to list only such rides.
            contacted: Files or frames of passengers to leave out, such as earlier call lists. If one has a
                `contacted_at` column, only their rides up to that time are left out.
            save: Save the list as a cohort of this name, for `campaign_report`, and return only those to call.
            holdout: With `save`, the share to hold out at random. Default: that of any cohort.
            run: The run whose model to use. Default: the serving one.
            encoding: The encoding of files that are not UTF-8 or UTF-16.

        Returns:
            The columns of `predict`, in which `unhappy_probability` is 1 for a low `rating`. With them come the ride's
            `driver_id`, `start_at` and `reasons`, a `flag` if it cannot have been as recorded, and the passenger's
            `rides_since`, `leave_probability` and `spend_at_risk`.

        Raises:
            InputError: No model has learned from ratings, the rides name no passengers, a file cannot be read, or the
                cohort cannot be saved.

        Examples:
            >>> today = city.calls(top=20, contacted="called-yesterday.csv")
            >>> to_call = city.calls(top=100, save="calls-week-14", holdout=0.5)
        """
        from ridegraph.jobs.insights.calls import CallRequest, calls

        lists: Any = [contacted] if isinstance(contacted, str | os.PathLike) or is_frame(contacted) else contacted
        files = list(map(as_source, lists))
        request = CallRequest(top, days, order, only, files, encoding)
        if save is not None:
            from ridegraph.jobs.cohorts.call_list import save_calls

            return save_calls(self._folder, self._progress, request, run, save, holdout)
        if holdout is not None:
            raise InputError("--holdout needs --save NAME, so that those held out are remembered. Add it.")
        return calls(self._folder, self._progress, request, run)
