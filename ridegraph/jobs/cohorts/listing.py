"""Reading saved cohorts from the record. It needs no graph store."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ml.cohorts.design import detectable_lift
from ml.cohorts.plan import larger_holdout
from ridegraph.results import Cohort
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.coupons.cohorts import TREATMENT, SavedCohorts, Wave
from ridegraph.workspace.record.coupons.coupon_rule import CouponRule
from ridegraph.workspace.record.record import Record


def cohorts(folder: Folder) -> list[Cohort]:
    """Return every wave of every saved cohort, oldest first."""
    manifest, saved, rule = _read(folder)
    return [describe_wave(wave, saved.members(wave), rule, manifest) for wave in saved.waves]


def cohort(folder: Folder, name: str, number: int | None) -> Cohort:
    """Return a saved cohort's wave with this number, or its latest if `number` is None.

    Raises:
        InputError: There is no such cohort or wave.
    """
    manifest, saved, rule = _read(folder)
    wave = saved.wave(name, number)
    return describe_wave(wave, saved.members(wave), rule, manifest)


def recipients(folder: Folder, name: str, number: int | None) -> pd.DataFrame:
    """Return the list for the mailing tool: the `passenger_id` and `coupon` of those who may be sent it today."""
    _, saved, rule = _read(folder)
    wave = saved.wave(name, number)
    return rule.recipients(wave).to_frame().assign(coupon=wave.definition.coupon).reset_index(drop=True)


def _read(folder: Folder) -> tuple[Manifest, SavedCohorts, CouponRule]:
    record = Record(folder, folder.manifest())
    saved = SavedCohorts.read(record)
    return record.manifest, saved, CouponRule(record, saved)


def describe_wave(
    wave: Wave, members: pd.DataFrame, rule: CouponRule, manifest: Manifest, warnings: Sequence[str] = ()
) -> Cohort:
    """Return a wave and its members as the public `Cohort`, with the smallest lift that it can detect.

    Its controls have no coupon. Nor have those who opted out after it was drawn, although they stay in their arm.
    """
    treated = members["arm"] == TREATMENT
    treatment, control = int(treated.sum()), int((~treated).sum())
    is_allowed = rule.refusals(pd.Index(members["passenger_id"])) == ""
    coupon = pd.Series(wave.definition.coupon, members.index).where(treated & is_allowed)
    return Cohort(
        name=wave.name,
        wave=wave.number,
        at=wave.local_time,
        horizon=wave.horizon,
        size=len(members),
        treatment=treatment,
        control=control,
        expected_rate=wave.expected_rate,
        detectable_lift=None if wave.expected_rate is None else detectable_lift(wave.expected_rate, treatment, control),
        left_out=wave.left_out,
        definition=wave.definition.model_dump(),
        run=wave.run,
        simulated=manifest.simulated,
        warnings=list(warnings),
        members=members.assign(coupon=coupon)[["passenger_id", "arm", "coupon", "score"]],
        expected_extra_rides=wave.expected_extra_rides,
        larger_holdout=_larger_holdout(wave, treatment, control),
    )


def _larger_holdout(wave: Wave, treatment: int, control: int) -> dict[str, Any] | None:
    """Return what a budget's coupons could detect with more controls, if that is clearly better."""
    if not wave.definition.budget or wave.expected_rate is None or not treatment:
        return None
    if not (shape := larger_holdout(wave.expected_rate, treatment, control, wave.left_out.get("over_size", 0))):
        return None
    lift = detectable_lift(wave.expected_rate, shape.coupons, shape.control)
    return {"holdout": shape.holdout, "control": shape.control, "detectable_lift": lift}
