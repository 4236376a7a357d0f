"""Reading a campaign from saved cohorts: arms from the record, and outcomes from later rides or from a file.

A function that takes `warnings` appends its own to that list.
"""

import pandas as pd

from ml.cohorts.activity import days_since_ride, habits_before, outcomes_between
from ml.cohorts.adjustment import covariates
from ml.cohorts.report import CampaignData
from ml.history.asof import profile_at
from ml.history.strays import last_usual
from ridegraph.errors import InputError
from ridegraph.ingest.schema.sheet import Sheet, among
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.campaign.outcome_file import plan_warnings, read_outcomes, require_filled, wave_column
from ridegraph.jobs.campaign.repeats import outcomes_by_person
from ridegraph.jobs.campaign.request import ReportRequest
from ridegraph.jobs.data.lists import find_column, passenger_column
from ridegraph.workspace.record.coupons.cohorts import CONTROL, TREATMENT, SavedCohorts, Wave
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import passenger_requests

_OUTCOMES = ("rode", "rides", "spend", "requested")


def cohort_campaign(record: Record, sheet: Sheet | None, request: ReportRequest, warnings: list[str]) -> CampaignData:
    """Return the campaign of the request's cohorts, with one unit for each member of each wave that can be measured.

    The outcomes come from `sheet` or, if that is None, from the rides that were requested in each wave's hours.

    Raises:
        InputError: A cohort, outcome or breakdown is unknown, no wave can be measured yet, or the file cannot be
            matched to a wave's members.
    """
    saved, requests = SavedCohorts.read(record), passenger_requests(record)
    waves = [wave for name in request.cohorts for wave in saved.waves_of(name)]
    off_plan: list[str] = []
    if sheet is None:
        names = _outcome_names(request, requests)
        if request.wave:
            number = None if request.wave == "latest" else int(request.wave)
            waves = [saved.wave(name, number) for name in request.cohorts]
        waves = [wave.model_copy(update={"horizon": request.horizon or wave.horizon}) for wave in waves]
        latest = last_usual(requests["at"])  # Map queries may run ahead of the rides, and only rides are outcomes.
        waves = _measurable(waves, latest, warnings, only_finished=request.finished)
        members = _members(saved, waves, requests)
        finished = members["stratum"].map({stratum: wave.end <= latest for stratum, wave in enumerate(waves)})
        outcomes = pd.concat(
            outcomes_between(requests, ids, waves[stratum].at, waves[stratum].end)
            for stratum, ids in members.groupby("stratum")["passenger_id"]
        )[names]
    else:
        listed = _ids_and_waves(sheet, request, saved, waves)
        waves = [wave for wave in waves if wave.number in listed["wave"].unique()]
        members, finished = _members(saved, waves, requests), True
        given = read_outcomes(sheet, request.outcomes, warnings)
        outcomes, off_plan = _match_to_members(sheet, listed, members, given, warnings)
    warnings += off_plan + _crossed_warnings(saved, waves)
    units = members[["arm", "cost"]].assign(wave=members["stratum"], person=members["passenger_id"], finished=finished)
    varying = [name for name in ("cohort", "coupon") if members[name].nunique() > 1]
    segments = _segments(record, members, [*varying, *request.by])
    before = pd.concat(
        covariates(habits_before(requests, pd.Index(ids), waves[stratum].at, waves[stratum].horizon)).set_axis(
            ids.index
        )
        for stratum, ids in members.groupby("stratum")["passenger_id"]
    )
    return CampaignData(units, CONTROL, outcomes, segments, bool(off_plan), before=before)


def _members(saved: SavedCohorts, waves: list[Wave], requests: pd.DataFrame) -> pd.DataFrame:
    """Return the waves' members, with what was known when they were drawn. `stratum` is the position in `waves`.

    A control has its wave's coupon and cost too, since it is what that coupon is compared with.
    """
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


def _measurable(waves: list[Wave], latest: pd.Timestamp, warnings: list[str], *, only_finished: bool) -> list[Wave]:
    """Return the waves that had begun by the latest request, or only those that had finished."""
    begun = [wave for wave in waves if wave.at <= latest]
    if not begun:
        raise InputError(
            f"No ride has been loaded since {waves[0]} began, at {waves[0].local_time}. Load the later rides with "
            "`ridegraph load FILE`, or name a FILE of outcomes."
        )
    finished = [wave for wave in begun if wave.end <= latest]
    if only_finished and not finished:
        raise InputError(f"The rides loaded do not cover all the hours of {begun[0]}. Load the later rides first.")
    for wave in waves:
        covered = (latest - wave.at) / pd.Timedelta(hours=1)
        coverage = f"The rides loaded cover only {covered:.1f} of the {wave.horizon:g} hours of {wave}"
        if wave not in begun:
            warnings.append(f"No ride has been loaded since {wave} began, so it was left out.")
        elif wave not in finished and only_finished:
            warnings.append(f"{coverage}, so it was left out.")
        elif wave not in finished:
            remedy = "Add --finished for one on the other waves." if finished else "Load the later rides first."
            warnings.append(f"{coverage}, so its figures will change, and there is no verdict. {remedy}")
    return finished if only_finished else begun


