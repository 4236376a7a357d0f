"""Creating, refreshing and deleting cohorts, in the record and the graph at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.jobs.cohorts.draw import draw
from ridegraph.jobs.cohorts.listing import described
from ridegraph.jobs.cohorts.sources import WaveContext
from ridegraph.jobs.data.lists import Ids, read_ids
from ridegraph.jobs.network.publish import publish, repair
from ridegraph.results import Cohort, Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.cohort_definition import CohortDefinition
from ridegraph.workspace.record.cohorts import SavedCohorts
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.now import data_now
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.settings import overridden
from ridegraph.workspace.stores import open_store

_Result = TypeVar("_Result")
_Edit = Callable[[Record, SavedCohorts], tuple[SavedCohorts, _Result]]
_LONGEST_NAME = 100
_FAR = pd.Timedelta(days=14)


@dataclass(frozen=True)
class WaveRequest:
    """What is asked of one wave, and is no part of its cohort's saved definition."""

    suppress: Ids | None = None
    at: str | datetime | None = None
    allow_overlap: bool = False
    encoding: str | None = None  # of the files of ids
    dry_run: bool = False


def create(folder: Folder, progress: Progress, name: str, options: Mapping[str, Any], request: WaveRequest) -> Cohort:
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
        rules, start = definition, _moment(record, request.at)
        if rules.same_size_as is not None and options.get("holdout") is None:  # Compared audiences share one holdout.
            holdout = saved.waves_of(rules.same_size_as)[-1].definition.holdout
            rules = rules.model_copy(update={"holdout": holdout})
        return _add_wave(
            WaveContext(folder, record, saved, name, rules, start, progress, request.allow_overlap), 1, lists
        )

    return _apply(folder, progress, "cohort create", edit, dry_run=request.dry_run)


def refresh(folder: Folder, progress: Progress, name: str, request: WaveRequest) -> Cohort:
    lists = _read_lists(request)

    def edit(record: Record, saved: SavedCohorts) -> tuple[SavedCohorts, Cohort]:
        last, start = saved.waves_of(name)[-1], _moment(record, request.at)
        if start <= last.at:
            raise InputError(
                f"The next wave must begin after {last}, which began at {last.local_time}. Load newer rides, or "
                "give a later --at."
            )
        drawing = WaveContext(folder, record, saved, name, last.definition, start, progress, request.allow_overlap)
        return _add_wave(drawing, last.number + 1, lists)

    return _apply(folder, progress, "cohort refresh", edit, dry_run=request.dry_run)


def repeat(folder: Folder, name: str, every: int | None) -> None:
    with begin_transaction(folder, "cohort repeat") as change:
        saved = SavedCohorts.read(Record(folder, change.manifest))
        last = saved.waves_of(name)[-1]
        again = last.model_copy(
            update={"definition": overridden(last.definition.model_copy(update={"every": None}), every=every)}
        )
        replace(saved, waves=[again if wave is last else wave for wave in saved.waves]).stage(change)
        change.commit()


def stage_due_waves(change: Transaction, progress: Progress) -> tuple[list[Cohort], list[str]]:
    """The next wave of each recurring cohort whose day has come in the data, and why any could not be drawn."""
    record = Record(change.folder, change.manifest)
    saved = SavedCohorts.read(record)
    drawn, failures = [], []
    for name, last in saved.latest.items():
        if not last.definition.every:
            continue
        try:
            start = _moment(record, None)
            if last.at > start + _FAR:
                raise InputError(f"Its last wave is dated {last.local_time}, long after the data. Create it anew.")
            # By date, since one day's last ride may come a little earlier than another's.
            if (start.date() - last.start.date()).days >= last.definition.every:
                drawing = WaveContext(change.folder, record, saved, name, last.definition, start, progress)
                saved, wave = _add_wave(drawing, last.number + 1, {})
                drawn.append(wave)
        except InputError as error:
            failures.append(f"Cohort {name!r} was not refreshed. {error}")
    if drawn:
        saved.stage(change)
    return drawn, failures


def delete(folder: Folder, progress: Progress, name: str) -> None:
    def edit(record: Record, saved: SavedCohorts) -> tuple[SavedCohorts, None]:
        saved.waves_of(name)  # refuses an unknown name
        return saved.without(name), None

    _apply(folder, progress, "cohort delete", edit, dry_run=False)


def _apply(folder: Folder, progress: Progress, purpose: str, edit: _Edit[_Result], *, dry_run: bool) -> _Result:
    if dry_run:
        record = Record(folder, folder.manifest())
        return edit(record, SavedCohorts.read(record))[1]
    with begin_transaction(folder, purpose) as change, open_store(folder, change.manifest, progress) as store:
        store.check_writable()
        repair(change, store, progress)  # a query for candidates could not do it, with the lock held here
        record = Record(folder, change.manifest)
        saved, result = edit(record, SavedCohorts.read(record))
        saved.stage(change)
        publish(change, store, progress)
        change.commit()
    return result


def _read_lists(request: WaveRequest, **lists: Ids | None) -> dict[str, pd.Index]:
    """Return the ids of each list that was given, by its role."""
    lists["suppress"] = request.suppress
    return {role: read_ids(given, f"--{role}", request.encoding) for role, given in lists.items() if given is not None}


def _add_wave(drawing: WaveContext, number: int, lists: Mapping[str, pd.Index]) -> tuple[SavedCohorts, Cohort]:
    saved = drawing.saved
    for role, given in lists.items():
        is_forgotten = Forgotten(drawing.record).includes("passenger", given.to_series()).to_numpy()
        ids = given[~is_forgotten]  # An old file must not bring their ids back into the record.
        saved = saved.with_list(drawing.name, role, ids)
        if is_forgotten.any():
            drawing.warnings.append(f"{is_forgotten.sum():,} ids of --{role} were forgotten, and have been dropped.")
        if role == "suppress" and len(unknown := ids[~ids.isin(people(drawing.record, "passenger"))]):
            drawing.warnings.append(
                f"{len(unknown):,} of the {len(ids):,} ids of --suppress, such as {unknown[0][:60]!r}, match no "
                "passenger. If they are spelled differently here, those people were not left out."
            )
    drawing.progress("Choosing passengers", 0, 0)
    drawing = replace(drawing, saved=saved)
    wave, members = draw(drawing, number)
    cohort = described(wave, members, drawing.rule, drawing.record.manifest, drawing.warnings)
    return saved.with_wave(wave, members), cohort


def _moment(record: Record, at: str | datetime | None) -> pd.Timestamp:
    if at is not None:
        return moment(at, record.manifest.rules, "--at")
    if pd.isna(now := data_now(record)):
        raise InputError("The workspace holds no request to date the cohort by. Load rides, or give --at.")
    return now
