"""`cohort plan`: size a trial for this fleet before any coupon is sent. It saves nothing."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ml.cohorts.activity import ride_chances
from ml.cohorts.plan import HOLDOUTS, Audience, TrialShape
from ridegraph.errors import InputError
from ridegraph.jobs.cohorts.draw import eligible_candidates
from ridegraph.jobs.cohorts.saving import start_time
from ridegraph.jobs.cohorts.sources import WaveContext
from ridegraph.results import Progress, TrialPlan
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohort_definition import CohortDefinition
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts
from ridegraph.workspace.record.record import Record

_MANY_WAVES = 26


def plan(
    folder: Folder, progress: Progress, lift: float | None, options: Mapping[str, Any], at: str | datetime | None
) -> TrialPlan:
    """Return the trial that would detect `lift`, or else the most sensitive one that the budget pays for.

    Args:
        lift: The rise in the share who ride that the trial must detect.
        options: Those of `Workspace.create_cohort` that choose the audience, and its budget, cost, holdout and horizon.
        at: When the first wave would begin. None means the moment that the data has reached.

    Raises:
        InputError: The options are wrong, there is too little history to go by, or no trial could show the lift.
    """
    _check(lift, options)
    definition = CohortDefinition.from_options("", {**options, "top": None if options["budget"] is not None else 1})
    record = Record(folder, folder.manifest())
    context = WaveContext(folder, record, SavedCohorts.read(record), "", definition, start_time(record, at), progress)
    audience, horizon = _audience(context)
    asked, budget, cost = options["holdout"], definition.budget, definition.cost

    shapes = []
    if budget and cost:
        shapes = [audience.shape_for_budget(budget, cost, share) for share in sorted({*HOLDOUTS, asked or HOLDOUTS[0]})]
    holdout = asked or (audience.best_for_budget(shapes).holdout if shapes else 0.5)  # an even split needs the fewest
    if lift is None:
        shape = next(shape for shape in shapes if shape.holdout == holdout)
        lift = audience.detectable(shape)
    else:
        shape = _shape_for(audience, lift, holdout)
    adjusted = (audience.shape_for_lift(lift, holdout, adjusted=True) if lift else None) or shape
    if shape.waves > _MANY_WAVES:
        context.warnings.append(
            f"Habits change over {shape.waves:,} waves, so this fleet can hardly measure so small a lift. Try a "
            "stronger offer."
        )
    return TrialPlan(
        lift=lift,
        people=shape.size * shape.waves,
        holdout=holdout,
        waves=shape.waves,
        size=shape.size,
        coupons=shape.coupons,
        cost=shape.coupons * cost if cost else None,
        people_adjusted=min(adjusted.size * adjusted.waves, shape.size * shape.waves),
        eligible=len(audience),
        expected_rate=float(audience.rates[shape.size - 1]),
        horizon=horizon,
        within_budget=shape.coupons * cost <= budget * (1 + 1e-12) if budget and cost else None,
        holdouts=[_holdout_row(audience, shape) for shape in shapes],
        simulated=record.manifest.simulated,
        warnings=context.warnings,
    )


def _check(lift: float | None, options: Mapping[str, Any]) -> None:
    if lift is None and options["budget"] is None:
        raise InputError("Say what to plan for: a --lift such as 0.05, a --budget with a --cost, or both.")
    if lift is not None and not 0 < lift < 1:
        raise InputError(f"--lift {lift:g} is not a rise in the share who ride. Write 5 points as 0.05.")
    if options["holdout"] == 0:
        raise InputError("With --holdout 0 there is no control arm, so no lift can be detected. Give a share above 0.")
    if 0 < (options["budget"] or 0) < (options["cost"] or 0):
        raise InputError(f"--budget {options['budget']:g} buys no coupon at --cost {options['cost']:g}. Raise it.")


def _audience(context: WaveContext) -> tuple[Audience, float]:
    """Return those who could be in a wave, and the hours in which their rides would count."""
    found, horizon = eligible_candidates(context)
    scores = found.scores.sort_values(ascending=False)
    if len(scores) < 2:
        raise InputError(f"A trial needs two arms, and {len(scores)} passengers qualify. Loosen the options.")
    by_habit = ride_chances(context.requests, scores.index, context.at, horizon)
    if by_habit is None:
        raise InputError(
            f"There are under {horizon:g} hours of earlier rides, so the share who ride with no coupon is unknown. "
            "Load more rides, or give a shorter --horizon."
        )
    ranked = scores if found.horizon == horizon else by_habit
    return Audience.of(by_habit.to_numpy(), ranked.to_numpy() if found.run else None), horizon


def _shape_for(audience: Audience, lift: float, holdout: float) -> TrialShape:
    if shape := audience.shape_for_lift(lift, holdout):
        return shape
    raise InputError(
        f"No trial can show a lift of {lift:g} where {audience.rates[-1]:.1%} ride with no coupon. Correct --lift."
    )


def _holdout_row(audience: Audience, shape: TrialShape) -> dict[str, Any]:
    return {
        "holdout": shape.holdout,
        "coupons": shape.coupons,
        "control": shape.control,
        "waves": shape.waves,
        "detectable_lift": audience.detectable(shape),
        "detectable_lift_adjusted": audience.detectable(shape, adjusted=True),
    }
