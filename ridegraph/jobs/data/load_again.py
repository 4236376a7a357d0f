"""Loading a file again with other options, so that its new rows take the place of its old ones.

Suppose that a user makes three loads:

1. `rides.csv`, whose ride r1 starts on 03/04/2025 and is rated 3. It is read month first, as 4 March.
2. `late.csv`, which changes the rating of r1 to 5.
3. `rides.csv` again, now read day first.

Merging load 3 on top would set the rating back to 3. If the file had no ride ids, it would also store the ride once for
each date. Instead, the rows of load 1 are taken out, the new rows are put in their turn, and the loads are replayed in
order. Ride r1 then starts on 3 April and is rated 5.

`find_superseded` finds the files to replace, by their content and not their name. `replace_superseded` swaps the rows
and keeps the old ones, and `take_back_load` restores those for `undo`.

All three work on `KeptRows`, which holds the rows of each recent load apart, and all older loads merged into one table,
the base. A load is "standing" if it has been neither undone nor replaced. A row's "turn" is the load at whose place in
the replay it is applied.
"""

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
from ridegraph.ingest.schema.tables import FACTOR, StoredColumns, Table
from ridegraph.workspace.record.kept_rows import BASE, NEW, TURN, KeptRows, recent_loads
from ridegraph.workspace.record.loads import read_log
from ridegraph.workspace.record.record import Record

_FROM = "taken_from"  # a column of replaced rows: the load that they were taken from
_IDS = ("ride_id", "passenger_id", "driver_id")
_EARLIER = "earlier_"  # begins the columns that keep a replaced row's ids as they were first read


@dataclass(frozen=True)
class SupersededFile:
    """A file that an earlier load read in another way, and whose rows are to be replaced.

    Attributes:
        entry: Its position in the log of loads.
        load: The load that holds its rows, or `BASE` if they have been merged into the base.
        content: What identifies it, from `content_of`.
        is_alone: Whether it was the only file of its load.
        rows: Its rows as that load read them, in the file's order. Every value is missing if the old rules can no
            longer read it.
    """

    entry: int
    load: str
    content: str
    is_alone: bool
    rows: pd.DataFrame


def standing_loads(record: Record, table: str) -> pd.DataFrame:
    """Return the log's entries for the files whose rows are in a table. A load that only repeated another has none."""
    log = read_log(record)
    has_rows = log["load"].isin(recent_loads(record.manifest, table)) | (log["added"] + log["updated"] > 0)
    return log[~log["undone"] & (log["table"] == table) & has_rows]


def read_known_files(
    sheets: Sequence[Sheet], table: Table, stored: StoredColumns, rules: ReadingRules, options: ReadOptions
) -> tuple[list[TypedSheet], ReadingRules]:
    """Do what `read_files` does, for content that was loaded before and whose date order was settled then.

    If the sheets are refused, and the table's files have only had one date order, they are tried again in that order.
    """
    try:
        return read_files(sheets, table, stored, rules, options)
    except InputError:
        orders = {order for kind, order in rules.date_orders.items() if kind.startswith(f"{table.name}:")}
        if len(orders) == 1 and not options.date_order and not rules.unsteady:
            with suppress(InputError):
                return read_files(sheets, table, stored, rules, replace(options, date_order=orders.pop()))
        raise


def find_superseded(
    record: Record, kept: KeptRows, files: Sequence[TypedSheet], rules: ReadingRules, options: ReadOptions
) -> list[SupersededFile]:
    """Return the earlier readings of these files, if not undone, whose rows came out otherwise than they do now.

    Args:
        record: The record before this load.
        kept: The rows of the table's recent loads.
        files: The files of this load, as they are now read.
        rules: The rules that they were read with.
        options: The options that they were read with.
    """
    log, table, found = read_log(record), kept.table, []
    standing = log[~log["undone"] & (log["table"] == table.name)]
    for entry in standing[standing["sha256"].isin([typed.sheet.sha256 for typed in files])].itertuples():
        is_logged = isinstance(entry.rules_after, str)  # format 1 kept only the latest rules
        earlier = ReadingRules.model_validate_json(entry.rules_after) if is_logged else record.manifest.rules
        typed = next((typed for typed in files if is_content_of(typed.sheet, entry.sha256, entry.file)), None)
        if typed is None or _rules_affecting(table, earlier) == _rules_affecting(table, rules):
            continue
        old = _read_as_before(record, table, typed.sheet, earlier, rules, options)
        is_alone = (log["load"] == entry.load).sum() == 1
        drops_column = is_alone and entry.load in kept.loads and _loses_extra_column(kept.rows(entry.load), typed.rows)
        if old is None or drops_column or not old.equals(typed.rows):
            old = typed.rows.iloc[:0].reindex(typed.rows.index) if old is None else old
            is_in_base = entry.load not in kept.loads and entry.added + entry.updated > 0
            load = BASE if is_in_base else entry.load
            found.append(SupersededFile(entry.Index, load, content_of(typed.sheet), is_alone, old))
    return found


