"""Reading the finished waves of saved cohorts as one trial."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from ml.cohorts.activity import outcomes_between
from ml.history.strays import last_usual
from ml.uplift.trial import Trial
from ridegraph.errors import InputError
from ridegraph.ingest.schema.rules import plain_name
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.uplift.attributes import PassengerAttributes, main_directions, runs_before
from ridegraph.jobs.uplift.request import FoundTrial, UpliftRequest
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohorts import TREATMENT, SavedCohorts, Wave
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests

_SELECTING = ("intent", "days_since_ride")  # what cohorts are usually chosen by


def cohort_trial(folder: Folder, record: Record, request: UpliftRequest, progress: Progress) -> FoundTrial:
    """Return each member of each finished wave, with what was known when it was drawn and what they then did.

    Raises:
        InputError: No wave with both arms has finished, or the options name something that is not there.
    """
    saved, warnings = SavedCohorts.read(record), list[str]()
    waves = _finished(saved, request.cohorts, last_usual(passenger_requests(record)["at"]), warnings)
    waves = _of_one_offer(saved, waves, warnings, is_named=bool(request.cohorts))
    inputs = runs_before(folder, record.manifest, min(wave.at for wave in waves))
    for kind, what in {"intent": "intent scores", "rating": "embeddings"}.items():
        if getattr(record.manifest, f"{kind}_run") and not inputs[kind]:
            warnings.append(f"Every {kind} run has seen rides from after the first wave began, so no {what} were used.")
    horizon, directions = waves[0].horizon, main_directions(folder, record.manifest, inputs["rating"])
    source, outcome = (
        PassengerAttributes(folder, record, progress, horizon, inputs, directions),
        request.outcome or "rode",
    )

    # Compared audiences share passengers and arms, so those of one moment and holdout are one draw.
    draws: dict[tuple[pd.Timestamp, float], list[Wave]] = {}
    for wave in waves:
        draws.setdefault((wave.at, wave.definition.holdout), []).append(wave)
    units, known = [], []
    for number, ((at, _), together) in enumerate(draws.items()):
        progress("Reading the waves", number, len(draws))
        members = saved.members(*together).drop_duplicates("passenger_id")
        did = outcomes_between(source.requests, members["passenger_id"], at, together[0].end)[outcome]
        units.append(members.assign(draw=number, did=did))
        known.append(source.at(pd.Index(members["passenger_id"]), at))
    rows, attributes = pd.concat(units), pd.concat(known, ignore_index=True)
    trial = Trial(
        attributes.drop(columns=_ignored(attributes, request.ignore)),
        (rows["arm"] == TREATMENT).to_numpy(),
        rows["did"].to_numpy(),
        rows["draw"].to_numpy(),
        pd.factorize(rows["passenger_id"])[0],
        attributes["intent"].fillna(0).to_numpy() if inputs["intent"] else None,
    )
    spans = attributes.filter(_SELECTING).quantile([0.01, 0.99]).round(2).dropna(axis="columns")
    facts = {
        "source": "cohorts",
        "horizon": horizon,
        "coupons": sorted({wave.definition.coupon for wave in waves}),
        "inputs": inputs,
        "directions": directions,
        "tried": {name: [low - 0.01, high + 0.01] for name, (low, high) in spans.items()},
    }
    return FoundTrial(trial, outcome, facts, warnings=warnings)


def _finished(saved: SavedCohorts, names: Sequence[str], latest: pd.Timestamp, warnings: list[str]) -> list[Wave]:
    """Return the waves that have both arms, and whose hours the stored rides cover."""
    waves = [wave for name in names for wave in saved.waves_of(name)] if names else saved.waves
    trials = [wave for wave in waves if saved.members(wave)["arm"].nunique() == 2]
    if not trials:
        raise InputError(
            "No cohort has a control arm to learn from. Size a trial with `ridegraph cohort plan`, or name a FILE that "
            "holds one. Until then, choose passengers by intent."
        )
    finished = [wave for wave in trials if wave.end <= latest]
    if not finished:
        raise InputError(f"The rides loaded do not cover all the hours of {trials[0]}. Load the later rides first.")
    warnings += [
        f"The rides loaded do not cover all of {wave}, so it was left out." for wave in trials if wave.end > latest
    ]
    return finished


def _of_one_offer(saved: SavedCohorts, waves: list[Wave], warnings: list[str], *, is_named: bool) -> list[Wave]:
    """Return the waves of the coupon and hours that were tried on the most people. Named cohorts may mix coupons."""
    if is_named:
        if len({wave.horizon for wave in waves}) > 1:
            raise InputError("Those cohorts count rides over different hours. Give --cohort only those of one horizon.")
        return waves
    sizes = Counter[tuple[str, float]]()
    for wave in waves:
        sizes[wave.definition.coupon, wave.horizon] += len(saved.members(wave))
    coupon, horizon = sizes.most_common(1)[0][0]
    chosen = [wave for wave in waves if (wave.definition.coupon, wave.horizon) == (coupon, horizon)]
    if others := dict.fromkeys(repr(wave.name) for wave in waves if wave not in chosen):
        warnings.append(
            f"It learned about coupon {coupon!r} over {horizon:g} hours, and left out {', '.join(others)}, whose "
            "coupon or hours differ. Choose the cohorts with --cohort."
        )
    return chosen


def _ignored(attributes: pd.DataFrame, names: Sequence[str]) -> list[str]:
    columns = {plain_name(column.removeprefix(FACTOR)): column for column in attributes}
    if unknown := [name for name in names if plain_name(name) not in columns]:
        raise InputError(f"Passengers have no attribute {unknown[0]!r}. Give --ignore one of {', '.join(columns)}.")
    return [columns[plain_name(name)] for name in names]
