"""The methods of `Workspace` that plan trials, and learn whom a coupon persuades."""

from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from ridegraph.api.base import WorkspaceBase, several
from ridegraph.ingest.readers.frames import FileOrFrame, as_source
from ridegraph.results import TrialPlan, UpliftResult


class UpliftMethods(WorkspaceBase):
    """The methods that plan trials, and learn whom a coupon persuades."""

    def plan_cohort(
        self,
        lift: float | None = None,
        *,
        budget: float | None = None,
        cost: float | None = None,
        holdout: float | None = None,
        intent: bool = False,
        lapsed: float | None = None,
        active: float | None = None,
        horizon: float | None = None,
        at: str | datetime | None = None,
    ) -> TrialPlan:
        """Size a trial on this fleet before spending on it. Give a lift, a budget or both. Nothing is saved.

        Args:
            lift: The rise in the share who ride that it must detect four times in five: 0.05 for 5 points.
            budget: What all its waves may spend.
            cost: What each coupon sent costs.
            holdout: The control arm's share. Default: 0.5, or with a budget the share that detects the most.
            intent: Plan for the passengers who are likeliest to ride, and not for a random draw.
            lapsed: Only those whose last ride is so many days old.
            active: Only those who rode within so many days.
            horizon: The hours in which rides count. Default: 36, or with `intent` the intent model's.
            at: When the first coupons would go out. Default: just after the latest request or map query.

        Returns:
            The people, holdout and waves, and what the budget can detect with each of several holdouts.

        Raises:
            InputError: An option is out of range, or there is too little history to say how many would ride anyway.

        Examples:
            >>> plan = city.plan_cohort(0.05)
            >>> cohort = city.create_cohort("trial", random=True, size=plan.size, holdout=plan.holdout)
        """
        from ridegraph.jobs.cohorts.plan import plan

        audience = {"random": not intent, "lapsed": lapsed, "active": active}
        trial = {"budget": budget, "cost": cost, "holdout": holdout, "horizon": horizon}
        return plan(self._folder, self._progress, lift, audience | trial, at)

    def train_uplift(
        self,
        file: FileOrFrame | None = None,
        *,
        arm: str | None = None,
        control: str | None = None,
        treatment: str | None = None,
        outcome: str | None = None,
        ignore: str | Sequence[str] = (),
        cohort: str | Sequence[str] = (),
        seed: int = 0,
        encoding: str | None = None,
    ) -> UpliftResult:
        """Learn what a coupon adds for each person, and make the result the serving uplift run.

        It learns from the finished waves of saved cohorts, with only what was known when each was drawn, or else from a
        file. A file's column that differs between the arms, or all but gives the outcome, is left out.

        Args:
            file: A randomised trial with a row for each person. Its other columns are their attributes.
            arm: The file's column of arms. Default: "arm".
            control: The arm that got nothing. Default: "control".
            treatment: The treated arm to learn about, if there are several.
            outcome: The file's column of results; or, for cohorts, "rode" (the default) or "rides".
            ignore: Attributes to leave out, such as any that were recorded after the offer.
            cohort: The cohorts to learn from. Default: those of the coupon that was tried on the most people.
            seed: The same seed gives the same model.
            encoding: The encoding of a file that is not UTF-8 or UTF-16.

        Returns:
            The run's name, its Qini curve, its gains over random and over intent, and whether it tells people apart.

        Raises:
            InputError: No wave with a control arm has finished, the file does not fit the options, or an arm has under
                10 people.

        Examples:
            >>> if city.train_uplift().tells_apart:
            ...     cohort = city.create_cohort("persuadable", uplift=True, budget=2000, cost=2)
        """
        from ridegraph.jobs.uplift.request import UpliftRequest
        from ridegraph.jobs.uplift.train import train

        request = UpliftRequest(
            file=None if file is None else as_source(file),
            cohorts=several(cohort),
            arm=arm,
            control=None if control is None else str(control),
            treatment=None if treatment is None else str(treatment),
            outcome=outcome,
            ignore=several(ignore),
            seed=seed,
            encoding=encoding,
        )
        return train(self._folder, request, self._progress)

    def score_uplift(
        self,
        file: FileOrFrame | None = None,
        *,
        at: str | datetime | None = None,
        run: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Say what a coupon would add to each person's outcome. Below 0, it would put them off.

        A run that cannot tell people apart brings an `InputWarning`.

        Args:
            file: The people to score: with the trial file's attributes or, for a run that learned from cohorts, with a
                `passenger_id`. Default: every passenger.
            at: When the coupon would go out. Default: just after the latest request or map query.
            run: The uplift run to use. Default: the serving one.
            encoding: The encoding of a file that is not UTF-8 or UTF-16.

        Returns:
            `uplift`, and `passenger_id` where there is one. A file keeps its order, and passengers come highest first.

        Raises:
            InputError: No uplift model is trained, or an attribute that it learned from is missing.

        Examples:
            >>> put_off = city.score_uplift().query("uplift < 0")
        """
        from ridegraph.jobs.uplift.score import score

        path = None if file is None else as_source(file)
        return score(self._folder, self._progress, path, at=at, run_name=run, encoding=encoding)
