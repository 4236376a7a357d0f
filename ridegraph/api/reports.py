"""The methods of `Workspace` that report on a period: why ratings moved, and how each driver did."""

from pathlib import Path

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase
from ridegraph.results import PeriodReport
from ridegraph.workspace.record.record import Record


class ReportMethods(WorkspaceBase):
    """The methods that report on a period: why ratings moved, and how each driver did."""

    def report(
        self, period: str | None = None, against: str | None = None, *, out: PathLike | None = None
    ) -> PeriodReport:
        """Compare two periods, and say why the mean rating moved, if it did. It needs no trained model.

        Args:
            period: A month such as "2025-04", a week such as "2025-W14", or "2025-04-01..2025-04-15". Default: the
                latest whole month if the data covers two, else the latest whole week, else the data's later half.
            against: The period to compare it with. Default: the one before it.
            out: An .html file to write the report to, as one page with charts that needs no network.

        Returns:
            Both periods' figures, the parts of the change in rating, and the drivers, areas and hours that moved.

        Raises:
            InputError: A period cannot be read or has no rides, the two overlap, or `out` is not an .html file.

        Examples:
            >>> found = city.report("2010-09", against="2010-05", out="september.html")
            >>> headline = found.summary[0]
        """
        from ridegraph.jobs.insights.reports.comparison import compare_periods
        from ridegraph.jobs.insights.reports.page import check_page_name, write_page

        if out is not None:
            check_page_name(Path(out))
        record = Record(self._folder, self._folder.manifest())
        report = compare_periods(self._folder, record, period, against, self._progress)
        if out is not None:
            write_page(report, Path(out))
        return report

    def drivers(self, period: str | None = None) -> pd.DataFrame:
        """Score the drivers of a period, allowing for whom they drove and for how few ratings there are.

        It needs no trained model.

        Args:
            period: A month such as "2025-04", a week such as "2025-W14", or "2025-04-01..2025-04-15". Default: the last
                365 days of the data.

        Returns:
            A row for each driver, with the period's `rides`, `ratings`, their `mean`, the `adjusted` rating that an
            average passenger would give and its 95% interval (`adjusted_low`, `adjusted_high`), the `last_ride`, the
            number of `raters` and the `standing`. The lowest come first, and those who have too few ratings or no
            longer drive come last. The frame's `attrs` hold the `period`, its `mean` rating, a `check` of how well the
            ranking predicts later ratings, and a `summary` in words.

        Raises:
            InputError: The period cannot be read, or no ride in it names a driver.

        Examples:
            >>> to_coach = city.drivers("2025-04").query("standing == 'below average'")
        """
        from ridegraph.jobs.insights.reports.scorecard import scorecard

        return scorecard(Record(self._folder, self._folder.manifest()), period)
