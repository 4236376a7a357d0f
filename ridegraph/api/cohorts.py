"""The methods of `Workspace` that choose audiences and measure campaigns."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from ridegraph.api.base import WorkspaceBase, several
from ridegraph.ingest.readers.frames import FileOrFrame, as_source
from ridegraph.jobs.data.lists import Ids
from ridegraph.results import CampaignReport, Cohort


class CohortMethods(WorkspaceBase):
    """The methods that choose audiences and measure campaigns."""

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
        """Choose passengers for a coupon, hold some out at random, and save them as a cohort's first wave.

        Passengers who have opted out or have an open booking are left out. `recipients` gives the list to send.

        Args:
            name: The cohort's name.
            suppress: Passengers to leave out of all its waves: a file, or the ids themselves.
            at: When the coupons go out. Default: just after the latest request or map query.
            dry_run: Return who would be chosen, and save nothing.
            allow_overlap: Let the members of open waves into this wave.
            encoding: The encoding of files of ids that are not UTF-8 or UTF-16.
            **options: The other flags of `ridegraph cohort create`, with underscores. Passengers are ranked by intent,
                unless one of `uplift`, `random`, `near` (with `km`), `unhappy` (with `days`), `at_risk`, `segment`,
                `cypher`, `ids` or `like` is given, and `run` names the run that scores them. The size comes from
                `threshold`, and from one of `top`, `size`, `budget` or `same_size_as`. The filters are `exclude`,
                `lapsed`, `active` and `cap` (with `cap_days`). The trial is set by `coupon`, `cost`, `holdout`, `seed`
                and `horizon`, and `every` is as for `repeat_cohort`. `origin` says in words where `ids` came from, and
                `origin_cypher` keeps the query that gave them.

        Returns:
            The wave, with its members, who was left out and why, and the lift that it can detect.

        Raises:
            InputError: The name is taken, the options do not fit together, or nobody qualifies.

        Examples:
            >>> cohort = city.create_cohort("win-back", random=True, size=400, lapsed=30, holdout=0.5)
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
        """Draw a cohort's next wave by its saved definition, from the data and models of now.

        Args:
            name: The cohort.
            suppress: More passengers to leave out of all its waves: a file, or the ids themselves.
            at: When the coupons go out. Default: just after the latest request or map query.
            dry_run: Return who would be chosen, and save nothing.
            allow_overlap: Let in the members of open waves, its own included.
            encoding: The encoding of a file of ids that is not UTF-8 or UTF-16.

        Returns:
            The new wave.

        Raises:
            InputError: There is no such cohort, the wave would not begin after the last, or nobody qualifies.

        Examples:
            >>> city.refresh_cohort("win-back").wave
            2
        """
        from ridegraph.jobs.cohorts.saving import WaveRequest, refresh

        return refresh(self._folder, self._progress, name, WaveRequest(suppress, at, allow_overlap, encoding, dry_run))

    def repeat_cohort(self, name: str, every: int | None) -> None:
        """Have `retrain` draw a cohort's next wave whenever the data has moved on by some days.

        Args:
            name: The cohort.
            every: The days between its waves. None stops it from recurring.

        Raises:
            InputError: There is no such cohort, or `every` is below 1.

        Examples:
            >>> city.repeat_cohort("win-back", 7)
        """
        from ridegraph.jobs.cohorts.saving import repeat

        repeat(self._folder, name, every)

    def set_sending_time(self, name: str, at: str | datetime, *, wave: int | None = None) -> Cohort:
        """Say when a saved wave's coupons really went out, so that the right hours are measured. Its members stay.

        Args:
            name: The cohort.
            at: The time, in the city's zone unless it has one.
            wave: The wave's number. Default: the latest.

        Returns:
            The wave, with its new time.

        Raises:
            InputError: There is no such wave, or the time is before its members were chosen or after the next wave.

        Examples:
            >>> city.set_sending_time("win-back", "2025-05-02 18:00").at
            '2025-05-02 18:00:00'
        """
        from ridegraph.jobs.cohorts.saving import set_sending_time

        return set_sending_time(self._folder, self._progress, name, wave, at)

    def delete_cohort(self, name: str) -> None:
        """Remove a cohort and all its waves. Its campaign can then no longer be measured.

        Args:
            name: The cohort.

        Raises:
            InputError: There is no such cohort.

        Examples:
            >>> city.delete_cohort("win-back")
        """
        from ridegraph.jobs.cohorts.saving import delete

        delete(self._folder, self._progress, name)

    def cohort(self, name: str, *, wave: int | None = None) -> Cohort:
        """Return one wave of a saved cohort.

        Args:
            name: The cohort.
            wave: The wave's number, from 1. Default: the latest.

        Returns:
            The wave, with both arms in `members`.

        Raises:
            InputError: There is no such cohort or wave.

        Examples:
            >>> held_out = city.cohort("win-back").control
        """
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

        Examples:
            >>> cohort = city.create_cohort("weekend", top=0.1)
            >>> city.recipients("weekend").to_parquet("send.parquet")
        """
        from ridegraph.jobs.cohorts.listing import recipients

        return recipients(self._folder, name, wave)

    def cohorts(self) -> list[Cohort]:
        """List the saved cohorts.

        Returns:
            Every wave of every cohort, oldest first.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> [(wave.name, wave.wave) for wave in city.cohorts()]
            [('win-back', 1), ('win-back', 2)]
        """
        from ridegraph.jobs.cohorts.listing import cohorts

        return cohorts(self._folder)

    def campaign_report(
        self,
        file: FileOrFrame | None = None,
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
        """Measure what a campaign changed, by comparing each arm with the control.

        The arms come from saved cohorts, or else from the file. The outcomes come from the file, or else from the rides
        that were loaded since the cohorts were drawn. A file that holds both needs no workspace.

        Args:
            file: A file or frame with a row for each participant.
            cohort: The saved cohort, or several to pool and compare.
            arm: The file's column of arms. Default: "arm".
            control: The arm that got nothing. Default: "control".
            outcome: The file's columns of results; or, on stored rides, "rode", "rides", "spend" or "requested".
            by: Columns or attributes to divide the result by.
            wave: The file's column of waves. For one wave of a cohort alone, its number or "latest".
            plan: The planned share of each arm, against which their sizes are checked.
            cost: What each coupon sent costs.
            cost_per_use: What each coupon that was used costs.
            horizon: Count the rides of so many hours. Default: the cohort's own horizon.
            finished: Leave out the waves whose hours the stored rides do not cover yet.
            encoding: The encoding of a file that is not UTF-8 or UTF-16.

        Returns:
            For each arm and outcome, the lift over the control, its 95% interval and a verdict.

        Raises:
            InputError: The file cannot be read, the options do not fit together, or no later ride is stored.

        Examples:
            >>> table = city.campaign_report(cohort="win-back", by="days_since_ride").to_frame()
        """
        from ridegraph.jobs.campaign.report import campaign_report
        from ridegraph.jobs.campaign.request import ReportRequest

        request = ReportRequest(
            file=None if file is None else as_source(file),
            cohorts=several(cohort),
            arm=arm,
            control=None if control is None else str(control),
            outcomes=several(outcome),
            by=several(by),
            wave=None if wave is None else str(wave),
            plan={str(name): share for name, share in (plan or {}).items()},
            cost=cost,
            cost_per_use=cost_per_use,
            horizon=horizon,
            finished=finished,
            encoding=encoding,
        )
        return campaign_report(self._folder, request)
