"""One file, checked and merged into one table, with an account of every row."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.cells import Typed, type_cells
from ridegraph.ingest.files import Sheet
from ridegraph.ingest.headers import Layout, find_layout, missing_columns
from ridegraph.ingest.keys import match_passengers, with_ride_ids
from ridegraph.ingest.merge import merge_rows
from ridegraph.ingest.rules import ReadingRules
from ridegraph.ingest.tables import FACTOR, Table
from ridegraph.ingest.times import moment

_MAX_REJECTED_SHARE = 0.05


@dataclass(frozen=True)
class Intake:
    sha256: str
    rules: ReadingRules
    columns: dict[str, str]  # the header behind each field
    outcome: pd.Series  # by row: added, updated, unchanged or rejected
    keys: pd.DataFrame  # by row, for those kept
    rejects: pd.DataFrame  # file, row, reason, text
    warnings: list[str]

    @property
    def too_many_rejects(self) -> bool:
        return len(self.rejects) > _MAX_REJECTED_SHARE * len(self.outcome)


def take_in(
    sheet: Sheet,
    table: Table,
    stored: pd.DataFrame,
    rules: ReadingRules,
    *,
    as_of: pd.Timestamp | None = None,
    insist_on_order: bool = False,
    needs_rating: bool = True,
) -> tuple[pd.DataFrame, Intake]:
    """The stored table with the file merged in, and the account."""
    layout = find_layout(sheet, table, rules.columns(table.name), needs_rating=needs_rating)
    typed = type_cells(sheet, layout, table, rules, stored, insist_on_order=insist_on_order)
    rows, warnings = typed.rows, sheet.warnings + [f"{sheet.path}: {note}" for note in typed.notes]
    reasons = [pd.Series("does not have as many cells as the header", index=list(sheet.ragged), dtype="str")]
    naming = rows.index[:0]
    if table.name == "rides":
        matched = match_passengers(stored, with_ride_ids(rows))
        stored, rows, naming = matched.stored, matched.rows, matched.naming
        reasons.append(pd.Series("names no passenger, and its ride had several", index=matched.unclear, dtype="str"))
    elif table.name == "pois":
        rows = rows.assign(poi_id=rows["poi_id"].fillna(rows["name"]))
    elif "as_of" in table.fields:
        rows = _dated(sheet, typed, as_of, warnings)

    merged = merge_rows(stored, rows, table)
    if len(rows) and (merged.outcome == "rejected").all():
        _refuse_missing_columns(sheet, layout, table)
    reasons.append(_why_lacking(sheet, layout, table, typed, merged.lacking))
    reason = pd.concat(reasons).sort_index()
    outcome = merged.outcome.reindex(merged.outcome.index.union(reason.index), fill_value="rejected")
    outcome[naming] = "updated"
    kept = outcome.index[outcome != "rejected"]

    warnings += _cell_warnings(sheet, layout, typed, kept)
    if len(repeats := kept.intersection(rows.index[merged.repeated])):
        warnings.append(
            f"{sheet.path}: {_count(repeats, 'row')} repeated an earlier row's key, first row {repeats[0]}. "
            "Each was merged into that row, later values winning."
        )
    if len(reason):
        warnings.append(f"{sheet.path}: rejected {_count(reason, 'row')}. Row {reason.index[0]} {reason.iloc[0]}.")
    if table.name == "rides":
        warnings += _feedback_notices(sheet, layout, rules, stored)
    columns = {name: sheet.headers[i] for name, i in layout.fields.items()}
    learned = rules if rules.date_order else typed.rules
    keys = rows.loc[rows.index.intersection(kept), list(table.key)]
    return merged.table, Intake(sheet.sha256, learned, columns, outcome, keys, _rejects(sheet, reason), warnings)


def refuse_rejects(intake: Intake, remedy: str) -> InputError:
    rejects = intake.rejects
    examples = "; ".join(f"row {row.row} {row.reason}" for row in rejects.head(3).itertuples())
    share = f"{len(rejects):,} of {len(intake.outcome):,} rows"
    return InputError(f"{rejects['file'].iloc[0]}: {share} cannot be used: {examples}. {remedy}")


def _dated(sheet: Sheet, typed: Typed, as_of: pd.Timestamp | None, warnings: list[str]) -> pd.DataFrame:
    """Date the profiles that came with no date. One whose date is unreadable stays undated, and is rejected."""
    undated = typed.rows["as_of"].isna()
    for fault in typed.faults:
        if fault.name == "as_of":
            undated[fault.rows] = False
    if undated.any() and as_of is None:
        as_of = moment(datetime.now().astimezone().replace(microsecond=0), typed.rules, "--as-of")
        warnings.append(
            f"{sheet.path}: {_count(undated[undated], 'profile')} had no as_of and took the time of loading, so no "
            "earlier ride will use them. If they were true earlier, give that date with --as-of; but lifetime "
            "averages dated before the rides behind them leak ratings and flatter the model."
        )
    return typed.rows.assign(as_of=typed.rows["as_of"].mask(undated, as_of))


def _refuse_missing_columns(sheet: Sheet, layout: Layout, table: Table) -> None:
    supplied = {*layout.fields, "as_of", *(("start_lat", "start_lon") if "path" in layout.fields else ())}
    if absent := [group for group in table.required if supplied.isdisjoint(group)]:
        raise missing_columns(sheet, table, absent)


def _why_lacking(sheet: Sheet, layout: Layout, table: Table, typed: Typed, lacking: pd.Series) -> pd.Series:
    reason = pd.Series("", index=lacking.index, dtype="str")
    for number, group in enumerate(table.required):
        rows = lacking.index[lacking == number]
        headers = [repr(sheet.headers[layout.fields[name]]) for name in group if name in layout.fields]
        where = f" in column {' or '.join(headers)}" if headers else ", and updates no stored row"
        reason[rows] = f"has no {' or '.join(group)}{where}"
        causes = {*group, *(name.removesuffix("lat") + "lon" for name in group if name.endswith("lat"))}
        for fault in typed.faults:
            if fault.name in causes and len(hit := rows.intersection(fault.rows)):
                column = layout.fields[fault.name]
                value = sheet.cells.loc[hit, column].str.slice(0, 40)
                reason[hit] = "has '" + value + f"' in column {sheet.headers[column]!r}, which {fault.problem}"
    return reason


def _cell_warnings(sheet: Sheet, layout: Layout, typed: Typed, kept: pd.Index) -> list[str]:
    warnings = []
    for fault in typed.faults:
        if len(rows := fault.rows.intersection(kept)):
            column = (layout.fields | layout.extras)[fault.name]
            warnings.append(
                f"{sheet.path}, column {sheet.headers[column]!r}: left out {_count(rows, 'value')} and kept the "
                f"rows. The first, {sheet.cells.loc[rows[0], column][:40]!r} in row {rows[0]}, {fault.problem}."
            )
    if len(zeros := typed.zero_ratings.intersection(kept)):
        header = sheet.headers[layout.fields["rating"]]
        warnings.append(f"{sheet.path}, column {header!r}: took {_count(zeros, 'rating')} of 0 as unrated.")
    return warnings


def _feedback_notices(sheet: Sheet, layout: Layout, rules: ReadingRules, stored: pd.DataFrame) -> list[str]:
    held = (name for name in layout.extras if rules.columns("rides").holds_back(name.removeprefix(FACTOR)))
    return [
        f"{sheet.path}, column {sheet.headers[layout.extras[name]]!r} looks like feedback given after the ride, so it "
        f"is stored but kept from the models. To use it, add --factor {name.removeprefix(FACTOR)}."
        for name in held
        if name not in stored
    ]


def _rejects(sheet: Sheet, reason: pd.Series) -> pd.DataFrame:
    cells = sheet.cells.reindex(reason.index).fillna("")
    text = cells[0].str.cat(cells.iloc[:, 1:], sep=" | ") if cells.shape[1] > 1 and len(cells) else cells[0]
    text = pd.Series(sheet.ragged, dtype="str").reindex(reason.index).fillna(text)
    return pd.DataFrame({"file": str(sheet.path), "row": reason.index, "reason": reason, "text": text})


def _count(items: pd.Index | pd.Series, noun: str) -> str:
    return f"{len(items):,} {noun}{'' if len(items) == 1 else 's'}"
