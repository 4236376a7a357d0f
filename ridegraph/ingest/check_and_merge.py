"""The files of one load, checked and merged into one table, with an account of every row."""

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
from ridegraph.ingest.file_report import FileReport, absent_fields, account_of, with_verdicts
from ridegraph.ingest.merge import FILE, UNCLEAR, land_waiting, merge_load, stacked
from ridegraph.ingest.schema.rules import DateOrder, ReadingRules, plain_name
from ridegraph.ingest.schema.sheet import Sheet, count
from ridegraph.ingest.schema.tables import FACTOR, Table


@dataclass(frozen=True)
class ReadOptions:
    """What holds for one reading, beside the remembered rules."""

    date_order: DateOrder | None = None
    rating_scale: Scale | None = None
    as_of: pd.Timestamp | None = None
    city: Point | None = None
    needs_rating: bool = True
    is_barred: Callable[[pd.DataFrame], pd.Series] = lambda rows: pd.Series(False, rows.index)
    progress: Callable[[int], None] = lambda done: None


@dataclass(frozen=True)
class MergedFiles:
    table: pd.DataFrame  # the stored one, with the files merged in
    rows: pd.DataFrame  # for `merge_load`: those kept, and those that would be if another load were undone
    rules: ReadingRules
    accounts: list[FileReport]
    waiting: pd.DataFrame  # the rows, of this load and of earlier ones, whose rides have not come
    new_ids: pd.Series  # by the former id of each stored ride that has another now


def content_of(sheet: Sheet) -> str:
    """Return what identifies a sheet however its file is named or packed: its digest, and its tab in a workbook."""
    is_tab = sheet.path.parent.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    return f"{sheet.sha256}/{sheet.path.name}" if is_tab else sheet.sha256


def is_content_of(sheet: Sheet, sha256: str, name: str) -> bool:
    """Return whether a sheet is the one that was logged with this digest and file name."""
    return content_of(sheet) in (sha256, f"{sha256}/{name}")


def check_and_merge(
    sheets: Sequence[Sheet], table: Table, stored: pd.DataFrame, rules: ReadingRules, occasion: ReadOptions
) -> MergedFiles:
    """Read sheets and merge them into the stored table."""
    files, rules = read_files(sheets, table, stored, rules, occasion)
    return merge_files(files, table, stored, stored.iloc[:0], rules, occasion)


def read_files(
    sheets: Sequence[Sheet], table: Table, stored: pd.DataFrame, rules: ReadingRules, occasion: ReadOptions
) -> tuple[list[TypedSheet], ReadingRules]:
    """Return the typed rows of each sheet, and the rules with what was learned.

    The sheets keep their order, except that those which can only update, such as late ratings, go last.
    """
    columns = rules.columns(table.name)
    laid_out = [(sheet, find_layout(sheet, table, columns, needs_rating=occasion.needs_rating)) for sheet in sheets]
    laid_out.sort(key=lambda pair: bool(absent_fields(pair[1], table)))
    sheet, layout = laid_out[0]
    if stored.empty and (absent := absent_fields(layout, table)) and not _may_wait(layout, table, rules, occasion):
        raise missing_columns(sheet, table, absent)
    if occasion.rating_scale:
        rules = _with_scale(rules, table, laid_out, occasion.rating_scale)
    files, rules = type_sheets(
        laid_out,
        table,
        rules,
        date_order=occasion.date_order,
        city=occasion.city,
        needs_rating=occasion.needs_rating,
        scale_is_given=occasion.rating_scale is not None,
        progress=occasion.progress,
    )
    settle_extras(files, stored)
    return files, rules


