"""A sheet's rows as they are being typed, with an account of every value that was left out or changed."""

from dataclasses import dataclass, field

import pandas as pd

from ridegraph.ingest.fields.contact_columns import without_contacts
from ridegraph.ingest.fields.headers import ColumnLayout
from ridegraph.ingest.fields.times.split_columns import joined_time
from ridegraph.ingest.schema.rules import ColumnRules
from ridegraph.ingest.schema.sheet import Sheet, count


@dataclass(frozen=True)
class CellProblem:
    name: str  # the stored column
    rows: pd.Index
    problem: str


@dataclass
class TypedSheet:
    sheet: Sheet
    layout: ColumnLayout
    rows: pd.DataFrame  # every field of the table, then the extras; indexed like the sheet
    rules: ColumnRules = field(default_factory=ColumnRules)
    faults: list[CellProblem] = field(default_factory=list)  # values left out
    remarks: list[CellProblem] = field(default_factory=list)  # values kept; the `problem` has a {noun} to be counted
    notes: list[str] = field(default_factory=list)  # about the file as a whole
    numbers: dict[str, pd.Series] = field(default_factory=dict)  # each extra as numbers, until its type is settled
    times: dict[str, list[pd.Series]] = field(default_factory=dict)  # the same for extra times, in each date order

    def column(self, name: str) -> int:
        """The position of a stored column. A place that has none came from the path."""
        positions = self.layout.fields | self.layout.extras
        return positions[name if name in positions else "path"]

    def header(self, name: str) -> str:
        return self.layout.headers(self.sheet).get(name, self.sheet.headers[self.column(name)])

    def text(self, name: str) -> pd.Series:
        if name in self.layout.spread:
            return joined_time([self.sheet.cells[i] for i in self.layout.spread[name]])
        return self.sheet.cells[self.column(name)]

    def written(self, name: str, rows: pd.Index) -> pd.Series:
        """Some cells, fit for a message: short, and without contact details that slipped into the wrong column."""
        text = self.text(name)[rows].fillna("")
        if name in self.layout.days:
            text = (self.sheet.cells.loc[rows, self.layout.days[name]].fillna("") + " " + text).str.strip()
        return without_contacts(text).str.slice(0, 40)

    def where(self, name: str, rows: pd.Series) -> str:
        """The first of some cells."""
        return f"{self.sheet.path}, row {rows.idxmax()}, column {self.header(name)!r}"

    def put(self, name: str, values: pd.Series, problem: str, filled: pd.Series | None = None) -> None:
        """Store a column. A cell that was `filled` and has no value is at fault."""
        self.rows[name] = values
        self.drop(name, (self.text(name).notna() if filled is None else filled) & values.isna(), problem)

    def drop(self, name: str, bad: pd.Series, problem: str) -> None:
        if bad.any():
            self.faults.append(CellProblem(name, bad.index[bad], problem))
            self.rows[name] = self.rows[name].mask(bad)

    def remark(self, name: str, rows: pd.Series, what: str) -> None:
        if rows.any():
            self.remarks.append(CellProblem(name, rows.index[rows], what))

    def warnings(self, kept: pd.Index) -> list[str]:
        """About the rows that were kept: a rejected one has its own reason."""
        path = self.sheet.path
        told = self.sheet.warnings + [f"{path}: {note}" for note in self.notes]
        for fault in self.faults:
            if len(rows := fault.rows.intersection(kept)):
                first = self.written(fault.name, rows[:1]).iloc[0]
                told.append(
                    f"{path}, column {self.header(fault.name)!r}: left out {count(len(rows), 'value')} and kept the "
                    f"rows. The first, {first!r} in row {rows[0]}, {fault.problem}."
                )
        for remark in self.remarks:
            if len(rows := remark.rows.intersection(kept)):
                what = remark.problem.format(
                    **{noun: count(len(rows), noun) for noun in ("rating", "time", "place", "row")}
                )
                told.append(f"{path}, column {self.header(remark.name)!r}: {what}. The first is in row {rows[0]}.")
        return told