def _ids_and_waves(sheet: Sheet, request: ReportRequest, saved: SavedCohorts, waves: list[Wave]) -> pd.DataFrame:
    """Return the `passenger_id` and `wave` of each of the file's rows."""
    ids = passenger_column(sheet)
    if ids is None:
        raise InputError(f"{sheet.path} has no passenger_id column to match it to the cohort by. Add or rename one.")
    listed = pd.DataFrame({"passenger_id": require_filled(sheet, ids)})
    numbers = {str(wave.number): wave.number for wave in waves} | {"latest": waves[-1].number}
    if request.wave in numbers and request.wave not in sheet.headers:
        return listed.assign(wave=numbers[request.wave])
    if request.wave:
        cells = require_filled(sheet, find_column(sheet, request.wave, "--wave"))
    elif len(waves) == 1 or (cells := wave_column(sheet)) is None:
        return listed.assign(wave=_only_fitting_wave(sheet, listed["passenger_id"], saved, waves))
    if (unknown := ~cells.isin(numbers)).any():
        raise InputError(
            f"{sheet.path}, row {unknown.idxmax()}, column {cells.name!r}: cohort {waves[0].name!r} has no wave "
            f"{cells[unknown].iloc[0]!r}. `ridegraph cohort list` gives its waves' numbers."
        )
    return listed.assign(wave=cells.map(numbers))


def _only_fitting_wave(sheet: Sheet, ids: pd.Series, saved: SavedCohorts, waves: list[Wave]) -> int:
    """Return the number of the one wave that holds every member whom the file names. Refuse to choose among several."""
    named = saved.members(*waves)
    named = named[named["passenger_id"].isin(ids)]
    if named.empty:
        return waves[-1].number  # which is then refused for matching nobody
    counts = named["wave"].value_counts()
    fitting = counts.index[counts == named["passenger_id"].nunique()]
    if len(fitting) != 1:
        raise InputError(
            f"Cohort {waves[0].name!r} has {len(waves):,} waves, and {sheet.path} does not show which it is about. "
            "Give --wave that wave's number, `latest`, or the name of a column of wave numbers."
        )
    return int(fitting[0])


def _match_to_members(
    sheet: Sheet, listed: pd.DataFrame, members: pd.DataFrame, outcomes: pd.DataFrame, warnings: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return each member's outcomes, and a warning if the file seems to have lost people from one arm.

    A member whom the file does not name did nothing, and stays in the arm that they were drawn for.
    """
    member = pd.MultiIndex.from_frame(members[list(listed)]).get_indexer(pd.MultiIndex.from_frame(listed))
    inside = member >= 0
    if not inside.any():
        raise InputError(f"No passenger of {sheet.path} is in the cohort. Check --cohort, and the file's ids.")
    if not inside.all():
        warnings.append(f"{sheet.path}: {(~inside).sum():,} rows are of passengers outside the cohort, and are unused.")
    totals = outcomes_by_person(sheet, outcomes[inside], pd.Series(member, outcomes.index)[inside], warnings)
    if absent := members["arm"].drop(totals.index).value_counts().to_dict():
        counts = " and ".join(f"{count:,} of the {arm} arm" for arm, count in absent.items())
        warnings.append(f"{sheet.path} does not name {counts}. Their outcomes count as 0.")
    off_plan = []
    if (outcomes.iloc[:, 0] == 0).any():  # so it lists participants, and not only those who responded
        shares = members["arm"].value_counts(normalize=True).to_dict()
        off_plan = plan_warnings(members.loc[totals.index, "arm"], shares)
    return totals.reindex(members.index, fill_value=0.0), off_plan


def _crossed_warnings(saved: SavedCohorts, waves: list[Wave]) -> list[str]:
    """Count the controls to whom another wave gave a coupon in the same hours, as --allow-overlap lets it.

    They stay in: that wave drew from both arms alike, so leaving them out of one would bias the lift.
    """
    warnings = []
    for wave in waves:
        others = [other for other in saved.waves if (other.name, other.number) != (wave.name, wave.number)]
        theirs = saved.members(*(other for other in others if other.overlaps(wave.at, wave.end)))
        ours = saved.members(wave)
        treated = theirs.loc[theirs["arm"] == TREATMENT, "passenger_id"]
        if crossed := among(ours.loc[ours["arm"] == CONTROL, "passenger_id"], treated).sum():
            warnings.append(
                f"{crossed:,} controls of {wave} got another wave's coupon in the same hours, so its lift is what its "
                "own coupon added to that one."
            )
    return warnings


def _segments(record: Record, members: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the named breakdowns as they stood when each wave was drawn. Anything later could be the coupon's work."""
    known = members[["cohort", "coupon", "wave", "score", "days_since_ride"]]
    if set(names) - set(known):
        asked = [("passengers", name) for name in names]  # a report may divide by what a model may not see
        profiles = profile_at(IntentSources(record, asked).profiles(), members, "passenger_id")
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
