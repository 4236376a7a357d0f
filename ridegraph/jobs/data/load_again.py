"""Loading the same content under another reading: the new rows take the place of the old, and later loads stay."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.check_and_merge import (
    MergedFiles,
    ReadOptions,
    content_of,
    is_content_of,
    merge_files,
    read_files,
)
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.file_report import FileReport
from ridegraph.ingest.merge import FILE, merge_rows, stacked
from ridegraph.ingest.same_trips import changed_ids, match_trips, no_new_ids
from ridegraph.ingest.schema.keys import is_made_up, renamed
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.sheet import Sheet, among
from ridegraph.ingest.schema.tables import FACTOR, Table
from ridegraph.workspace.record.kept_rows import BASE, NEW, TURN, KeptRows, recent_loads
from ridegraph.workspace.record.loads import read_log
from ridegraph.workspace.record.record import Record

_FROM = "taken_from"  # beside replaced rows: the load that they belong to
_IDS = ("ride_id", "passenger_id", "driver_id")
_EARLIER = "earlier_"


@dataclass(frozen=True)
class SupersededFile:
    """A file that an earlier load read in another way."""

    entry: int  # in the log
    load: str
    content: str
    is_alone: bool  # the only file of its load
    rows: pd.DataFrame  # as that load read them, in the file's order; all missing if that cannot be told any more


def standing_loads(record: Record, table: str) -> pd.DataFrame:
    """Return the log's entries for the files whose rows are in a table. A mere repeat has none there."""
    log = read_log(record)
    has_rows = log["load"].isin(recent_loads(record.manifest, table)) | (log["added"] + log["updated"] > 0)
    return log[~log["undone"] & (log["table"] == table) & has_rows]


def read_known_files(
    sheets: Sequence[Sheet], table: Table, stored: pd.DataFrame, rules: ReadingRules, occasion: ReadOptions
) -> tuple[list[TypedSheet], ReadingRules]:
    """`read_files` for content that was loaded before, whose date order was settled then and is not asked for again."""
    try:
        return read_files(sheets, table, stored, rules, occasion)
    except InputError:
        orders = {order for kind, order in rules.date_orders.items() if kind.startswith(f"{table.name}:")}
        if len(orders) == 1 and not occasion.date_order and not rules.unsteady:
            with suppress(InputError):
                return read_files(sheets, table, stored, rules, replace(occasion, date_order=orders.pop()))
        raise


def find_superseded(
    record: Record, kept: KeptRows, files: Sequence[TypedSheet], rules: ReadingRules, occasion: ReadOptions
) -> list[SupersededFile]:
    """Return the standing loads of the same content whose rows came out otherwise than they do now."""
    log, table, found = read_log(record), kept.table, []
    standing = log[~log["undone"] & (log["table"] == table.name)]
    for entry in standing[standing["sha256"].isin([typed.sheet.sha256 for typed in files])].itertuples():
        is_logged = isinstance(entry.rules_after, str)  # format 1 kept only the latest rules
        earlier = ReadingRules.model_validate_json(entry.rules_after) if is_logged else record.manifest.rules
        typed = next((typed for typed in files if is_content_of(typed.sheet, entry.sha256, entry.file)), None)
        if typed is None or _bearing_on(table, earlier) == _bearing_on(table, rules):
            continue
        old = _read_as_before(record, table, typed.sheet, earlier, rules, occasion)
        is_alone = (log["load"] == entry.load).sum() == 1
        drops_column = is_alone and entry.load in kept.loads and _has_other_extras(kept.rows(entry.load), typed.rows)
        if old is None or drops_column or not old.equals(typed.rows):
            old = typed.rows.iloc[:0].reindex(typed.rows.index) if old is None else old
            is_in_base = entry.load not in kept.loads and entry.added + entry.updated > 0
            found.append(
                SupersededFile(entry.Index, BASE if is_in_base else entry.load, content_of(typed.sheet), is_alone, old)
            )
    return found


