"""A sheet's rows while they are being typed, with a record of every value that was left out or changed."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ridegraph.ingest.fields.contact_columns import without_contacts
from ridegraph.ingest.fields.headers import ColumnLayout
from ridegraph.ingest.fields.times.split_columns import joined_time
from ridegraph.ingest.schema.rules import ColumnRules
from ridegraph.ingest.schema.sheet import Sheet, as_text, count


@dataclass(frozen=True)
class CellProblem:
    """Some cells of one column that have the same thing wrong with them.

    Attributes:
        name: The name that the column is stored under.
        rows: The cells' row numbers in the sheet.
        problem: The words for a message, as given to `TypedSheet.drop` or `TypedSheet.remark`.
    """

    name: str
    rows: pd.Index
    problem: str


@dataclass
class TypedSheet:
    """A sheet and its typed rows, which the readers of the fields fill in column by column.

    Every method takes a column by the `name` that it is stored under: a field, or an extra.

    Attributes:
        sheet: The cells as they were read.
        layout: Which column of the sheet holds what.
        rows: Every field of the table, then the extras, indexed like the sheet.
        rules: The user's choices for this table.
        faults: The values that were left out.
        remarks: The values that were kept or changed, and that the user should know of.
        notes: Warnings about the file as a whole, without its name.
        numbers: Each extra read as numbers, until `settle_extras` decides its type.
        times: Each extra that holds times, read in each possible date order, until then too.
    """

    sheet: Sheet
    layout: ColumnLayout
    rows: pd.DataFrame
    rules: ColumnRules
    faults: list[CellProblem] = field(default_factory=list)
    remarks: list[CellProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    numbers: dict[str, pd.Series] = field(default_factory=dict)
    times: dict[str, list[pd.Series]] = field(default_factory=dict)

    def column(self, name: str) -> int:
        """Return a column's position in the sheet. A place that has no column came from the path, and gets that."""
        positions = self.layout.fields | self.layout.extras
        return positions[name if name in positions else "path"]

    def header(self, name: str) -> str:
        """Return a column's header as the file spells it. Those of a time in several columns are joined by +."""
        return self.layout.headers(self.sheet).get(name, self.sheet.headers[self.column(name)])

    def cells(self, name: str) -> pd.Series:
        """Return a column's cells. A time in three or more columns is joined as text; one in two lacks its date."""
        if name in self.layout.spread:
            return joined_time([as_text(self.sheet.cells[i]) for i in self.layout.spread[name]])
        return self.sheet.cells[self.column(name)]

    def text(self, name: str) -> pd.Series:
        """Return a column's `cells` as text, even if its file holds numbers or times."""
        return as_text(self.cells(name))

    def written(self, name: str, rows: pd.Index) -> pd.Series:
        """Return some cells for a message: cut short, and without contact details that slipped into the column."""
        text = as_text(self.cells(name)[rows]).fillna("")
        if name in self.layout.days:
            text = (as_text(self.sheet.cells.loc[rows, self.layout.days[name]]).fillna("") + " " + text).str.strip()
        return without_contacts(text).str.slice(0, 40)

    def where(self, name: str, rows: pd.Series) -> str:
        """Name the file, row and column of the first cell for which `rows` is true."""
        return f"{self.sheet.path}, row {rows.idxmax()}, column {self.header(name)!r}"

    def put(self, name: str, values: pd.Series, problem: str, filled: pd.Series | None = None) -> None:
        """Store a column's values, and record a fault for each filled cell that gave none.

        Args:
            name: The column.
            values: Its value for every row, missing where the cell could not be read.
            problem: What is wrong with such a cell, as for `drop`.
            filled: Which cells should have given a value. By default, all that are not empty.
        """
        self.rows[name] = values
        self.drop(name, (self.cells(name).notna() if filled is None else filled) & values.isna(), problem)

    def drop(self, name: str, bad: pd.Series | np.ndarray, problem: str) -> None:
        """Leave out the values where `bad` is true, and record the fault. The rows stay.

        `problem` completes a sentence about one cell, as "is not a number" does.
        """
        if bad.any():
            self.faults.append(CellProblem(name, self.rows.index[bad], problem))
            self.rows[name] = self.rows[name].mask(bad)

    def remark(self, name: str, rows: pd.Series | np.ndarray, what: str) -> None:
        """Record what was done with the values where `rows` is true, for a warning.

        In `what`, each of {rating}, {time}, {place} and {row} becomes a count with that noun, such as "3 times".
        """
        if rows.any():
            self.remarks.append(CellProblem(name, self.rows.index[rows], what))

    def warnings(self, kept: pd.Index) -> list[str]:
        """Return the warnings about the file and its `kept` rows. A rejected row has its own reason instead."""
        path = self.sheet.path
        warnings = self.sheet.warnings + [f"{path}: {note}" for note in self.notes]
        for fault in self.faults:
            if len(rows := fault.rows.intersection(kept)):
                first = self.written(fault.name, rows[:1]).iloc[0]
                warnings.append(
                    f"{path}, column {self.header(fault.name)!r}: left out {count(len(rows), 'value')} and kept the "
                    f"rows. The first, {first!r} in row {rows[0]}, {fault.problem}."
                )
        for remark in self.remarks:
            if len(rows := remark.rows.intersection(kept)):
                counts = {noun: count(len(rows), noun) for noun in ("rating", "time", "place", "row")}
                what = remark.problem.format(**counts)
                warnings.append(f"{path}, column {self.header(remark.name)!r}: {what}. The first is in row {rows[0]}.")
        return warnings
