"""A campaign on saved cohorts: arms from the record, and outcomes from the rides loaded since or from a file."""

import pandas as pd

from ml.cohorts.activity import days_since_ride, outcomes_between
from ml.cohorts.report import Trial
from ml.history.asof import profile_at
from ridegraph.errors import InputError
from ridegraph.ingest.files import Sheet
from ridegraph.ingest.tables import FACTOR
from ridegraph.jobs.campaign.outcome_file import filled, plan_warnings, read_outcomes
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.lists import column, passenger_column
from ridegraph.workspace.cohorts import CONTROL, SavedCohorts, Wave
from ridegraph.workspace.intent_data import IntentSources
from ridegraph.workspace.record import Record
from ridegraph.workspace.traffic import passenger_requests

_OUTCOMES = ("rode", "rides", "spend", "requested")


def saved_trial(record: Record, sheet: Sheet | None, request: ReportRequest, warnings: list[str]) -> Trial:
    saved, requests = SavedCohorts.read(record), passenger_requests(record)
    waves = [wave for name in request.cohorts for wave in saved.waves_of(name)]
    if sheet is None:
        names = _outcome_names(request, requests)
        waves = [wave.model_copy(update={"horizon": request.horizon or wave.horizon}) for wave in waves]
        begun = _begun(waves, requests["at"].max(), warnings)
        members = _members(saved, begun, requests)
        outcomes = pd.concat(
            outcomes_between(requests, ids, begun[stratum].at, begun[stratum].end)
            for stratum, ids in members.groupby("stratum")["passenger_id"]
        )[names]
    else:
        listed = _listed(sheet, request, waves, warnings)
        members = _members(saved, [wave for wave in waves if wave.number in set(listed["wave"])], requests)
        outcomes = _matched(sheet, listed, members, read_outcomes(sheet, request.outcomes, warnings), warnings)
    units = members[["arm", "cost"]].assign(wave=members["stratum"], person=members["passenger_id"])
    varying = [name for name in ("cohort", "coupon") if members[name].nunique() > 1]
    return Trial(units, CONTROL, outcomes, _segments(record, members, [*varying, *request.by]))


def _members(saved: SavedCohorts, waves: list[Wave], requests: pd.DataFrame) -> pd.DataFrame:
    """`stratum` is the position in `waves`. The control carries its wave's coupon, being what that is compared with."""
    parts = []
    for stratum, wave in enumerate(waves):
        members, at = saved.members(wave), wave.at.tz_convert(requests["at"].dt.tz)
        idle = days_since_ride(requests, at).reindex(members["passenger_id"]).to_numpy() // 1
        coupon = {"coupon": wave.definition.coupon, "cost": wave.definition.cost}
        parts.append(members.assign(stratum=stratum, at=at, days_since_ride=idle, **coupon))
    return pd.concat(parts, ignore_index=True).astype({"cost": "float64"})


def _outcome_names(request: ReportRequest, requests: pd.DataFrame) -> list[str]:
    possible = [name for name in _OUTCOMES if name != "spend" or requests["fare"].count()]
    for name in request.outcomes:
        if name not in possible:
            raise InputError(
                f"The stored rides give no outcome {name!r}. Choose --outcome from {', '.join(possible)}, or name a "
                "FILE that holds it."
            )
    return list(request.outcomes) or [name for name in possible if name != "requested"]


def _begun(waves: list[Wave], latest: pd.Timestamp, warnings: list[str]) -> list[Wave]:
    begun = [wave for wave in waves if wave.at <= latest]
    if not begun:
        raise InputError(
            f"No ride has been loaded since {waves[0]} began, at {waves[0].local_time}. Load the later rides with "
            "`ridegraph load FILE`, or name a FILE of outcomes."
        )
    for wave in waves:
        covered = (latest - wave.at) / pd.Timedelta(hours=1)
        if wave not in begun:
            warnings.append(f"No ride has been loaded since {wave} began, so it was left out.")
        elif covered < wave.horizon:
            warnings.append(
                f"The rides loaded cover only {covered:.1f} of the {wave.horizon:g} hours of {wave}, so its "
                "figures will change. Stopping as soon as a lift looks real makes false ones likely."
            )
    return begun


def _listed(sheet: Sheet, request: ReportRequest, waves: list[Wave], warnings: list[str]) -> pd.DataFrame:
    """The `passenger_id` and `wave` of each of the file's rows."""
    ids = passenger_column(sheet)
    if ids is None:
        raise InputError(f"{sheet.path} has no passenger_id column to match it to the cohort by. Add or rename one.")
    listed = pd.DataFrame({"passenger_id": filled(sheet, ids), "wave": waves[-1].number})
    if request.wave:
        cells = filled(sheet, column(sheet, request.wave, "--wave"))
        listed["wave"] = cells.map({str(wave.number): wave.number for wave in waves})
        if (unknown := listed["wave"].isna()).any():
            raise InputError(
                f"{sheet.path}, row {unknown.idxmax()}, column {cells.name!r}: cohort {waves[0].name!r} has no wave "
                f"{cells[unknown].iloc[0]!r}. `ridegraph cohort list` gives its waves' numbers."
            )
    elif len(waves) > 1:
        warnings.append(f"{sheet.path} was taken to be about {waves[-1]}. For others, name its column with --wave.")
    return listed


def _matched(
    sheet: Sheet, listed: pd.DataFrame, members: pd.DataFrame, outcomes: pd.DataFrame, warnings: list[str]
) -> pd.DataFrame:
    """Each member's outcomes. One whom the file does not name did nothing, and stays in the arm they were drawn for."""
    member = pd.MultiIndex.from_frame(members[list(listed)]).get_indexer(pd.MultiIndex.from_frame(listed))
    inside = member >= 0
    if not inside.any():
        raise InputError(f"No passenger of {sheet.path} is in the cohort. Check --cohort, and the file's ids.")
    if not inside.all():
        warnings.append(f"{sheet.path}: {(~inside).sum():,} rows are of passengers outside the cohort, and are unused.")
    rows = outcomes[inside].groupby(member[inside])
    totals = rows.sum(min_count=1)
    for name, values in outcomes.items():
        if values.dropna().isin([0, 1]).all():  # a second click does not make a second passenger who clicked
            totals[name] = totals[name].clip(upper=1)
    if absent := members["arm"].drop(totals.index).value_counts().to_dict():
        counts = " and ".join(f"{count:,} of the {arm} arm" for arm, count in absent.items())
        warnings.append(f"{sheet.path} does not name {counts}. Their outcomes count as 0.")
    if (outcomes.iloc[:, 0] == 0).any():  # so it lists participants, and not only those who responded
        warnings += plan_warnings(
            members.loc[totals.index, "arm"], members["arm"].value_counts(normalize=True).to_dict()
        )
    return totals.reindex(members.index, fill_value=0.0)


def _segments(record: Record, members: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Only what was known when each wave was drawn: anything later could be the coupon's own doing."""
    known = members[["cohort", "coupon", "wave", "score", "days_since_ride"]]
    if set(names) - set(known):
        profiles = profile_at(IntentSources(record).profiles(), members, "passenger_id")
        profiles = profiles.rename(columns=lambda name: name.removeprefix(FACTOR))
        known = known.join(profiles.drop(columns=list(known), errors="ignore"))
    for name in names:
        if name not in known or known[name].isna().all():
            usable = known.dropna(axis="columns", how="all")
            raise InputError(
                f"No {name!r} was known of the members when they were chosen. Choose --by from {', '.join(usable)}, "
                "or load passenger profiles with an earlier --as-of."
            )
    return known[list(dict.fromkeys(names))]