def merge_in_place(
    record: Record,
    kept: KeptRows,
    superseded: Sequence[SupersededFile],
    files: list[TypedSheet],
    rules: ReadingRules,
    occasion: ReadOptions,
) -> MergedFiles:
    """Take the superseded rows out of `kept`, put the files' in as the `NEW` load, and replay the table."""
    table, before = kept.table, record.table(kept.table.name)
    taken: dict[str, pd.DataFrame] = {}
    for each in superseded:
        rows = _take_out(kept, each)
        taken[each.content] = stacked(taken.get(each.content, rows.iloc[:0]), rows)
    for typed in files:
        if content_of(typed.sheet) in taken:
            _inherit(typed, table, taken[content_of(typed.sheet)], occasion)
    intake = merge_files(files, table, *kept.replay(), rules, occasion)

    new = {content_of(typed.sheet): typed.rows for typed in files}
    turns = {content: rows[TURN].fillna(rows[_FROM]).iloc[0] for content, rows in taken.items() if len(rows)}
    later_values = [
        _later_values(table, taken[each.content], each.rows, new[each.content])
        for each in superseded
        if each.load == BASE
    ]
    rows = intake.rows.assign(**{TURN: intake.rows[FILE].astype("str").map(turns).astype("str")})
    kept.set_rows(NEW, stacked(rows, *later_values))
    after, waiting = kept.replay()

    new_ids = no_new_ids()
    if table.name == "rides":
        old_ids = pd.concat([_stored_ids(before, each.rows) for each in superseded], ignore_index=True)
        now = pd.concat([_stored_ids(after, new[each.content]) for each in superseded], ignore_index=True)
        is_gone = among(old_ids, before["ride_id"]) & ~among(old_ids, after["ride_id"])
        is_moved = is_gone & among(now, after["ride_id"])
        new_ids = changed_ids(old_ids[is_moved], now[is_moved])
        if among(waiting["ride_id"], new_ids.index).any():  # late ratings name the rides by their former ids
            kept.rename_rides(new_ids)
            after, waiting = kept.replay()
    kept.set_replaced(NEW, _for_undo(stacked(*taken.values()), new_ids, after))
    changed = {each.content: _differs(each.rows, new[each.content]) for each in superseded if len(taken[each.content])}
    accounts = [_counted_anew(account, changed.get(content_of(account.sheet))) for account in intake.accounts]
    new_ids = pd.concat([new_ids, intake.new_ids[~among(intake.new_ids.index.to_series(), new_ids.index)]])
    return replace(intake, table=after, waiting=waiting, accounts=accounts, new_ids=new_ids)


def put_back(kept: KeptRows, load: str) -> pd.Series:
    """Drop a load from `kept`, and return to earlier loads the rows that it replaced. Return the ride ids that change.

    Whatever a later load put in this one's place goes too, since it is the same content.
    """
    replaced, new_ids = kept.replaced(load), no_new_ids()
    kept.drop(load)
    for other in kept.loads:
        if _FROM in (rows := kept.replaced(other)) and (is_own := rows[TURN].fillna(rows[_FROM]) == load).any():
            kept.set_replaced(other, rows[~is_own])
            kept.set_rows(other, kept.rows(other)[kept.rows(other)[TURN] != load])
    if replaced.empty:
        return new_ids
    if kept.table.name == "rides":
        new_ids = changed_ids(replaced["ride_id"], replaced[f"{_EARLIER}ride_id"])
        new_ids = new_ids[~among(new_ids.index.to_series(), replaced[f"{_EARLIER}ride_id"])]
        kept.rename_rides(new_ids)
        earlier = {name: replaced[_EARLIER + name] for name in _IDS}
        replaced = replaced.assign(**earlier).drop(columns=[_EARLIER + name for name in _IDS])
    for origin, rows in replaced.drop(columns=_FROM).groupby(replaced[_FROM], sort=False):
        if origin in kept.loads:
            kept.set_rows(origin, stacked(rows, kept.rows(origin)))
        else:
            both = stacked(rows.drop(columns=[FILE, TURN]), kept.rows(BASE))
            kept.set_rows(BASE, merge_rows(both.iloc[:0], both, kept.table).table)
    return new_ids


def _bearing_on(table: Table, rules: ReadingRules) -> tuple[object, ...]:
    return rules.timezone, rules.source_timezone, rules.date_order, rules.date_orders, rules.columns(table.name)


