"""What became of each row of a file, and what the user is told about it."""

from dataclasses import dataclass, replace

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.headers import ColumnLayout, missing_columns
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.merge import MergeResult
from ridegraph.ingest.rejects import rejects_of
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.sheet import Sheet, count
from ridegraph.ingest.schema.tables import FACTOR, RATING_INPUTS, Table

_MAX_REJECTED_SHARE = 0.05
_WAITING = "waiting"
_REUSED = -2  # in `MergeResult.lacking`: the row has the ride_id of another trip


@dataclass(frozen=True)
class FileReport:
    """What became of one file's rows."""

    sheet: Sheet
    columns: dict[str, str]  # the header behind each field
    extras: dict[str, str]  # how each other column is stored, by header
    outcome: pd.Series  # by row: added, updated, unchanged or rejected
    keys: pd.DataFrame  # by row, for those kept
    rejects: pd.DataFrame  # the unusable rows; those of forgotten people are only counted
    warnings: list[str]
    waiting: int  # of the unchanged rows, those that are kept until their rides come

    @property
    def too_many_rejects(self) -> bool:
        return len(self.rejects) > _MAX_REJECTED_SHARE * len(self.outcome)

    def refusal(self, remedy: str) -> InputError:
        examples = "; ".join(f"row {row.row} {row.reason}" for row in self.rejects.head(3).itertuples())
        share = f"{len(self.rejects):,} of {len(self.outcome):,} rows"
        return InputError(f"{self.sheet.path}: {share} cannot be used: {examples}. {remedy}")


def absent_fields(layout: ColumnLayout, table: Table) -> list[tuple[str, ...]]:
    """Return the groups of required fields that a file has no column for, so that it can only update rows."""
    supplied = {*layout.fields, "as_of", *(("start_lat", "start_lon") if "path" in layout.fields else ())}
    return [group for group in table.required if supplied.isdisjoint(group)]


def with_verdicts(merged: MergeResult, early: pd.Index, reused: pd.Index) -> MergeResult:
    """Mark the rows that wait for their rides, and add those that were left out for using another trip's id."""
    outcome = merged.outcome.mask(merged.outcome.index.isin(early), _WAITING)
    if len(reused):
        outcome = pd.concat([outcome, pd.Series("rejected", reused, "str")]).sort_index()
    return replace(merged, outcome=outcome, lacking=pd.concat([merged.lacking.drop(early), pd.Series(_REUSED, reused)]))


def account_of(
    typed: TypedSheet, table: Table, merged: MergeResult, start: int, rules: ReadingRules, stored: pd.DataFrame
) -> FileReport:
    """Return the account of one file, whose rows begin at `start` among those that were merged."""
    sheet, layout, index = typed.sheet, typed.layout, typed.rows.index

    def own(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
        part = values.iloc[slice(*values.index.searchsorted([start, start + len(index)]))]
        return part.set_axis(index[part.index - start])

    outcome = own(merged.outcome)
    kept, barred = outcome.index[outcome != "rejected"], len(index) - len(outcome)
    early = outcome == _WAITING
    if len(outcome) and kept.empty and (absent := absent_fields(layout, table)):
        raise missing_columns(sheet, table, absent)
    lacking = own(merged.lacking.sort_index())
    rejects, keys = rejects_of(typed, table, lacking), own(merged.keys).loc[kept]
    rejects.loc[lacking.index[lacking == _REUSED], "reason"] = "has the ride_id of another trip"

    warnings = typed.warnings(kept)
    if (repeats := keys.duplicated()).any():
        warnings.append(
            f"{sheet.path}: {count(repeats.sum(), 'row')} repeated an earlier row's key, first row {repeats.idxmax()}. "
            "Each was merged into that row, later values winning."
        )
    if early.any():
        warnings.append(
            f"{sheet.path}: {count(early.sum(), 'row')} named a ride that is not stored, first row {early.idxmax()}. "
            "Each is kept, and will be applied when its ride is loaded."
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
    outcome = outcome.mask(early, "unchanged").reindex(index.union(list(sheet.ragged)), fill_value="rejected")
    return FileReport(sheet, layout.headers(sheet), extras, outcome, keys, rejects, warnings, int(early.sum()))
