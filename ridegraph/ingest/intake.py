"""The files of one load, checked and merged into one table, with an account of every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.amounts import settle_extras
from ridegraph.ingest.cells import type_sheets
from ridegraph.ingest.headers import Layout, find_layout, missing_columns
from ridegraph.ingest.identities import lost_zeros, reused_ride_ids
from ridegraph.ingest.merge import UNCLEAR, Merged, merge_load
from ridegraph.ingest.places import Point
from ridegraph.ingest.ratings import Scale
from ridegraph.ingest.rejects import rejects_of
from ridegraph.ingest.rules import DateOrder, ReadingRules, plain_name
from ridegraph.ingest.sheet import Sheet, count
from ridegraph.ingest.tables import FACTOR, RATING_INPUTS, Table
from ridegraph.ingest.times import moment
from ridegraph.ingest.typed import Typed

_MAX_REJECTED_SHARE = 0.05


@dataclass(frozen=True)
class Occasion:
    """What holds for one reading, beside the remembered rules."""

    date_order: DateOrder | None = None
    rating_scale: Scale | None = None
    as_of: pd.Timestamp | None = None
    city: Point | None = None
    needs_rating: bool = True
    is_barred: Callable[[pd.DataFrame], pd.Series] = lambda rows: pd.Series(False, rows.index)
    progress: Callable[[int], None] = lambda done: None


@dataclass(frozen=True)
class Account:
    """What became of one file's rows."""

    sheet: Sheet
    columns: dict[str, str]  # the header behind each field
    extras: dict[str, str]  # how each other column is stored, by header
    outcome: pd.Series  # by row: added, updated, unchanged or rejected
    keys: pd.DataFrame  # by row, for those kept
    rejects: pd.DataFrame  # the unusable rows; those of forgotten people are only counted
    warnings: list[str]

    @property
    def too_many_rejects(self) -> bool:
        return len(self.rejects) > _MAX_REJECTED_SHARE * len(self.outcome)

    def refusal(self, remedy: str) -> InputError:
        examples = "; ".join(f"row {row.row} {row.reason}" for row in self.rejects.head(3).itertuples())
        share = f"{len(self.rejects):,} of {len(self.outcome):,} rows"
        return InputError(f"{self.sheet.path}: {share} cannot be used: {examples}. {remedy}")


@dataclass(frozen=True)
class Intake:
    table: pd.DataFrame  # the stored one, with the files merged in
    rows: pd.DataFrame  # for `merge_load`: those kept, and those that would be if another load were undone
    rules: ReadingRules
    accounts: list[Account]


def take_in(
    sheets: Sequence[Sheet], table: Table, stored: pd.DataFrame, rules: ReadingRules, occasion: Occasion
) -> Intake:
    """Files are applied in order, except that those which can only update, such as late ratings, go last."""
    columns = rules.columns(table.name)
    laid_out = [(sheet, find_layout(sheet, table, columns, needs_rating=occasion.needs_rating)) for sheet in sheets]
    laid_out.sort(key=lambda pair: bool(_absent(pair[1], table)))
    if stored.empty and (absent := _absent(laid_out[0][1], table)):
        raise missing_columns(laid_out[0][0], table, absent)
    if occasion.rating_scale:
        rules = _with_scale(rules, table, laid_out, occasion.rating_scale)
    files, rules = type_sheets(
        laid_out,
        table,
        rules,
        date_order=occasion.date_order,
        city=occasion.city,
        needs_rating=occasion.needs_rating,
        progress=occasion.progress,
    )
    settle_extras(files, stored)
    if "as_of" in table.fields:
        for typed in files:
            _date_profiles(typed, occasion.as_of, rules)

    rows = pd.concat([typed.rows for typed in files], ignore_index=True)
    starts = np.cumsum([0, *(len(typed.rows) for typed in files)])
    barred = occasion.is_barred(rows)
    merged = merge_load(stored, rows[~barred] if barred.any() else rows, table)
    _check_ids(files, starts, table, stored, rows, rules)
    accounts = [
        _account(typed, table, merged, start, rules, stored) for typed, start in zip(files, starts, strict=False)
    ]
    usable = merged.outcome.index.difference(merged.lacking.index[merged.lacking != UNCLEAR])
    return Intake(merged.table, rows.loc[usable] if len(usable) < len(rows) else rows, rules, accounts)


