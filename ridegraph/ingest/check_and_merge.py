"""The steps of one load, from sheets to a merged table and a report on every row.

`read_files` finds each sheet's columns and types its cells. `merge_files` checks the typed rows against the stored
ones, and hands them to `merge.py`. Nothing is written here: the caller commits the result, or drops it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.double_checks import check_rides_are_not_doubled
from ridegraph.ingest.fields.cells import type_sheets
from ridegraph.ingest.fields.headers import ColumnLayout, find_layout, missing_columns
from ridegraph.ingest.fields.ids import check_leading_zeros, reused_ride_ids
from ridegraph.ingest.fields.numbers.amounts import settle_extras
from ridegraph.ingest.fields.places.city import Point
from ridegraph.ingest.fields.ratings import Scale
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.file_report import FileReport, absent_fields, report_file, with_waiting_and_reused
from ridegraph.ingest.late_ratings import holds_late_ratings, rows_that_may_wait
from ridegraph.ingest.merge import FILE, UNCLEAR, land_waiting, merge_load, stacked
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules, plain_name
from ridegraph.ingest.schema.sheet import Sheet, count
from ridegraph.ingest.schema.tables import StoredColumns, Table


@dataclass(frozen=True)
class ReadOptions:
    """The settings of one reading. Unlike `ReadingRules`, they are not stored in the workspace.

    Attributes:
        date_order: The order of day, month and year that the user gave for these files.
        rating_scale: The lowest and highest rating that the user gave for these files.
        as_of: The date of profiles that have none of their own. By default it is the time of loading.
        city: The centre of the stored pickups, against which new places are checked.
        needs_rating: False for rows that are only scored and not stored, whose ratings are not read.
        is_barred: Marks the rows that must not be stored, because they are about people who were forgotten.
        progress: Is called with the number of sheets that have been typed so far.
    """

    date_order: DateOrder | None = None
    rating_scale: Scale | None = None
    as_of: pd.Timestamp | None = None
    city: Point | None = None
    needs_rating: bool = True
    is_barred: Callable[[pd.DataFrame], pd.Series] = lambda rows: pd.Series(False, rows.index)
    progress: Callable[[int], None] = lambda done: None


@dataclass(frozen=True)
class MergedFiles:
    """The result of merging one load's files into a table.

    Attributes:
        table: The stored rows that were given, with the files merged in.
        rows: The load's rows, for `merge_load` to replay: those that were kept, and those that would be if another load
            were undone.
        rules: The reading rules, with what was learned from these files.
        accounts: A report on each file.
        waiting: The late ratings, of this load and of earlier ones, whose rides have not come.
        new_ids: The new id of each stored ride whose id changed, indexed by its former id.
    """

    table: pd.DataFrame
    rows: pd.DataFrame
    rules: ReadingRules
    accounts: list[FileReport]
    waiting: pd.DataFrame
    new_ids: pd.Series


def content_of(sheet: Sheet) -> str:
    """Return what identifies a sheet however its file is named or packed: its digest, and its tab in a workbook."""
    is_tab = sheet.path.parent.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    return f"{sheet.sha256}/{sheet.path.name}" if is_tab else sheet.sha256


def is_content_of(sheet: Sheet, sha256: str, name: str) -> bool:
    """Return whether a sheet is the one that was logged with this digest and file name."""
    return content_of(sheet) in (sha256, f"{sha256}/{name}")


def read_files(
    sheets: Sequence[Sheet], table: Table, stored: StoredColumns, rules: ReadingRules, options: ReadOptions
) -> tuple[list[TypedSheet], ReadingRules]:
    """Find the columns of each sheet, and type its cells.

    Returns:
        The typed sheets, and the rules with what was learned from them. The sheets keep their order, except that those
        which can only update rows, such as late ratings, go last.

    Raises:
        InputError: If a sheet cannot be read without guessing, or lacks required columns while nothing is stored.
    """
    columns = rules.columns(table.name)
    laid_out = [(sheet, find_layout(sheet, table, columns, needs_rating=options.needs_rating)) for sheet in sheets]
    laid_out.sort(key=lambda pair: bool(absent_fields(pair[1], table)))
    sheet, layout = laid_out[0]
    absent = absent_fields(layout, table)
    if stored.empty and absent and not (options.needs_rating and holds_late_ratings(layout, columns)):
        raise missing_columns(sheet, table, absent)
    if options.rating_scale:
        rules = _with_scale(rules, table, laid_out, options.rating_scale)
    files, rules = type_sheets(
        laid_out,
        table,
        rules,
        date_order=options.date_order,
        city=options.city,
        needs_rating=options.needs_rating,
        scale_is_given=options.rating_scale is not None,
        progress=options.progress,
    )
    settle_extras(files, stored)
    return files, rules


def merge_files(
    files: list[TypedSheet],
    table: Table,
    stored: pd.DataFrame,
    waiting: pd.DataFrame,
    rules: ReadingRules,
    options: ReadOptions,
    whole: StoredColumns | None = None,
) -> MergedFiles:
    """Apply typed files to the stored table in order, and then the waiting rows whose rides they bring.

    Args:
        files: The sheets from `read_files`.
        table: The schema of the table that they belong to.
        stored: That table's rows before the load: all, or at least those that the files and `waiting` may touch.
        waiting: The late ratings of earlier loads whose rides had not come.
        rules: The rules from `read_files`.
        options: The options that the sheets were read with.
        whole: The whole table before the load, if `stored` is not.

    Raises:
        InputError: If the files would store a trip or a person twice, or join different trips, or if one of them lacks
            required columns and updates nothing.
    """
    whole = stored if whole is None else whole
    if "as_of" in table.fields:
        for typed in files:
            _date_profiles(typed, options.as_of, rules)
    for name, field in table.fields.items():
        if field.kind == "id":
            check_leading_zeros(files, name, whole)
    rows = pd.concat([typed.rows for typed in files], ignore_index=True)
    sizes = [len(typed.rows) for typed in files]
    starts = np.cumsum([0, *sizes])
    rows[FILE] = pd.Categorical([content_of(typed.sheet) for typed in files]).repeat(sizes)
    barred, reused = options.is_barred(rows), pd.Series(False, rows.index)
    if table.name == "rides":
        reused = reused_ride_ids(stored, rows, np.repeat(starts[:-1], sizes)) & ~barred
        check_rides_are_not_doubled(files, starts, whole, rows, reused, rules)
    merged = merge_load(stored, rows[~barred & ~reused] if (barred | reused).any() else rows, table)
    if table.name == "rides":
        rows["ride_id"] = merged.keys["ride_id"].reindex(rows.index).fillna(rows["ride_id"])

    incomplete = merged.lacking.index[merged.lacking != UNCLEAR]
    may_wait = np.concatenate([rows_that_may_wait(typed, rules.columns(table.name)) for typed in files])
    early = incomplete[may_wait[incomplete] & options.needs_rating]
    usable = merged.outcome.index.difference(incomplete.difference(early))
    merged = with_waiting_and_reused(merged, early, reused.index[reused])
    reports = [report_file(typed, table, merged, starts[i], rules, stored) for i, typed in enumerate(files)]
    new_waiting = rows.loc[early].drop(columns=FILE)
    rows = rows.loc[usable] if len(usable) < len(rows) else rows
    landed, waiting = land_waiting(merged.table, waiting, rows, table)
    waiting = stacked(waiting, new_waiting).drop_duplicates(keep="last")
    return MergedFiles(landed, rows, rules, reports, waiting, merged.new_ids)


def _with_scale(
    rules: ReadingRules, table: Table, laid_out: list[tuple[Sheet, ColumnLayout]], scale: Scale
) -> ReadingRules:
    """Return the rules with `scale` remembered for the rating column of each sheet."""
    rated = [sheet.headers[layout.fields["rating"]] for sheet, layout in laid_out if "rating" in layout.fields]
    if not rated:
        raise InputError(f"{laid_out[0][0].path} has no rating for --rating-scale. Name it with --map rating=COLUMN.")
    columns = rules.columns(table.name)
    scales = columns.scales | {plain_name(header): scale for header in rated}
    return rules.with_columns(table.name, columns.model_copy(update={"scales": scales}))


def _date_profiles(typed: TypedSheet, as_of: pd.Timestamp | None, rules: ReadingRules) -> None:
    """Date the profiles that came with no date. One whose date is unreadable stays undated, and is rejected."""
    undated = typed.rows["as_of"].isna()
    if "as_of" in typed.layout.fields:
        undated &= typed.cells("as_of").isna()
    if undated.any() and as_of is None:
        as_of = moment(datetime.now().astimezone().replace(microsecond=0), rules, "--as-of")
        typed.notes.append(
            f"{count(undated.sum(), 'profile')} had no as_of and took the time of loading, so no "
            "earlier ride will use them. If they were true earlier, give that date with --as-of; but lifetime "
            "averages dated before the rides behind them leak ratings and flatter the model."
        )
    typed.rows["as_of"] = typed.rows["as_of"].mask(undated, as_of)