def replace_superseded(
    record: Record,
    kept: KeptRows,
    superseded: Sequence[SupersededFile],
    files: list[TypedSheet],
    rules: ReadingRules,
    options: ReadOptions,
) -> MergedFiles:
    """Replace the superseded files' rows with their new reading, and make the table again by replaying the loads.

    First the old rows are taken out, and the files are checked against the table without them. Then the new rows are
    given the old ones' turn, and the loads are replayed. Last, rides whose ids have changed are renamed in the other
    loads, if rows such as late ratings would otherwise wait for them.

    Args:
        record: The record before this load.
        kept: Is changed in place. It loses the superseded rows, and gains the files' rows as the load `NEW`, beside
            which it keeps the superseded ones for `undo`.
        superseded: What `find_superseded` returned.
        files: All the files of this load, including any that replace nothing.
        rules: The rules that they were read with.
        options: The options that they were read with.

    Returns:
        What `merge_files` would, but with the replayed table, and with each row that was read again counted as updated
            or unchanged. Its `new_ids` include the made-up ride ids that the new reading changed.
    """
    table, before = kept.table, record.table(kept.table.name)
    taken: dict[str, pd.DataFrame] = {}
    for file in superseded:
        rows = _take_out(kept, file)
        taken[file.content] = stacked(taken.get(file.content, rows.iloc[:0]), rows)
    for typed in files:
        if content_of(typed.sheet) in taken:
            _keep_ids_and_dates(typed, table, taken[content_of(typed.sheet)], options)
    merged = merge_files(files, table, *kept.replay(), rules, options)

    new = {content_of(typed.sheet): typed.rows for typed in files}
    turns = {content: rows[TURN].fillna(rows[_FROM]).iloc[0] for content, rows in taken.items() if len(rows)}
    in_base = [file for file in superseded if file.load == BASE]
    later_values = [_later_values(table, taken[file.content], file.rows, new[file.content]) for file in in_base]
    rows = merged.rows.assign(**{TURN: merged.rows[FILE].astype("str").map(turns).astype("str")})
    kept.set_rows(NEW, stacked(rows, *later_values))
    after, waiting = kept.replay()

    new_ids = no_new_ids()
    if table.name == "rides":
        old_ids = pd.concat([_stored_ids(before, file.rows) for file in superseded], ignore_index=True)
        now = pd.concat([_stored_ids(after, new[file.content]) for file in superseded], ignore_index=True)
        is_gone = among(old_ids, before["ride_id"]) & ~among(old_ids, after["ride_id"])
        is_moved = is_gone & among(now, after["ride_id"])
        new_ids = changed_ids(old_ids[is_moved], now[is_moved])
        if among(waiting["ride_id"], new_ids.index).any():  # late ratings name the rides by their former ids
            kept.rename_rides(new_ids)
            after, waiting = kept.replay()
    kept.set_replaced(NEW, _with_present_ids(stacked(*taken.values()), new_ids, after))
    changed = {file.content: _differs(file.rows, new[file.content]) for file in superseded if len(taken[file.content])}
    reports = [_recounted(report, changed.get(content_of(report.sheet))) for report in merged.accounts]
    new_ids = pd.concat([new_ids, merged.new_ids[~among(merged.new_ids.index.to_series(), new_ids.index)]])
    return replace(merged, table=after, waiting=waiting, accounts=reports, new_ids=new_ids)


def take_back_load(kept: KeptRows, load: str) -> pd.Series:
    """Drop a load from `kept`, and give back to earlier loads the rows that it replaced.

    Whatever a later load put in this one's place goes too, since it is the same content.

    Returns:
        The restored id of each ride whose id changes, indexed by the id that it has now.
    """
    replaced, new_ids = kept.replaced(load), no_new_ids()
    kept.drop(load)
    for other in kept.loads:
        rows = kept.replaced(other)
        if _FROM in rows and (is_own := rows[TURN].fillna(rows[_FROM]) == load).any():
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


def _rules_affecting(table: Table, rules: ReadingRules) -> tuple[object, ...]:
    return rules.timezone, rules.source_timezone, rules.date_order, rules.date_orders, rules.columns(table.name)


