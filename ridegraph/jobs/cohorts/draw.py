"""Drawing one wave of a cohort: find the candidates, filter them, cut them to size, and assign the arms.

The arms come last, so that no filter can bias them.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import numpy as np
import pandas as pd

from ml.cohorts.activity import days_since_ride, open_bookings, ride_chances
from ml.cohorts.design import held_out, lots, size_for_budget
from ridegraph.errors import InputError
from ridegraph.jobs.cohorts.overlap import Overlap
from ridegraph.jobs.cohorts.sources import Candidates, WaveContext, find_candidates, is_in
from ridegraph.workspace.record.coupons.cohorts import CONTROL, TREATMENT, Wave
from ridegraph.workspace.record.coupons.coupon_rule import FORGOTTEN, OPEN_WAVE, OPTED_OUT

DEFAULT_HORIZON = 36.0  # hours, where neither the definition nor the model gives any
_TIMELESS_SOURCES = ("like", "ids", "cypher")  # which may name passengers who appeared after the wave's time


class EmptyCohortError(InputError):
    """No passenger qualifies for the wave. The message says who was left out, and why."""


@dataclass(frozen=True)
class Survey:
    """What choosing a wave's members needs from the rides and the models. No filter, size or cohort changes it.

    Attributes:
        found: The candidates.
        booked: The passengers who have an open booking.
        idle_days: By passenger, the days since their last ride.
    """

    found: Candidates
    booked: pd.Index
    idle_days: pd.Series

    @classmethod
    def of(cls, context: WaveContext) -> Self:
        """Find the candidates, and read the rides. This is the slow part of drawing a wave."""
        found, requests = find_candidates(context), context.requests
        return cls(found, open_bookings(requests, context.at), days_since_ride(requests, context.at))

    def hours_and_overlap(self, context: WaveContext) -> tuple[float, Overlap]:
        """Return the wave's hours, and the running waves that it could disturb."""
        horizon = context.definition.horizon or self.found.horizon or DEFAULT_HORIZON
        return horizon, Overlap.of(context, context.at + pd.Timedelta(hours=horizon))


def draw_wave(context: WaveContext, number: int) -> tuple[Wave, pd.DataFrame]:
    """Draw the wave with this number, and add any warnings to the context's. Nothing is saved.

    Returns:
        The wave, and its members' `passenger_id`, `arm` and `score`, best first.

    Raises:
        EmptyCohortError: No passenger qualifies.
        InputError: The source of candidates cannot be used, or it picks them by their arm in a compared wave.
    """
    survey = Survey.of(context)
    definition, found, (horizon, overlap) = context.definition, survey.found, survey.hours_and_overlap(context)
    chosen, left_out = choose_members(context, survey, number, overlap)
    if chosen.empty:
        raise _empty_error(context, left_out)
    overlap.check_not_chosen_by_arm(context, chosen.index)
    meaning = found.meaning if found.horizon in (None, horizon) else None
    chances = chosen if meaning == "chance" else ride_chances(context.requests, chosen.index, context.at, horizon)
    is_control = held_out(chosen.index, definition.holdout, definition.seed, number, overlap.arms == CONTROL)
    wave = Wave(
        name=context.name,
        number=number,
        start=context.at.to_pydatetime(),
        horizon=horizon,
        definition=definition,
        run=found.run,
        left_out=left_out,
        expected_rate=None if chances is None else chances.mean(),
        created_at=datetime.now(UTC),
        allow_overlap=context.allow_overlap,
        expected_extra_rides=chosen[~is_control].sum() if meaning == "extra" else None,
    )
    arms = np.where(is_control, CONTROL, TREATMENT)
    members = pd.DataFrame({"passenger_id": chosen.index, "arm": arms, "score": chosen.to_numpy()})
    context.warnings.extend(overlap.warnings(context, members))
    return wave, members


def eligible_candidates(context: WaveContext) -> tuple[Candidates, float]:
    """Return the candidates who pass the filters, and the wave's hours. Members of open waves count, with a warning."""
    survey = Survey.of(context)
    found, (horizon, overlap) = survey.found, survey.hours_and_overlap(context)
    scores, barred = found.scores, _barred(context, survey, overlap)
    waiting = barred.pop(OPEN_WAVE)
    for ids in barred.values():
        scores = scores[~is_in(scores.index, ids)]
    if count := is_in(scores.index, waiting).sum():
        context.warnings.append(
            f"{count:,} of those eligible are in an open wave, and can be drawn once it has closed."
        )
    return replace(found, scores=scores), horizon


