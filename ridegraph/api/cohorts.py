"""The methods of `Workspace` that choose audiences and measure campaigns."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from ridegraph.api.base import Base, PathLike
from ridegraph.jobs.lists import Ids
from ridegraph.results import CampaignReport, Cohort


class CohortMethods(Base):
    def create_cohort(
        self,
        name: str,
        *,
        suppress: Ids | None = None,
        at: str | datetime | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> Cohort:
        """Choose passengers, hold some out at random, and save them in the record and the graph.

        The options are the flags of `ridegraph cohort create`. Who: by intent unless one of `random`, `near` (with
        `km`), `unhappy` (with `days`), `cypher`, `ids` or `like` is given; `run`. How many: `threshold`, and one of
        `top`, `size`, `budget` or `same_size_as`. Filters: `lapsed`, `active`, `cap` (with `cap_days`). The trial:
        `coupon`, `cost`, `holdout`, `seed`, `horizon`. `every`: as in `repeat_cohort`. `ids`, `like` and `suppress`
        take a file, or the ids themselves.
        """
        from ridegraph.jobs.cohorts.saving import create

        return create(self._folder, self._progress, name, options, suppress=suppress, at=at, dry_run=dry_run)

    def refresh_cohort(
        self, name: str, *, suppress: Ids | None = None, at: str | datetime | None = None, dry_run: bool = False
    ) -> Cohort:
        """Draw a cohort's next wave by its saved definition. `suppress` adds to its suppression list."""
        from ridegraph.jobs.cohorts.saving import refresh

        return refresh(self._folder, self._progress, name, suppress=suppress, at=at, dry_run=dry_run)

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
        wave: str | None = None,
        plan: Mapping[str, float] | None = None,
        cost: float | None = None,
        cost_per_use: float | None = None,
        horizon: float | None = None,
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
            wave=wave,
            plan={str(name): share for name, share in (plan or {}).items()},
            cost=cost,
            cost_per_use=cost_per_use,
            horizon=horizon,
        )
        return campaign_report(self._folder, request)


def _several(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
