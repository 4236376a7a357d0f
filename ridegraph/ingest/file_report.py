"""What became of each row of a file, and what the user is told about it."""

from dataclasses import dataclass, replace

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.headers import ColumnLayout, missing_columns
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.merge import MergeResult
from ridegraph.ingest.rejects import rejected_rows
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.ingest.schema.sheet import Sheet, among, count
from ridegraph.ingest.schema.tables import FACTOR, RATING_INPUTS, Table

_MAX_REJECTED_SHARE = 0.05
_WAITING = "waiting"
_REUSED = -2  # in `MergeResult.lacking`: the row has the ride_id of another trip


@dataclass(frozen=True)
class FileReport:
    """What became of one file's rows. The series and frames are indexed by row number, like the sheet.

    Attributes:
        sheet: The file as it was read.
        columns: The header that each field was read from.
        extras: How each other column is stored, by header: as "numbers", "labels" or "feedback".
        outcome: For each row, "added", "updated", "unchanged" or "rejected".
        keys: The key of each row that was kept.
        rejects: The unusable rows, from `rejected_rows`. Those of forgotten people are only counted in `outcome`.
        warnings: What the user is told about the file.
        waiting: How many of the unchanged rows are late ratings that are kept until their rides come.
    """

    sheet: Sheet
    columns: dict[str, str]
    extras: dict[str, str]
    outcome: pd.Series
    keys: pd.DataFrame
    rejects: pd.DataFrame
    warnings: list[str]
    waiting: int

    @property
    def too_many_rejects(self) -> bool:
        """Whether over 5% of the rows are unusable."""
        return len(self.rejects) > _MAX_REJECTED_SHARE * len(self.outcome)

    def refusal(self, remedy: str) -> InputError:
        """Return the error that refuses the file. It gives the first rejected rows, and ends with `remedy`."""
        examples = "; ".join(f"row {row.row} {row.reason}" for row in self.rejects.head(3).itertuples())
        share = f"{len(self.rejects):,} of {len(self.outcome):,} rows"
        return InputError(f"{self.sheet.path}: {share} cannot be used: {examples}. {remedy}")


def absent_fields(layout: ColumnLayout, table: Table) -> list[tuple[str, ...]]:
    """Return the groups of required fields that a file has no column for, so that it can only update rows."""
    supplied = {*layout.fields, "as_of"}  # a profile with no date is given one
    if "path" in supplied:
        supplied |= {"start_lat", "start_lon"}
    return [group for group in table.required if supplied.isdisjoint(group)]


def with_waiting_and_reused(merged: MergeResult, early: pd.Index, reused: pd.Index) -> MergeResult:
    """Return the result with two more kinds of row accounted for.

    Args:
        merged: The result of merging a load.
        early: The rows that the merge rejected, but which will wait for their rides.
        reused: The rows that were kept out of the merge for having another trip's id. They become rejected rows.
    """
    outcome = merged.outcome.mask(merged.outcome.index.isin(early), _WAITING)
    if len(reused):
        outcome = pd.concat([outcome, pd.Series("rejected", reused, "str")]).sort_index()
    return replace(merged, outcome=outcome, lacking=pd.concat([merged.lacking.drop(early), pd.Series(_REUSED, reused)]))


def report_file(
    typed: TypedSheet, table: Table, merged: MergeResult, start: int, rules: ReadingRules, stored: pd.DataFrame
) -> FileReport:
    """Return the report on one file of a load.

    Args:
        typed: The file.
        table: The schema of the table that it was merged into.
        merged: The result for all the load's files, from `with_waiting_and_reused`.
        start: The position among the load's rows at which this file begins.
        rules: The rules that it was read with.
        stored: The table before the load. Only a column that is new to it is warned about.

    Raises:
        InputError: If the file lacks required columns and none of its rows could be kept.
    """
    sheet, layout, index = typed.sheet, typed.layout, typed.rows.index

    def of_this_file(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
        part = values.iloc[slice(*values.index.searchsorted([start, start + len(index)]))]
        return part.set_axis(index[part.index - start])

    outcome = of_this_file(merged.outcome)
    kept, barred = outcome.index[outcome != "rejected"], len(index) - len(outcome)
    early = outcome == _WAITING
    if len(outcome) and kept.empty and (absent := absent_fields(layout, table)):
        raise missing_columns(sheet, table, absent)
    lacking = of_this_file(merged.lacking.sort_index())
    rejects, keys = rejected_rows(typed, table, lacking), of_this_file(merged.keys)
    keys = keys.loc[kept] if len(kept) < len(keys) else keys
    rejects.loc[lacking.index[lacking == _REUSED], "reason"] = "has the ride_id of another trip"

    warnings = typed.warnings(kept)
    not_new = keys.loc[outcome != "added", table.touched_by]
    if (repeats := keys[among(keys[table.touched_by], not_new)].duplicated()).any():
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
        is_feedback = table.name in RATING_INPUTS and rules.columns(table.name).holds_back(column)
        kind = "labels" if typed.rows[name].dtype == "str" else "numbers"
        extras[header or column] = "feedback" if is_feedback else kind
        if is_feedback and name not in stored:
            warnings.append(
                f"{sheet.path}, column {header!r} looks like feedback, which would give the rating away, so it "
                f"is stored but kept from the models. To use it, add --factor {column}."
            )
        elif not header and name not in stored:
            warnings.append(f"{sheet.path}: a column with no name was stored as {column}. --ignore {column} drops it.")
    outcome = outcome.mask(early, "unchanged").reindex(index.union(list(sheet.ragged)), fill_value="rejected")
    return FileReport(sheet, layout.headers(sheet), extras, outcome, keys, rejects, warnings, int(early.sum()))