def merge_files(
    files: list[TypedSheet],
    table: Table,
    stored: pd.DataFrame,
    waiting: pd.DataFrame,
    rules: ReadingRules,
    occasion: ReadOptions,
) -> MergedFiles:
    """Apply typed files to the stored table in order, and then the `waiting` rows whose rides they bring."""
    if "as_of" in table.fields:
        for typed in files:
            _date_profiles(typed, occasion.as_of, rules)
    for name in (name for name, spec in table.fields.items() if spec.kind == "id"):
        check_leading_zeros(files, name, stored[name])
    rows = pd.concat([typed.rows for typed in files], ignore_index=True)
    sizes = [len(typed.rows) for typed in files]
    starts = np.cumsum([0, *sizes])
    rows[FILE] = pd.Categorical([content_of(typed.sheet) for typed in files]).repeat(sizes)
    barred, reused = occasion.is_barred(rows), pd.Series(False, rows.index)
    if table.name == "rides":
        reused = reused_ride_ids(stored, rows, np.repeat(starts[:-1], sizes)) & ~barred
        check_rides_are_not_doubled(files, starts, stored, rows, reused, rules)
    merged = merge_load(stored, rows[~barred & ~reused] if (barred | reused).any() else rows, table)
    if table.name == "rides":
        rows["ride_id"] = merged.keys["ride_id"].reindex(rows.index).fillna(rows["ride_id"])

    may_wait = np.repeat([_may_wait(typed.layout, table, rules, occasion) for typed in files], sizes)
    unmet = merged.lacking.index[merged.lacking != UNCLEAR]
    early = unmet[may_wait[unmet]]
    if len(early):  # a row with no ride id got a made-up one, which no ride will ever have
        has_id = [typed.text("ride_id").notna() if "ride_id" in typed.layout.fields else None for typed in files]
        named = [np.zeros(size, bool) if each is None else each for each, size in zip(has_id, sizes, strict=True)]
        early = early[np.concatenate(named)[early]]
    usable = merged.outcome.index.difference(unmet.difference(early))
    merged = with_verdicts(merged, early, reused.index[reused])
    accounts = [
        account_of(typed, table, merged, start, rules, stored) for typed, start in zip(files, starts, strict=False)
    ]
    waiting_now = rows.loc[early].drop(columns=FILE)
    rows = rows.loc[usable] if len(usable) < len(rows) else rows
    whole, waiting = land_waiting(merged.table, waiting, rows, table)
    waiting = stacked(waiting, waiting_now).drop_duplicates(keep="last")
    return MergedFiles(whole, rows, rules, accounts, waiting, merged.new_ids)


def _may_wait(layout: ColumnLayout, table: Table, rules: ReadingRules, occasion: ReadOptions) -> bool:
    """Whether a file holds ratings by ride id, and too little else to be rides whose columns were not recognised."""
    fields, columns = layout.fields.keys(), rules.columns(table.name)
    if not occasion.needs_rating or not {"ride_id", "rating"} <= fields or {"start_lat", "start_lon", "path"} & fields:
        return False
    others = [name for name in layout.extras if not columns.holds_back(name.removeprefix(FACTOR))]
    return len(others) <= (0 if {"requested_at", "start_at", "end_at"} & fields else 2)


def _with_scale(
    rules: ReadingRules, table: Table, laid_out: list[tuple[Sheet, ColumnLayout]], scale: Scale
) -> ReadingRules:
    rated = [
        plain_name(sheet.headers[layout.fields["rating"]]) for sheet, layout in laid_out if "rating" in layout.fields
    ]
    if not rated:
        raise InputError(f"{laid_out[0][0].path} has no rating for --rating-scale. Name it with --map rating=COLUMN.")
    columns = rules.columns(table.name)
    scales = columns.scales | dict.fromkeys(rated, scale)
    return rules.with_columns(table.name, columns.model_copy(update={"scales": scales}))


def _date_profiles(typed: TypedSheet, as_of: pd.Timestamp | None, rules: ReadingRules) -> None:
    """Date the profiles that came with no date. One whose date is unreadable stays undated, and is rejected."""
    undated = typed.rows["as_of"].isna()
    if "as_of" in typed.layout.fields:
        undated &= typed.text("as_of").isna()
    if undated.any() and as_of is None:
        as_of = moment(datetime.now().astimezone().replace(microsecond=0), rules, "--as-of")
        typed.notes.append(
            f"{count(undated.sum(), 'profile')} had no as_of and took the time of loading, so no "
            "earlier ride will use them. If they were true earlier, give that date with --as-of; but lifetime "
            "averages dated before the rides behind them leak ratings and flatter the model."
        )
    typed.rows["as_of"] = typed.rows["as_of"].mask(undated, as_of)
