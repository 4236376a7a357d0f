"""Reading saved cohorts. It needs no store."""

from collections.abc import Sequence

import pandas as pd

from ml.cohorts.design import detectable_lift
from ridegraph.errors import InputError
from ridegraph.results import Cohort
from ridegraph.workspace.cohorts import TREATMENT, SavedCohorts, Wave
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record import Record


def cohorts(folder: Folder) -> list[Cohort]:
    manifest = folder.manifest()
    saved = SavedCohorts.read(Record(folder, manifest))
    return [described(wave, saved.members(wave), manifest) for wave in saved.waves]


def cohort(folder: Folder, name: str, number: int | None) -> Cohort:
    manifest = folder.manifest()
    saved = SavedCohorts.read(Record(folder, manifest))
    waves = {wave.number: wave for wave in saved.waves_of(name)}
    if number is not None and number not in waves:
        raise InputError(f"Cohort {name!r} has no wave {number}. Its last is --wave {max(waves)}.")
    wave = waves[number or max(waves)]
    return described(wave, saved.members(wave), manifest)


def described(wave: Wave, members: pd.DataFrame, manifest: Manifest, warnings: Sequence[str] = ()) -> Cohort:
    treated = members["arm"] == TREATMENT
    treatment, control = int(treated.sum()), int((~treated).sum())
    coupon = pd.Series(wave.definition.coupon, members.index).where(treated)  # none to send to the control by mistake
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
    )
