"""Drawing one wave: candidates, then filters, then size, and only then the arms, so that nothing can bias them."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from ml.cohorts.activity import days_since_ride, expected_ride_rate, open_bookings
from ml.cohorts.design import held_out, lots, size_for_budget
from ridegraph.errors import InputError
from ridegraph.jobs.cohorts.overlap import Overlap
from ridegraph.jobs.cohorts.sources import WaveContext, candidates
from ridegraph.workspace.record.cohorts import CONTROL, TREATMENT, Wave
from ridegraph.workspace.record.coupon_rule import FORGOTTEN, OPEN_WAVE, OPTED_OUT

_HORIZON = 36.0
_TIMELESS_SOURCES = ("like", "ids", "cypher")  # which may name passengers who appeared after the wave's time


class EmptyCohortError(InputError):
    """No passenger qualifies for the wave. The message says who was left out, and why."""


def draw(drawing: WaveContext, number: int) -> tuple[Wave, pd.DataFrame]:
    """The wave, and its members' `passenger_id`, `arm` and `score`, best first."""
    definition, found = drawing.definition, candidates(drawing)
    horizon = definition.horizon or found.horizon or _HORIZON
    overlap = Overlap.of(drawing, drawing.at + pd.Timedelta(hours=horizon))
    chosen, left_out = _choose(drawing, found.scores, number, overlap)
    if chosen.empty:
        raise _empty(drawing, left_out)
    overlap.check_not_chosen_by_arm(drawing, chosen.index)
    if horizon == found.horizon:
        expected = chosen.mean()
    else:
        expected = expected_ride_rate(drawing.requests, chosen.index, drawing.at, horizon)
    wave = Wave(
        name=drawing.name,
        number=number,
        start=drawing.at.to_pydatetime(),
        horizon=horizon,
        definition=definition,
        run=found.run,
        left_out=left_out,
        expected_rate=expected,
        created_at=datetime.now(UTC),
        allow_overlap=drawing.allow_overlap,
    )
    held = held_out(chosen.index, definition.holdout, definition.seed, number, overlap.arms == CONTROL)
    members = pd.DataFrame(
        {"passenger_id": chosen.index, "arm": np.where(held, CONTROL, TREATMENT), "score": chosen.to_numpy()}
    )
    drawing.warnings.extend(overlap.warnings(drawing, members))
    return wave, members


def _empty(drawing: WaveContext, left_out: dict[str, int]) -> EmptyCohortError:
    reasons = ", ".join(f"{reason.replace('_', ' ')}: {count:,}" for reason, count in left_out.items())
    why = f"Every candidate was left out ({reasons})" if reasons else "It has no candidates"
    remedy = "Loosen its options, or check --at."
    if OPEN_WAVE in left_out:
        remedy = (
            "A wave is open until the loaded data passes the end of its hours. Load newer rides, or let its members "
            "in with --allow-overlap."
        )
    return EmptyCohortError(f"Cohort {drawing.name!r} would be empty. {why}. {remedy}")


def _choose(drawing: WaveContext, scores: pd.Series, number: int, overlap: Overlap) -> tuple[pd.Series, dict[str, int]]:
    """The members' scores, and how many candidates were left out for each reason. Chance settles ties."""
    definition, left_out = drawing.definition, {}
    for reason, barred in _barred(drawing, scores.index, overlap).items():
        kept = scores[~scores.index.isin(barred)]
        scores, left_out[reason] = kept, len(scores) - len(kept)
    size = _size(drawing, len(scores))
    if definition.threshold is not None:
        kept = scores[scores >= definition.threshold]
        scores, left_out["below_threshold"] = kept, len(scores) - len(kept)
    if size is not None and len(scores) < size:
        drawing.warnings.append(f"Only {len(scores):,} passengers qualify, fewer than the size or budget allows.")
    order = np.lexsort((lots(scores.index, definition.seed, f"choice {number}"), -scores.fillna(0).to_numpy()))
    chosen = scores.iloc[order[:size]]
    left_out["over_size"] = len(scores) - len(chosen)
    return chosen, {reason: count for reason, count in left_out.items() if count}


def _barred(drawing: WaveContext, ids: pd.Index, overlap: Overlap) -> dict[str, pd.Index]:
    """Return who is left out, by reason. A candidate is counted under the first that applies."""
    definition, saved = drawing.definition, drawing.saved
    refusals = drawing.rule.refusals(ids, [] if drawing.allow_overlap else overlap.others)
    barred = {reason: ids[refusals == reason] for reason in (OPTED_OUT, FORGOTTEN)}
    if definition.source in _TIMELESS_SOURCES and drawing.at < drawing.rule.now:
        barred["not_yet_seen"] = ids[~ids.isin(drawing.seen_by_then)]
    barred |= {
        "suppressed": saved.listed(drawing.name, "suppress"),
        "excluded": pd.Index(saved.members(*_excluded_waves(drawing))["passenger_id"]),
        "open_booking": open_bookings(drawing.requests, drawing.at),
    }
    if definition.lapsed or definition.active:
        idle = days_since_ride(drawing.requests, drawing.at).reindex(ids)
        if definition.lapsed:
            barred["not_lapsed"] = ids[~(idle >= definition.lapsed)]
        if definition.active:
            barred["not_active"] = ids[~(idle < definition.active)]
    if definition.cap:
        # Control arms count too. Otherwise the next cohort would send its coupons to just those who were held out.
        recent = [wave for wave in saved.waves if abs(wave.at - drawing.at) < pd.Timedelta(days=definition.cap_days)]
        times = saved.members(*recent)["passenger_id"].value_counts()
        barred["capped"] = times.index[times >= definition.cap]
    barred[OPEN_WAVE] = ids[(refusals == OPEN_WAVE) | (ids.isin(overlap.in_both_arms) & (not drawing.allow_overlap))]
    return barred


def _excluded_waves(drawing: WaveContext) -> list[Wave]:
    """A cohort may exclude itself, even before its first wave, so that nobody is in two of its waves."""
    names = drawing.definition.exclude
    own = [wave for wave in drawing.saved.waves if wave.name == drawing.name and wave.name in names]
    return own + [wave for name in names if name != drawing.name for wave in drawing.saved.waves_of(name)]


def _size(drawing: WaveContext, eligible: int) -> int | None:
    definition = drawing.definition
    if definition.top:
        return max(round(definition.top * eligible), 1)
    if definition.budget and definition.cost:
        # One more than there are, so that a budget which cannot all be spent is noticed.
        return size_for_budget(definition.budget, definition.cost, definition.holdout, eligible + 1)
    if definition.same_size_as is not None:
        return len(drawing.saved.members(drawing.saved.waves_of(definition.same_size_as)[-1]))
    return definition.size
