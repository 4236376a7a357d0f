"""Turning a campaign's participants into the rows of its report: each arm's lift, its verdict and its cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ml.cohorts.adjustment import adjust_lift
from ml.cohorts.design import size_to_detect
from ml.cohorts.lift import Lift, control_mean, measure_lift

Row = dict[str, Any]

_EMPTY = "(empty)"
_ADJUSTED = ("lift", "lift_low", "lift_high", "p_value", "verdict")
_MOST_SEGMENTS = 20
FEWEST_PEOPLE = 10  # people in an arm; with fewer, one person's outcome can decide the verdict
_MISMATCH_P = 0.001  # the usual bar for a sample ratio mismatch: one false alarm in a thousand campaigns


@dataclass(frozen=True)
class CampaignData:
    """Who took part in a campaign and what they did. The frames share one index, with a row for each person and wave.

    Attributes:
        units: The `arm`, `wave`, `person` and `cost`, and whether the wave has `finished`. Person and cost may be
            missing.
        control: The name of the control arm.
        outcomes: A column of numbers for each outcome, missing where unknown.
        segments: A column of numbers or text for each breakdown.
        off_plan: Whether people seem to have been lost from an arm, so that the arms may not be alike.
        in_two_arms: How many people were left out because they were in two arms of one wave.
        before: Covariates from before each wave, for which the lifts are also adjusted. None if there are none.
    """

    units: pd.DataFrame
    control: str
    outcomes: pd.DataFrame
    segments: pd.DataFrame = field(default_factory=pd.DataFrame)
    off_plan: bool = False
    in_two_arms: int = 0
    before: pd.DataFrame | None = None

    def is_binary(self, outcome: str) -> bool:
        """Return whether every known value of an outcome is 0 or 1."""
        return bool(self.outcomes[outcome].dropna().isin([0, 1]).all())

    def describes_offer(self, by: str) -> bool:
        """Return whether a breakdown is of what was sent, such as the coupon type.

        That is so if the whole control arm has one value, which nobody else has.
        """
        values, is_control = self.segments[by], self.units["arm"] == self.control
        of_controls = values[is_control].unique()
        return len(of_controls) == 1 and not values[~is_control].isin(of_controls).any()


def arm_rows(campaign: CampaignData, outcome: str) -> list[Row]:
    """Return a report row for each arm, the control first, from the participants whose outcome is known."""
    return _compare(campaign, outcome, _measured(campaign, outcome))


def segment_rows(campaign: CampaignData, outcome: str, by: str) -> list[Row]:
    """Return rows like those of `arm_rows` within each value of the breakdown `by`.

    A value that describes the offer has no controls of its own, so it is compared with the whole control arm.
    """
    units, offer = _measured(campaign, outcome), campaign.describes_offer(by)
    controls = units[units["arm"] == campaign.control]
    divided = units.drop(controls.index) if offer else units
    return [
        {"by": by, "value": value} | row
        for value, part in divided.groupby(_segment_labels(campaign.segments[by].loc[divided.index]), observed=True)
        for row in _compare(campaign, outcome, pd.concat([controls, part]) if offer else part)
    ]


def departs_from_plan(sizes: pd.Series, shares: Mapping[str, float]) -> bool:
    """Return whether arm sizes are further from the planned shares than chance explains, by a chi-squared test."""
    planned = pd.Series(shares)
    observed = sizes.reindex(planned.index, fill_value=0)
    return bool(stats.chisquare(observed, planned / planned.sum() * observed.sum()).pvalue < _MISMATCH_P)


def _measured(campaign: CampaignData, outcome: str) -> pd.DataFrame:
    """Return the units whose outcome is known, with that outcome as `value`."""
    return campaign.units.assign(value=campaign.outcomes[outcome]).dropna(subset="value")


def _compare(campaign: CampaignData, outcome: str, units: pd.DataFrame) -> list[Row]:
    is_control = units["arm"] == campaign.control
    controls, treated, rows = units[is_control], units[~is_control], []
    if len(controls):
        rate = control_mean(treated, controls)
        row = {"outcome": outcome, "arm": campaign.control, "size": len(controls), "rate": rate}
        rows.append(row | _columns(Lift(0.0, 0.0, 0.0), verdict=None))
    for arm, members in treated.groupby("arm"):
        row = {"outcome": outcome, "arm": arm, "size": len(members), "rate": float(members["value"].mean())}
        rows.append(row | _effect(campaign, outcome, members, controls))
    return rows


def _effect(campaign: CampaignData, outcome: str, members: pd.DataFrame, controls: pd.DataFrame) -> Row:
    """Measure an arm against the control: by the plain difference and, given covariates, by the adjusted one too."""
    members = members[members["wave"].isin(controls["wave"])]
    controls = controls[controls["wave"].isin(members["wave"])]
    lift = measure_lift(members, controls, binary=campaign.is_binary(outcome))
    row = _judged(campaign, lift, members, controls)
    if campaign.before is None or row["lift_low"] is None:
        return row
    adjusted, removed = adjust_lift(lift, members, controls, campaign.before)
    figures = _judged(campaign, adjusted, members, controls)
    return row | {f"adjusted_{name}": figures[name] for name in _ADJUSTED} | {"variance_removed": removed}


def _judged(campaign: CampaignData, lift: Lift, members: pd.DataFrame, controls: pd.DataFrame) -> Row:
    """Return a lift's columns, with the first verdict that applies.

    Only a clear rise gets a cost per extra outcome, and only an unclear result gets the size that would settle it.
    """
    if lift.lift is None:
        return _columns(lift, "no_control")
    if min(_count_people(members), _count_people(controls)) < FEWEST_PEOPLE:
        return _columns(Lift(lift.lift, relative=lift.relative), "too_small")
    if campaign.off_plan:
        return _columns(lift, "off_plan")
    if not members["finished"].all():
        return _columns(lift, "too_early")
    if lift.low is None or lift.high is None:
        return _columns(lift, "no_spread")
    if lift.low <= 0 <= lift.high:
        margin = (lift.high - lift.low) / 2
        sought = abs(lift.lift) if abs(lift.lift) > 1e-9 * margin else margin / 2  # No trial can find a lift of 0.
        needed = size_to_detect(sought, len(members) + len(controls), margin)
        return _columns(lift, "unclear") | {"size_needed": needed, "lift_sought": sought}
    row, cost = _columns(lift, "raised" if lift.lift > 0 else "lowered"), float(members["cost"].mean(skipna=False))
    if lift.lift < 0 or np.isnan(cost):
        return row
    gains = {"cost_per_extra": lift.lift, "cost_per_extra_low": lift.high, "cost_per_extra_high": lift.low}
    return row | {name: cost / gain for name, gain in gains.items()}


def _count_people(units: pd.DataFrame) -> int:
    """Count the distinct people. Each row that names nobody counts as one."""
    return int(units["person"].nunique() + units["person"].isna().sum())


def _columns(lift: Lift, verdict: str | None) -> Row:
    return {
        "lift": lift.lift,
        "lift_low": lift.low,
        "lift_high": lift.high,
        "relative_lift": lift.relative,
        "p_value": lift.p_value,
        "cost_per_extra": None,
        "cost_per_extra_low": None,
        "cost_per_extra_high": None,
        "verdict": verdict,
        "size_needed": None,
        "lift_sought": None,
        **{f"adjusted_{name}": None for name in _ADJUSTED},
        "variance_removed": None,
    }


def _segment_labels(values: pd.Series) -> pd.Series:
    """Return each row's segment as text. Many numbers become ordered quartiles, and many labels' rarest become one."""
    many = values.nunique() > _MOST_SEGMENTS
    if not pd.api.types.is_numeric_dtype(values):
        if many:
            values = values.where(values.isin(values.value_counts().index[:_MOST_SEGMENTS]) | values.isna(), "(other)")
        return values.fillna(_EMPTY)
    tops = np.unique(values.quantile([0.25, 0.5, 0.75, 1], interpolation="lower") if many else values.dropna())
    part = pd.Series(np.searchsorted(tops, values), values.index).where(values.notna())
    spans = values.groupby(part).agg(["min", "max"]).map(lambda x: f"{round(x, 4) if many else x:.15g}")
    names = spans["min"].where(spans["min"] == spans["max"], spans["min"] + " to " + spans["max"])
    return part.map(names).fillna(_EMPTY).astype(pd.CategoricalDtype([*names.unique(), _EMPTY]))
