"""The methods of `Workspace` that choose audiences and measure campaigns."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase
from ridegraph.jobs.data.lists import Ids
from ridegraph.results import CampaignReport, Cohort


class CohortMethods(WorkspaceBase):
    def create_cohort(
        self,
        name: str,
        *,
        suppress: Ids | None = None,
        at: str | datetime | None = None,
        dry_run: bool = False,
        allow_overlap: bool = False,
        encoding: str | None = None,
        **options: Any,
    ) -> Cohort:
        """Choose passengers, hold some out at random, and save them in the record and the graph.

        The options are the flags of `ridegraph cohort create`. Who: by intent unless one of `random`, `near` (with
        `km`), `unhappy` (with `days`), `cypher`, `ids` or `like` is given; `run`. How many: `threshold`, and one of
        `top`, `size`, `budget` or `same_size_as`. Filters: `exclude`, `lapsed`, `active`, `cap` (with `cap_days`). The
        trial: `coupon`, `cost`, `holdout`, `seed`, `horizon`. `every`: as in `repeat_cohort`. `ids`, `like` and
        `suppress` take the ids themselves, or a file, whose `encoding` is needed if it is not UTF-8 or UTF-16.

        Passengers who have opted out are left out. So are the members of open waves, unless `allow_overlap` is true,
        which holds for this wave alone. `recipients` gives the list to send.
        """
        from ridegraph.jobs.cohorts.saving import WaveRequest, create

        request = WaveRequest(suppress, at, allow_overlap, encoding, dry_run)
        return create(self._folder, self._progress, name, options, request)

    def refresh_cohort(
        self,
        name: str,
        *,
        suppress: Ids | None = None,
        at: str | datetime | None = None,
        dry_run: bool = False,
        allow_overlap: bool = False,
        encoding: str | None = None,
    ) -> Cohort:
        """Draw a cohort's next wave by its saved definition. `suppress` adds to the passengers whom it leaves out.

        The members of open waves, its own included, are left out unless `allow_overlap` is true.
        """
        from ridegraph.jobs.cohorts.saving import WaveRequest, refresh

        return refresh(self._folder, self._progress, name, WaveRequest(suppress, at, allow_overlap, encoding, dry_run))

    def repeat_cohort(self, name: str, every: int | None) -> None:
        """Have `retrain` draw a wave whenever the data has moved on by `every` days. None stops that."""
        from ridegraph.jobs.cohorts.saving import repeat

        repeat(self._folder, name, every)

    def delete_cohort(self, name: str) -> None:
        """Remove a cohort and all its waves from the record and the graph."""
        from ridegraph.jobs.cohorts.saving import delete

        delete(self._folder, self._progress, name)

    def cohort(self, name: str, *, wave: int | None = None) -> Cohort:
        """A saved cohort's latest wave, or the one with this number."""
        from ridegraph.jobs.cohorts.listing import cohort

        return cohort(self._folder, name, wave)

    def recipients(self, name: str, *, wave: int | None = None) -> pd.DataFrame:
        """List whom to send a saved wave's coupon: its treatment arm alone, as `--send-to` writes it.

        Anyone who has opted out since the wave was drawn is missing, as is anyone whom a newer open wave holds out.

        Args:
            name: The cohort.
            wave: The wave's number. Default: the latest.

        Returns:
            `passenger_id` and `coupon`, best first.

        Raises:
            InputError: There is no such cohort or wave. A dry run saves none.

        Example:
            >>> city = Workspace("lima")
            >>> cohort = city.create_cohort("weekend", top=0.1)
            >>> city.recipients("weekend").to_parquet("send.parquet")
        """
        from ridegraph.jobs.cohorts.listing import recipients

        return recipients(self._folder, name, wave)

    def cohorts(self) -> list[Cohort]:
        """Every wave of every saved cohort, oldest first."""
        from ridegraph.jobs.cohorts.listing import cohorts

        return cohorts(self._folder)

    def campaign_report(
        self,
        file: PathLike | None = None,
        *,
        cohort: str | Sequence[str] = (),
        arm: str | None = None,
        control: str | None = None,
        outcome: str | Sequence[str] = (),
        by: str | Sequence[str] = (),
        wave: str | int | None = None,
        plan: Mapping[str, float] | None = None,
        cost: float | None = None,
        cost_per_use: float | None = None,
        horizon: float | None = None,
        finished: bool = False,
        encoding: str | None = None,
    ) -> CampaignReport:
        """Compare each arm with the control: in a file, on saved cohorts' later rides, or on a cohort and a file."""
        from ridegraph.jobs.campaign.report import campaign_report
        from ridegraph.jobs.campaign.request import ReportRequest

        request = ReportRequest(
            file=None if file is None else Path(file),
            cohorts=_several(cohort),
            arm=arm,
            control=None if control is None else str(control),
            outcomes=_several(outcome),
            by=_several(by),
            wave=None if wave is None else str(wave),
            plan={str(name): share for name, share in (plan or {}).items()},
            cost=cost,
            cost_per_use=cost_per_use,
            horizon=horizon,
            finished=finished,
            encoding=encoding,
        )
        return campaign_report(self._folder, request)


def _several(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
