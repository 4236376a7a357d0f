"""From a row for each participant of a campaign to the rows of its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ml.cohorts.design import size_to_detect
from ml.cohorts.lift import Lift, control_mean, measure_lift

Row = dict[str, Any]

_EMPTY = "(empty)"
_MOST_SEGMENTS = 20
_FEWEST = 10  # people in an arm; with fewer, one person's outcome can decide the verdict
_MISMATCH = 0.001  # the usual bar for a sample ratio mismatch: one false alarm in a thousand campaigns


@dataclass(frozen=True)
class CampaignData:
    """The frames share one index."""

    units: pd.DataFrame  # arm, wave, person, cost, and whether the wave has `finished`; person and cost may be missing
    control: str
    outcomes: pd.DataFrame  # a column of numbers for each outcome, missing where unknown
    segments: pd.DataFrame = field(default_factory=pd.DataFrame)  # a column of numbers or text for each breakdown
    off_plan: bool = False  # whether people were lost from an arm, so that the arms may not be alike
    in_two_arms: int = 0  # people who were left out for that

    def is_binary(self, outcome: str) -> bool:
        return bool(self.outcomes[outcome].dropna().isin([0, 1]).all())

    def describes_offer(self, by: str) -> bool:
        """Whether a breakdown is of what was sent, such as the coupon type: the control is a value of its own."""
        values, held = self.segments[by], self.units["arm"] == self.control
        return values[held].nunique(dropna=False) == 1 and not values[~held].isin(values[held].unique()).any()


def arm_rows(trial: CampaignData, outcome: str) -> list[Row]:
    """A row for each arm, the control first."""
    return _compare(trial, outcome, _measured(trial, outcome))


def segment_rows(trial: CampaignData, outcome: str, by: str) -> list[Row]:
    """The same within each value of a column. An offer has no control of its own, so it meets the whole one."""
    units, offer = _measured(trial, outcome), trial.describes_offer(by)
    held = units[units["arm"] == trial.control]
    divided = units.drop(held.index) if offer else units
    return [
        {"by": by, "value": value} | row
        for value, part in divided.groupby(_labels(trial.segments[by].loc[divided.index]), observed=True)
        for row in _compare(trial, outcome, pd.concat([held, part]) if offer else part)
    ]


def departs_from_plan(sizes: pd.Series, shares: Mapping[str, float]) -> bool:
    """Whether arm sizes are further from the planned shares than chance explains."""
    planned = pd.Series(shares)
    observed = sizes.reindex(planned.index, fill_value=0)
    return bool(stats.chisquare(observed, planned / planned.sum() * observed.sum()).pvalue < _MISMATCH)


def _measured(trial: CampaignData, outcome: str) -> pd.DataFrame:
    return trial.units.assign(value=trial.outcomes[outcome]).dropna(subset="value")


def _compare(trial: CampaignData, outcome: str, units: pd.DataFrame) -> list[Row]:
    is_held = units["arm"] == trial.control
    held, treated, rows = units[is_held], units[~is_held], []
    if len(held):
        row = {"outcome": outcome, "arm": trial.control, "size": len(held), "rate": control_mean(treated, held)}
        rows.append(row | _columns(Lift(0.0, 0.0, 0.0), verdict=None))
    for arm, members in treated.groupby("arm"):
        row = {"outcome": outcome, "arm": arm, "size": len(members), "rate": float(members["value"].mean())}
        rows.append(row | _effect(trial, outcome, members, held))
    return rows


def _effect(trial: CampaignData, outcome: str, members: pd.DataFrame, held: pd.DataFrame) -> Row:
    """Measure an arm against the control. Only a rise that was found has a price, and only an unclear result a size."""
    members, held = members[members["wave"].isin(held["wave"])], held[held["wave"].isin(members["wave"])]
    lift = measure_lift(members, held, binary=trial.is_binary(outcome))
    if lift.lift is None:
        return _columns(lift, "no_control")
    if min(_people(members), _people(held)) < _FEWEST:
        return _columns(Lift(lift.lift, relative=lift.relative), "too_small")
    if trial.off_plan:
        return _columns(lift, "off_plan")
    if not members["finished"].all():
        return _columns(lift, "too_early")
    if lift.low is None or lift.high is None:
        return _columns(lift, "no_spread")
    if lift.low <= 0 <= lift.high:
        margin = (lift.high - lift.low) / 2
        sought = abs(lift.lift) if abs(lift.lift) > 1e-9 * margin else margin / 2  # No trial can find a lift of 0.
        needed = size_to_detect(sought, len(members) + len(held), margin)
        return _columns(lift, "unclear") | {"size_needed": needed, "lift_sought": sought}
    row, cost = _columns(lift, "raised" if lift.lift > 0 else "lowered"), float(members["cost"].mean(skipna=False))
    if lift.lift < 0 or np.isnan(cost):
        return row
    gains = {"cost_per_extra": lift.lift, "cost_per_extra_low": lift.high, "cost_per_extra_high": lift.low}
    return row | {name: cost / gain for name, gain in gains.items()}


def _people(units: pd.DataFrame) -> int:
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
    }


def _labels(values: pd.Series) -> pd.Series:
    """Text in its natural order. Many numbers become quartiles, and the rarest of many labels become one."""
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
