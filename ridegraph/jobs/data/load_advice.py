"""The warnings of a whole load: a short form of its files' own, and advice on what to do next."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ridegraph.ingest.file_report import FileReport
from ridegraph.jobs.data.load_checks import CheckedLoad
from ridegraph.workspace.record.record import Record

_OUTGROWN = 10  # a grid is too coarse once there are this many rows for each visit that it was built from
_ALIKE_SHOWN = 3
_PARTICULARS = re.compile(r"(?<!column )'[^']*'(?= in row|,)|[0-9][0-9,]*( \w+)?")  # quoted cells, and numbers


def condensed_warnings(file_reports: Sequence[FileReport]) -> list[str]:
    """Return the files' warnings, with at most three of each kind and a count of the rest.

    A year of daily files says the same thing each day, which would bury the one warning that differs. Warnings are
    plain text and carry no kind, so they are grouped by their wording: two are alike if they are equal once a regular
    expression has removed the numbers and the quoted cell values, and the file's path is gone too. Column names stay.
    Rewording a warning can therefore change how it is grouped, but the log of loads always keeps every one.
    """
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for file in file_reports:
        for warning in file.warnings:
            kinds[_PARTICULARS.sub("", warning.replace(str(file.sheet.path), ""))].append(warning)
    shown = []
    for alike in kinds.values():
        shown += alike[:_ALIKE_SHOWN]
        if more := len(alike[_ALIKE_SHOWN:]):
            shown[-1] += f" Likewise in {more:,} more files, which `ridegraph loads --out FILE` lists."
    return shown


def load_advice(before: Record, table: str, merged: CheckedLoad) -> list[str]:
    """Return advice on a load of rides in which no rating column was found, or whose rides have outgrown the grid."""
    if table != "rides":
        return []
    warnings: list[str] = []
    stored, rows = before.stored(table), merged.table

    def has(column: str) -> bool:
        return bool(rows[column].count() or (not merged.superseded and stored[column].count()))

    if not any("rating" in file.columns for file in merged.accounts) and not has("rating") and has("driver_id"):
        warnings.append("No column was recognised as the rating. If one holds it, load again with --map rating=COLUMN.")
    size = len(rows) if merged.superseded else len(stored) - len(merged.touched) + len(rows)
    if before.grid and size > _OUTGROWN * before.grid.visits:
        warnings.append(
            f"The {len(before.grid):,} spots were drawn from only {before.grid.visits:,} visits, and the data has "
            "outgrown them. `ridegraph rebuild --new-grid` draws finer ones, with new ids."
        )
    return warnings