def _has_other_extras(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    return any(name.startswith(FACTOR) and name not in new for name in old)


def _read_as_before(
    record: Record, table: Table, sheet: Sheet, earlier: ReadingRules, rules: ReadingRules, occasion: ReadOptions
) -> pd.DataFrame | None:
    """Return a sheet's rows under an earlier load's rules, or None if those would now be refused."""
    then, now = earlier.columns(table.name), rules.columns(table.name)
    # An earlier release took any status that it did not know for a ride.
    completed = sorted({*then.completed, *now.completed, *now.cancelled} - {*then.cancelled})
    earlier = earlier.with_columns(table.name, then.model_copy(update={"completed": completed}))
    earlier = earlier.model_copy(update={"timezone": rules.timezone})
    try:
        (typed,), _ = read_known_files(
            [sheet], table, record.table(table.name), earlier, ReadOptions(city=occasion.city)
        )
    except InputError:
        return None
    return typed.rows


def _take_out(kept: KeptRows, earlier: SupersededFile) -> pd.DataFrame:
    """Remove one file's rows from the load that holds them, and return them."""
    rows = kept.rows(earlier.load)
    is_own = rows[FILE] == earlier.content if FILE in rows else pd.Series(False, rows.index)
    if FILE not in rows and earlier.is_alone and earlier.load != BASE:
        is_own = pd.Series(True, rows.index)
    elif not is_own.any():  # the base and loads by earlier releases do not say which file a row came from
        is_own = _places(kept.table, rows, earlier.rows).notna()
        if earlier.load != BASE:  # another file of the load may have had the same ride
            is_own &= ~rows.duplicated(list(kept.table.key)) & (rows[FILE].isna() if FILE in rows else True)
    if is_own.any():
        kept.set_rows(earlier.load, rows[~is_own].reset_index(drop=True))
    turn = rows[TURN] if TURN in rows else pd.Series(index=rows.index, dtype="str")
    return rows.assign(**{FILE: earlier.content, TURN: turn, _FROM: earlier.load})[is_own]


def _places(table: Table, stored: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Return, for each stored row, the position of the last of `rows` that was merged into it."""
    key = list(table.key)
    if table.name == "rides":
        rows = rows.assign(ride_id=_stored_ids(stored, rows))
    rows = rows[key].assign(place=range(len(rows)))
    places = stored[key].merge(rows.drop_duplicates(key, keep="last"), how="left")["place"]
    if table.name == "rides":  # a row that names no passenger stands for its ride's only one
        nameless = rows.loc[rows["passenger_id"].isna(), ["ride_id", "place"]].drop_duplicates("ride_id", keep="last")
        places = places.fillna(stored[["ride_id"]].merge(nameless, how="left")["place"])
    return places.set_axis(stored.index)


def _stored_ids(stored: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    return match_trips(stored, rows).ride_ids


def _inherit(typed: TypedSheet, table: Table, earlier: pd.DataFrame, occasion: ReadOptions) -> None:
    """Rides keep their made-up ids wherever they are still the same trips, and undated profiles their date."""
    if table.name == "rides":
        typed.rows["ride_id"] = _stored_ids(earlier[is_made_up(earlier["ride_id"])], typed.rows)
    elif "as_of" in table.fields and "as_of" not in typed.layout.fields and occasion.as_of is None and len(earlier):
        typed.rows["as_of"] = typed.rows["as_of"].fillna(earlier["as_of"].min())


def _later_values(table: Table, taken: pd.DataFrame, old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return what other loads in the base had added to a file's rows, as updates to its rows as they are now read."""
    rows = taken[taken[_FROM] == BASE].drop(columns=[FILE, TURN, _FROM]).reset_index(drop=True)
    places = _places(table, rows, old).dropna().astype(int)
    rows = rows.loc[places.index]
    old, new = (each.iloc[places].set_axis(rows.index) for each in (old, new))
    required = [name for group in table.required for name in group]
    is_whole = pd.concat([old[list(group)].notna().any(axis=1) for group in table.required], axis=1).all(axis=1)
    for name in rows.columns.intersection(old.columns):
        from_file = (rows[name] == old[name]) & (is_whole | (name not in (*table.key, *required)))
        rows[name] = rows[name].mask(from_file)
    for name in table.key:
        rows[name] = rows[name].mask(is_whole, new[name].fillna(rows[name]))
    return rows[rows.drop(columns=list(table.key)).notna().any(axis=1)].assign(**{TURN: BASE})


def _for_undo(rows: pd.DataFrame, new_ids: pd.Series, after: pd.DataFrame) -> pd.DataFrame:
    """Put each replaced ride under its present ids, so that `forget` finds it wherever the old reading had them."""
    if "driver_id" not in rows or "ride_id" not in rows:
        return rows
    ids = renamed(rows["ride_id"], new_ids)
    now = after[[*_IDS]].drop_duplicates("ride_id").set_index("ride_id").reindex(ids).set_axis(rows.index)
    seats = after[["ride_id", "passenger_id"]].assign(is_seated=True)
    is_seated = rows[["passenger_id"]].assign(ride_id=ids).merge(seats, how="left")["is_seated"].notna().to_numpy()
    passenger = rows["passenger_id"].where(is_seated, now["passenger_id"])
    present = {"ride_id": ids, "passenger_id": passenger, "driver_id": now["driver_id"]}
    return rows.assign(
        **{_EARLIER + name: rows[name] for name in _IDS},
        **{name: values.fillna(rows[name]) for name, values in present.items()},
    )


def _differs(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    both = stacked(old, new)
    old, new = both.iloc[: len(old)].set_axis(new.index), both.iloc[len(old) :].set_axis(new.index)
    return ((old != new) & (old.notna() | new.notna())).any(axis=1)


def _counted_anew(account: FileReport, differs: pd.Series | None) -> FileReport:
    """A row that is read anew is not added: it is updated, or unchanged."""
    if differs is None:
        return account
    outcome = differs.map({True: "updated", False: "unchanged"}).reindex(account.outcome.index)
    return replace(account, outcome=account.outcome.where(account.outcome == "rejected", outcome))
