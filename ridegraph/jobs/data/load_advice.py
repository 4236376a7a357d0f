"""What a load tells the user beyond each file's own warnings."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ridegraph.ingest.check_and_merge import MergedFiles
from ridegraph.ingest.file_report import FileReport
from ridegraph.workspace.record.record import Record

_OUTGROWN = 10  # rows for each visit that the grid was built from
_ALIKE_SHOWN = 3


def condensed(accounts: Sequence[FileReport]) -> list[str]:
    """A year of daily files says the same thing each day, which would bury the one warning that differs."""
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for account in accounts:
        for warning in account.warnings:
            general = warning.replace(str(account.sheet.path), "")
            kinds[re.sub(r"(?<!column )'[^']*'(?= in row|,)|[0-9][0-9,]*( \w+)?", "", general)].append(warning)
    shown = []
    for alike in kinds.values():
        shown += alike[:_ALIKE_SHOWN]
        if more := len(alike[_ALIKE_SHOWN:]):
            shown[-1] += f" Likewise in {more:,} more files, which `ridegraph loads --out FILE` lists."
    return shown


def advice(before: Record, table: str, intake: MergedFiles) -> list[str]:
    told, rows = [], intake.table
    if table != "rides":
        return told
    has_column = any("rating" in account.columns for account in intake.accounts)
    if rows["driver_id"].count() and not has_column and not rows["rating"].count():
        told.append("No column was recognised as the rating. If one holds it, load again with --map rating=COLUMN.")
    if before.grid and len(rows) > _OUTGROWN * before.grid.visits:
        told.append(
            f"The {len(before.grid):,} spots were drawn from only {before.grid.visits:,} visits, and the data has "
            "outgrown them. `ridegraph rebuild --new-grid` draws finer ones, with new ids."
        )
    return told
