"""The methods of `Workspace` that plan trials, and learn whom a coupon persuades."""

from datetime import datetime

from ridegraph.api.base import WorkspaceBase
from ridegraph.results import TrialPlan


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
