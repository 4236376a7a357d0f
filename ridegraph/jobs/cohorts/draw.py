"""Drawing one wave: candidates, then filters, then size, and only then the arms, so that nothing can bias them."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from ml.cohorts.activity import days_since_ride, expected_ride_rate, open_bookings
from ml.cohorts.design import held_out, lots, size_for_budget
from ridegraph.errors import InputError
from ridegraph.jobs.cohorts.sources import Drawing, candidates
from ridegraph.workspace.cohorts import CONTROL, TREATMENT, Wave

_HORIZON = 36.0


def draw(drawing: Drawing, number: int) -> tuple[Wave, pd.DataFrame]:
    """The wave, and its members' `passenger_id`, `arm` and `score`, best first."""
    definition, found = drawing.definition, candidates(drawing)
    chosen, left_out = _choose(drawing, found.scores, number)
    if chosen.empty:
        reasons = ", ".join(f"{reason.replace('_', ' ')}: {count:,}" for reason, count in left_out.items())
        why = f"Every candidate was left out ({reasons})" if reasons else "It has no candidates"
        raise InputError(f"Cohort {drawing.name!r} would be empty. {why}. Loosen its options, or check --at.")
    horizon = definition.horizon or found.horizon or _HORIZON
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
    )
    _warn_of_overlap(drawing, wave, chosen.index)
    arms = np.where(held_out(chosen.index, definition.holdout, definition.seed, number), CONTROL, TREATMENT)
    return wave, pd.DataFrame({"passenger_id": chosen.index, "arm": arms, "score": chosen.to_numpy()})


def _choose(drawing: Drawing, scores: pd.Series, number: int) -> tuple[pd.Series, dict[str, int]]:
    """The members' scores, and how many candidates were left out for each reason. Chance settles ties."""
    definition, left_out = drawing.definition, {}
    for reason, barred in _barred(drawing, scores.index).items():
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


def _barred(drawing: Drawing, ids: pd.Index) -> dict[str, pd.Index]:
    """By reason. A candidate is counted under the first that applies."""
    definition, saved = drawing.definition, drawing.saved
    barred = {
        "suppressed": saved.listed(drawing.name, "suppress"),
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
    return barred


def _size(drawing: Drawing, eligible: int) -> int | None:
    definition = drawing.definition
    if definition.top:
        return max(round(definition.top * eligible), 1)
    if definition.budget and definition.cost:
        # One more than there are, so that a budget which cannot all be spent is noticed.
        return size_for_budget(definition.budget, definition.cost, definition.holdout, eligible + 1)
    if definition.same_size_as is not None:
        return len(drawing.saved.members(drawing.saved.waves_of(definition.same_size_as)[-1]))
    return definition.size


def _warn_of_overlap(drawing: Drawing, wave: Wave, ids: pd.Index) -> None:
    others = drawing.saved.members(
        *(other for other in drawing.saved.waves if other.at < wave.end and wave.at < other.end)
    )
    shared = others[others["passenger_id"].isin(ids)]
    if len(shared):
        count, names = shared["passenger_id"].nunique(), ", ".join(map(repr, shared["cohort"].unique()))
        drawing.warnings.append(
            f"{count:,} members are also in {names} during these hours, and may get two coupons. A cohort created "
            "with --cap 1 leaves such passengers out."
        )