def _empty_error(context: WaveContext, left_out: dict[str, int]) -> EmptyCohortError:
    reasons = ", ".join(f"{reason.replace('_', ' ')}: {count:,}" for reason, count in left_out.items())
    why = f"Every candidate was left out ({reasons})" if reasons else "It has no candidates"
    remedy = "Loosen its options, or check --at."
    if OPEN_WAVE in left_out:
        remedy = (
            "A wave is open until the loaded data passes the end of its hours. Load newer rides, or let its members "
            "in with --allow-overlap."
        )
    return EmptyCohortError(f"Cohort {context.name!r} would be empty. {why}. {remedy}")


def choose_members(
    context: WaveContext, survey: Survey, number: int, overlap: Overlap
) -> tuple[pd.Series, dict[str, int]]:
    """Return the members' scores, and how many candidates were left out for each reason. Chance settles ties."""
    definition, scores, left_out = context.definition, survey.found.scores, {}
    for reason, barred in (_barred(context, survey, overlap) | survey.found.unfit).items():
        kept = scores[~is_in(scores.index, barred)]
        scores, left_out[reason] = kept, len(scores) - len(kept)
    size = _wanted_size(context, len(scores))
    if definition.threshold is not None:
        kept = scores[scores >= definition.threshold]
        scores, left_out["below_threshold"] = kept, len(scores) - len(kept)
    if size is not None and len(scores) < size:
        context.warnings.append(f"Only {len(scores):,} passengers qualify, fewer than the size or budget allows.")
    order = np.lexsort((lots(scores.index, definition.seed, f"choice {number}"), -scores.fillna(0).to_numpy()))
    chosen = scores.iloc[order[:size]]
    left_out["over_size"] = len(scores) - len(chosen)
    return chosen, {reason: count for reason, count in left_out.items() if count}


def _barred(context: WaveContext, survey: Survey, overlap: Overlap) -> dict[str, pd.Index]:
    """Return who is left out, by reason. A candidate is counted under the first reason that applies.

    The frequency cap counts control arms too. Otherwise the next cohort would send its coupons to just those who were
    held out.
    """
    definition, saved, ids = context.definition, context.saved, survey.found.scores.index
    refusals = context.rule.refusals(ids, [] if context.allow_overlap else overlap.others)
    barred = {reason: ids[refusals == reason] for reason in (OPTED_OUT, FORGOTTEN)}
    if definition.source in _TIMELESS_SOURCES and context.at < context.rule.now:
        barred["not_yet_seen"] = ids[~is_in(ids, context.seen_by_then)]
    barred |= {
        "suppressed": saved.listed(context.name, "suppress"),
        "excluded": pd.Index(saved.members(*_excluded_waves(context))["passenger_id"]),
        "open_booking": survey.booked,
    }
    if definition.lapsed or definition.active:
        idle = survey.idle_days.reindex(ids)
        if definition.lapsed:
            barred["not_lapsed"] = ids[~(idle >= definition.lapsed)]
        if definition.active:
            barred["not_active"] = ids[~(idle < definition.active)]
    if definition.cap:
        recent = [wave for wave in saved.waves if abs(wave.at - context.at) < pd.Timedelta(days=definition.cap_days)]
        times = saved.members(*recent)["passenger_id"].value_counts()
        barred["capped"] = times.index[times >= definition.cap]
    barred[OPEN_WAVE] = ids[(refusals == OPEN_WAVE) | (ids.isin(overlap.in_both_arms) & (not context.allow_overlap))]
    return barred


def _excluded_waves(context: WaveContext) -> list[Wave]:
    """Return the waves that `--exclude` names.

    A cohort may exclude itself, even before its first wave, so that nobody is in two of its waves.
    """
    names = context.definition.exclude
    own = [wave for wave in context.saved.waves if wave.name == context.name and wave.name in names]
    return own + [wave for name in names if name != context.name for wave in context.saved.waves_of(name)]


def _wanted_size(context: WaveContext, eligible: int) -> int | None:
    """Return how many members the definition asks for, or None if it sets no limit.

    A budget may ask for one more than are eligible, so that the caller notices when it cannot all be spent.
    """
    definition = context.definition
    if definition.top:
        return max(round(definition.top * eligible), 1)
    if definition.budget and definition.cost:
        return size_for_budget(definition.budget, definition.cost, definition.holdout, eligible + 1)
    if definition.same_size_as is not None:
        return len(context.saved.members(context.saved.waves_of(definition.same_size_as)[-1]))
    return definition.size