def _loses_extra_column(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    return any(name.startswith(FACTOR) and name not in new for name in old)


def _read_as_before(
    record: Record, table: Table, sheet: Sheet, earlier: ReadingRules, rules: ReadingRules, options: ReadOptions
) -> pd.DataFrame | None:
    """Return a sheet's rows under an earlier load's rules, or None if those would now be refused.

    An earlier release took any status that it did not know for a completed ride, so that is done here for the statuses
    that have been named since.
    """
    then, now = earlier.columns(table.name), rules.columns(table.name)
    completed = sorted({*then.completed, *now.completed, *now.cancelled} - {*then.cancelled})
    earlier = earlier.with_columns(table.name, then.model_copy(update={"completed": completed}))
    earlier = earlier.model_copy(update={"timezone": rules.timezone})
    stored = record.stored(table.name)
    try:
        (typed,), _ = read_known_files([sheet], table, stored, earlier, ReadOptions(city=options.city))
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
        is_own = _source_rows(kept.table, rows, earlier.rows).notna()
        if earlier.load != BASE:  # another file of the load may have had the same ride
            is_own &= ~rows.duplicated(list(kept.table.key)) & (rows[FILE].isna() if FILE in rows else True)
    if is_own.any():
        kept.set_rows(earlier.load, rows[~is_own].reset_index(drop=True))
    turn = rows[TURN] if TURN in rows else pd.Series(index=rows.index, dtype="str")
    return rows.assign(**{FILE: earlier.content, TURN: turn, _FROM: earlier.load})[is_own]


def _source_rows(table: Table, stored: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Return, for each stored row, the position of the last of `rows` that was merged into it, or NaN if none was."""
    key = list(table.key)
    if table.name == "rides":
        rows = rows.assign(ride_id=_stored_ids(stored, rows))
    rows = rows[key].assign(place=range(len(rows)))
    positions = stored[key].merge(rows.drop_duplicates(key, keep="last"), how="left")["place"]
    if table.name == "rides":  # a row that names no passenger stands for its ride's only one
        nameless = rows.loc[rows["passenger_id"].isna(), ["ride_id", "place"]].drop_duplicates("ride_id", keep="last")
        positions = positions.fillna(stored[["ride_id"]].merge(nameless, how="left")["place"])
    return positions.set_axis(stored.index)


def _stored_ids(stored: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Return the ride id of each of `rows`: the one in `stored` if the same trip is there, and otherwise its own."""
    return match_trips(stored, rows).ride_ids


def _keep_ids_and_dates(typed: TypedSheet, table: Table, earlier: pd.DataFrame, options: ReadOptions) -> None:
    """Give a file's rides their earlier made-up ids where they are the same trips, and undated profiles their date."""
    if table.name == "rides":
        typed.rows["ride_id"] = _stored_ids(earlier[is_made_up(earlier["ride_id"])], typed.rows)
    elif "as_of" in table.fields and "as_of" not in typed.layout.fields and options.as_of is None and len(earlier):
        typed.rows["as_of"] = typed.rows["as_of"].fillna(earlier["as_of"].min())


def _later_values(table: Table, taken: pd.DataFrame, old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return what other loads in the base had added to a file's rows, as updates to those rows as they are now read.

    The base does not say which load gave which value. So a value that equals the file's `old` reading is taken to be
    the file's and is dropped, and the other values are kept, under the keys of the `new` reading.
    """
    rows = taken[taken[_FROM] == BASE].drop(columns=[FILE, TURN, _FROM]).reset_index(drop=True)
    positions = _source_rows(table, rows, old).dropna().astype(int)
    rows = rows.loc[positions.index]
    old, new = (file.iloc[positions].set_axis(rows.index) for file in (old, new))
    required = [name for group in table.required for name in group]
    is_whole = pd.concat([old[list(group)].notna().any(axis=1) for group in table.required], axis=1).all(axis=1)
    for name in rows.columns.intersection(old.columns):
        from_file = (rows[name] == old[name]) & (is_whole | (name not in (*table.key, *required)))
        rows[name] = rows[name].mask(from_file)
    for name in table.key:
        rows[name] = rows[name].mask(is_whole, new[name].fillna(rows[name]))
    return rows[rows.drop(columns=list(table.key)).notna().any(axis=1)].assign(**{TURN: BASE})


def _with_present_ids(rows: pd.DataFrame, new_ids: pd.Series, after: pd.DataFrame) -> pd.DataFrame:
    """Put each replaced ride under its present ids, so that `forget` finds it whatever ids the old reading gave it.

    The ids of the old reading move to columns of their own, from which `take_back_load` restores them.
    """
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
    """Return, for each row of a file, whether its two readings differ in any value."""
    both = stacked(old, new)
    old, new = both.iloc[: len(old)].set_axis(new.index), both.iloc[len(old) :].set_axis(new.index)
    return ((old != new) & (old.notna() | new.notna())).any(axis=1)


def _recounted(report: FileReport, differs: pd.Series | None) -> FileReport:
    """Return a file's report with each row that was read again counted as updated or unchanged, never as added."""
    if differs is None:
        return report
    outcome = differs.map({True: "updated", False: "unchanged"}).reindex(report.outcome.index)
    return replace(report, outcome=report.outcome.where(report.outcome == "rejected", outcome))