def _absent(layout: Layout, table: Table) -> list[tuple[str, ...]]:
    supplied = {*layout.fields, "as_of", *(("start_lat", "start_lon") if "path" in layout.fields else ())}
    return [group for group in table.required if supplied.isdisjoint(group)]


def _with_scale(rules: ReadingRules, table: Table, laid_out: list[tuple[Sheet, Layout]], scale: Scale) -> ReadingRules:
    rated = [
        plain_name(sheet.headers[layout.fields["rating"]]) for sheet, layout in laid_out if "rating" in layout.fields
    ]
    if not rated:
        raise InputError(f"{laid_out[0][0].path} has no rating for --rating-scale. Name it with --map rating=COLUMN.")
    columns = rules.columns(table.name)
    scales = columns.scales | dict.fromkeys(rated, scale)
    return rules.with_columns(table.name, columns.model_copy(update={"scales": scales}))


def _date_profiles(typed: Typed, as_of: pd.Timestamp | None, rules: ReadingRules) -> None:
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


def _check_ids(
    files: list[Typed], starts: np.ndarray, table: Table, stored: pd.DataFrame, rows: pd.DataFrame, rules: ReadingRules
) -> None:
    for name in (name for name, spec in table.fields.items() if spec.kind == "id"):
        earlier = pd.concat([stored[name], files[0].rows[name]]) if len(files) > 1 else stored[name]
        files[-1].notes += lost_zeros(name, rows[name], earlier)
    if table.name != "rides" or not (reused := reused_ride_ids(stored, rows)).any():
        return
    for typed, start in zip(files, starts, strict=False):
        own = reused.iloc[start : start + len(typed.rows)].set_axis(typed.rows.index)
        if "ride_id" not in typed.layout.fields:
            continue
        column = plain_name(typed.header("ride_id"))
        if own.sum() > max(2, len(own) / 4) and column not in rules.columns("rides").fields:
            raise InputError(
                f"{typed.where('ride_id', own)}: this and {own.sum() - 1:,} more ids already belong to other people's "
                f"rides on other days, as if the column only numbered the rows. Leave it out with --ignore {column}; "
                f"or, to merge those rides, confirm it with --map ride_id={column}."
            )
        typed.remark("ride_id", own, "merged {row} into other people's rides on other days, which have the same id")


def _account(
    typed: Typed, table: Table, merged: Merged, start: int, rules: ReadingRules, stored: pd.DataFrame
) -> Account:
    sheet, layout, index = typed.sheet, typed.layout, typed.rows.index

    def own(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
        part = values.iloc[slice(*values.index.searchsorted([start, start + len(index)]))]
        return part.set_axis(index[part.index - start])

    outcome = own(merged.outcome)
    kept, barred = outcome.index[outcome != "rejected"], len(index) - len(outcome)
    if len(outcome) and kept.empty and (absent := _absent(layout, table)):
        raise missing_columns(sheet, table, absent)
    rejects, keys = rejects_of(typed, table, own(merged.lacking.sort_index())), own(merged.keys).loc[kept]

    warnings = typed.warnings(kept)
    if (repeats := keys.duplicated()).any():
        warnings.append(
            f"{sheet.path}: {count(repeats.sum(), 'row')} repeated an earlier row's key, first row {repeats.idxmax()}. "
            "Each was merged into that row, later values winning."
        )
    if len(rejects):
        first = rejects.iloc[0]
        warnings.append(f"{sheet.path}: rejected {count(len(rejects), 'row')}. Row {first['row']} {first['reason']}.")
    if barred:
        warnings.append(
            f"{sheet.path}: rejected {count(barred, 'row')} of people who were forgotten, and kept no copy."
        )
    extras = {}
    for name in layout.extras:
        header, column = typed.header(name), name.removeprefix(FACTOR)
        held = table.name in RATING_INPUTS and rules.columns(table.name).holds_back(column)
        extras[header or column] = "feedback" if held else "labels" if typed.rows[name].dtype == "str" else "numbers"
        if held and name not in stored:
            warnings.append(
                f"{sheet.path}, column {header!r} looks like feedback, which would give the rating away, so it "
                f"is stored but kept from the models. To use it, add --factor {column}."
            )
        elif not header and name not in stored:
            warnings.append(f"{sheet.path}: a column with no name was stored as {column}. --ignore {column} drops it.")
    outcome = outcome.reindex(index.union(list(sheet.ragged)), fill_value="rejected")
    return Account(sheet, layout.headers(sheet), extras, outcome, keys, rejects, warnings)
