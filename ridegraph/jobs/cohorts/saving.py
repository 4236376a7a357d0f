"""Creating, refreshing and deleting cohorts, in the record and the graph at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.jobs.cohorts.draw import draw_wave
from ridegraph.jobs.cohorts.listing import describe_wave
from ridegraph.jobs.cohorts.sources import WaveContext
from ridegraph.jobs.data.lists import Ids, read_ids
from ridegraph.jobs.insights.segments import Travel, in_a_sentence
from ridegraph.jobs.network.publish import publish, repair
from ridegraph.results import Cohort, Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.coupons.cohort_definition import CohortDefinition
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts, Wave
from ridegraph.workspace.record.coupons.coupon_rule import CouponRule
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.settings import overridden
from ridegraph.workspace.stores import open_store

_Result = TypeVar("_Result")
_Edit = Callable[[Record, SavedCohorts], tuple[SavedCohorts, _Result]]
_LONGEST_NAME = 100
_FAR = pd.Timedelta(days=14)  # a recurring cohort dated further ahead of the data than this is reported


@dataclass(frozen=True)
class WaveRequest:
    """The options for one wave that are no part of its cohort's definition.

    Attributes:
        suppress: Passengers to leave out. They are added to the cohort's list, which holds for later waves too.
        at: When the wave begins. None means the moment that the data has reached.
        allow_overlap: Whether members of other running waves may be chosen.
        encoding: The text encoding of the files of ids.
        dry_run: Whether to draw the wave without saving it.
    """

    suppress: Ids | None = None
    at: str | datetime | None = None
    allow_overlap: bool = False
    encoding: str | None = None
    dry_run: bool = False


def create(folder: Folder, progress: Progress, name: str, options: Mapping[str, Any], request: WaveRequest) -> Cohort:
    """Save a new cohort and return its first wave. `options` are those of `Workspace.create_cohort`.

    Raises:
        InputError: The name is taken or not allowed, the options are wrong, or no passenger qualifies.
    """
    if not (name and name == name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{name!r} cannot name a cohort. Use up to {_LONGEST_NAME} characters, with no space at the ends."
        )
    definition = CohortDefinition.from_options(name, options)
    lists = _read_lists(request, ids=options.get("ids"), like=options.get("like"))

    def edit(record: Record, saved: SavedCohorts) -> tuple[SavedCohorts, Cohort]:
        if name in saved.latest:
            raise InputError(
                f"There is already a cohort {name!r}. Choose another name, draw its next wave with `ridegraph cohort "
                "refresh`, or remove it with `ridegraph cohort delete`."
            )
        settled, start = definition, start_time(record, request.at)
        if settled.same_size_as is not None and options.get("holdout") is None:  # Compared audiences share one holdout.
            holdout = saved.waves_of(settled.same_size_as)[-1].definition.holdout
            settled = settled.model_copy(update={"holdout": holdout})
        context = WaveContext(folder, record, saved, name, settled, start, progress, request.allow_overlap)
        return _add_wave(context, 1, lists)

    return _apply(folder, progress, "cohort create", edit, dry_run=request.dry_run)


def refresh(folder: Folder, progress: Progress, name: str, request: WaveRequest) -> Cohort:
    """Draw, save and return a cohort's next wave, by its saved definition.

    Raises:
        InputError: There is no such cohort, the wave would not begin after the last, or no passenger qualifies.
    """
    lists = _read_lists(request)

    def edit(record: Record, saved: SavedCohorts) -> tuple[SavedCohorts, Cohort]:
        last, start = saved.waves_of(name)[-1], start_time(record, request.at)
        if start <= last.at:
            raise InputError(
                f"The next wave must begin after {last}, which began at {last.local_time}. Load newer rides, or "
                "give a later --at."
            )
        context = WaveContext(folder, record, saved, name, last.definition, start, progress, request.allow_overlap)
        return _add_wave(context, last.number + 1, lists)

    return _apply(folder, progress, "cohort refresh", edit, dry_run=request.dry_run)


def repeat(folder: Folder, name: str, every: int | None) -> None:
    """Set the days between the waves that `retrain` draws for a cohort. None stops it from drawing any."""
    with begin_transaction(folder, "cohort repeat") as transaction:
        saved = SavedCohorts.read(Record(folder, transaction.manifest))
        last = saved.waves_of(name)[-1]
        definition = overridden(last.definition.model_copy(update={"every": None}), every=every)
        updated = last.model_copy(update={"definition": definition})
        replace(saved, waves=[updated if wave is last else wave for wave in saved.waves]).stage(transaction)
        transaction.commit()


def set_sending_time(folder: Folder, progress: Progress, name: str, number: int | None, at: str | datetime) -> Cohort:
    """Move the start of a saved wave's hours to when its coupons really went out, and return the wave.

    Raises:
        InputError: There is no such wave, or the time is outside its `sending_times`.
    """

    def edit(record: Record, saved: SavedCohorts) -> tuple[SavedCohorts, Cohort]:
        wave, start = saved.wave(name, number), start_time(record, at)
        earliest, end = sending_times(saved, wave, data_now(record))
        if start < earliest:
            raise InputError(
                f"The members of {wave} were chosen by what was known at {earliest:%Y-%m-%d %H:%M}, so its coupons "
                "cannot have gone out before that. Give a later --at."
            )
        if end is not None and start >= end:
            raise InputError(f"The next wave began at {end:%Y-%m-%d %H:%M}. Give an earlier --at.")
        moved = wave.model_copy(update={"start": start.to_pydatetime(), "drawn_for": wave.drawn_for or wave.start})
        saved = replace(saved, waves=[moved if other is wave else other for other in saved.waves])
        return saved, describe_wave(moved, saved.members(moved), CouponRule(record, saved), record.manifest)

    return _apply(folder, progress, "cohort sent", edit, dry_run=False)


def sending_times(saved: SavedCohorts, wave: Wave, now: pd.Timestamp) -> tuple[pd.Timestamp, pd.Timestamp | None]:
    """Return the earliest time at which a wave's coupons can have gone out, and the start of the next wave, if any.

    Rides from before the members were chosen must not count as outcomes, since they may be why they were chosen.
    `now` is the moment that the data has reached.
    """
    starts = {other.number: other.at for other in saved.waves_of(wave.name)}
    earliest = min(pd.Timestamp(wave.drawn_for or wave.start), now)
    if wave.number - 1 in starts:
        earliest = max(earliest, starts[wave.number - 1] + pd.Timedelta(seconds=1))
    return earliest, starts.get(wave.number + 1)


def stage_due_waves(transaction: Transaction, progress: Progress) -> tuple[list[Cohort], list[str]]:
    """Draw the next wave of each recurring cohort whose day has come in the data, and add it to the transaction.

    Days are counted by date, since one day's last ride may come a little earlier than another's. The caller publishes
    the graph and commits.

    Returns:
        The waves that were drawn, and a message for each cohort whose wave could not be.
    """
    record = Record(transaction.folder, transaction.manifest)
    saved = SavedCohorts.read(record)
    drawn, failures = [], []
    for name, last in saved.latest.items():
        if not last.definition.every:
            continue
        try:
            start = start_time(record, None)
            if last.at > start + _FAR:
                raise InputError(f"Its last wave is dated {last.local_time}, long after the data. Create it anew.")
            if (start.date() - last.start.date()).days >= last.definition.every:
                context = WaveContext(transaction.folder, record, saved, name, last.definition, start, progress)
                saved, wave = _add_wave(context, last.number + 1, {})
                drawn.append(wave)
        except InputError as error:
            failures.append(f"Cohort {name!r} was not refreshed. {error}")
    if drawn:
        saved.stage(transaction)
    return drawn, failures


def delete(folder: Folder, progress: Progress, name: str) -> None:
    """Remove a cohort, with its waves and lists, from the record and the graph."""

    def edit(record: Record, saved: SavedCohorts) -> tuple[SavedCohorts, None]:
        saved.waves_of(name)  # refuses an unknown name
        return saved.without(name), None

    _apply(folder, progress, "cohort delete", edit, dry_run=False)


def _apply(folder: Folder, progress: Progress, purpose: str, edit: _Edit[_Result], *, dry_run: bool) -> _Result:
    """Save the cohorts that `edit` returns, in the record and the graph, and return its other result."""
    if dry_run:
        record = Record(folder, folder.manifest())
        return edit(record, SavedCohorts.read(record))[1]
    with begin_transaction(folder, purpose) as transaction, open_store(folder, transaction.manifest, progress) as store:
        store.check_writable()
        repair(transaction, store, progress)  # a query for candidates could not do it, with the lock held here
        record = Record(folder, transaction.manifest)
        saved, result = edit(record, SavedCohorts.read(record))
        saved.stage(transaction)
        publish(transaction, store, progress)
        transaction.commit()
    return result


def _read_lists(request: WaveRequest, **lists: Ids | None) -> dict[str, pd.Index]:
    """Return the ids of each list that was given, by its role."""
    lists["suppress"] = request.suppress
    return {role: read_ids(given, f"--{role}", request.encoding) for role, given in lists.items() if given is not None}


def _add_wave(context: WaveContext, number: int, lists: Mapping[str, pd.Index]) -> tuple[SavedCohorts, Cohort]:
    """Add the lists and a newly drawn wave to the saved cohorts, in memory. Return those, and the wave."""
    saved = context.saved
    for role, given in lists.items():
        is_forgotten = Forgotten(context.record).includes("passenger", given.to_series()).to_numpy()
        ids = given[~is_forgotten]  # An old file must not bring their ids back into the record.
        saved = saved.with_list(context.name, role, ids)
        if is_forgotten.any():
            context.warnings.append(f"{is_forgotten.sum():,} ids of --{role} were forgotten, and have been dropped.")
        if role == "suppress" and len(unknown := ids[~ids.isin(people(context.record, "passenger"))]):
            context.warnings.append(
                f"{len(unknown):,} of the {len(ids):,} ids of --suppress, such as {unknown[0][:60]!r}, match no "
                "passenger. If they are spelled differently here, those people were not left out."
            )
    context.progress("Choosing passengers", 0, 0)
    context = replace(context, saved=saved)
    wave, members = draw_wave(context, number)
    cohort = describe_wave(wave, members, context.rule, context.record.manifest, context.warnings)
    if wave.definition.source == "like":  # never stored, since the sentence on a lone seed is that person's route
        travel = Travel.of_passengers(context.record)
        groups = {"seeds": saved.listed(context.name, "like"), "members": members["passenger_id"]}
        cohort = replace(cohort, travel={name: in_a_sentence(travel.describe(ids)) for name, ids in groups.items()})
    return saved.with_wave(wave, members), cohort


def start_time(record: Record, at: str | datetime | None) -> pd.Timestamp:
    """Return when a wave begins: at the given time, or else at the moment that the data has reached."""
    if at is not None:
        return moment(at, record.manifest.rules, "--at")
    if pd.isna(now := data_now(record)):
        raise InputError("The workspace holds no request to date the cohort by. Load rides, or give --at.")
    return now
