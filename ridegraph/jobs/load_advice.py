"""What a load tells the user beyond each file's own warnings."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from ridegraph.ingest.intake import Account, Intake
from ridegraph.ingest.sheet import among
from ridegraph.workspace.record import Record
from ridegraph.workspace.traffic import is_ride

_OUTGROWN = 10  # rows for each visit that the grid was built from
_ALIKE_SHOWN = 3
_ENDED_WELL = r"(?i)complet|finish|done|drop|ended|success|paid|delivered|closed|finaliz|完成|^ok$"


def condensed(accounts: Sequence[Account]) -> list[str]:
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


def advice(before: Record, table: str, intake: Intake, *, simulated: bool) -> list[str]:
    told, rows = [], intake.table
    if before.manifest.simulated and not simulated:
        told.append("This workspace holds the simulated demo city. Give real rides a --workspace of their own.")
    if table != "rides":
        return told
    has_column = any("rating" in account.columns for account in intake.accounts)
    if rows["driver_id"].count() and not has_column and not rows["rating"].count():
        told.append("No column was recognised as the rating. If one holds it, load again with --map rating=COLUMN.")
    if statuses := _unknown_statuses(before.table("rides"), intake):
        told.append(
            f"Requests with the status {', '.join(map(repr, statuses[:8]))} were not taken as cancelled. If one means "
            "that no ride took place, load again with --cancelled STATUS."
        )
    if before.grid and len(rows) > _OUTGROWN * before.grid.visits:
        told.append(
            f"The {len(before.grid):,} spots were drawn from only {before.grid.visits:,} visits, and the data has "
            "outgrown them. `ridegraph rebuild --new-grid` draws finer ones, with new ids."
        )
    return told


def _unknown_statuses(stored: pd.DataFrame, intake: Intake) -> list[str]:
    """Those that come for the first time, and say neither that the ride ended well nor that it was cancelled."""
    rows = intake.rows[["status"]].dropna().drop_duplicates().assign(driver_id="any")
    new = rows.loc[is_ride(rows) & ~among(rows["status"], stored["status"]), "status"]
    return new[~new.str.contains(_ENDED_WELL)].str.slice(0, 40).tolist()
