"""The one place that decides which supplied columns a model may see.

A column is withheld if it was ignored or has since been mapped to a field, if it looks like feedback or contact
details, or if training finds that it gives the rating away. `--factor` lets any of the last three through.
"""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from ml.history.data import RideData
from ridegraph.ingest.fields.contact_columns import hints_at_contacts, holds_contacts
from ridegraph.ingest.fields.headers import extra_name
from ridegraph.ingest.schema.tables import FACTOR, TABLES
from ridegraph.workspace.record.record import Record

Column = tuple[str, str]
"""A table, and the plain name of one of its supplied columns."""


def usable_columns(record: Record, table: str, rows: pd.DataFrame, learned: Collection[Column] = ()) -> pd.DataFrame:
    """Return rows of `table` without the columns that models and the graph may not see.

    A column that was stored as a factor may since have been mapped to a field, even to the rating, and is then
    withheld. A stored run that has `learned` from a column goes on reading it, unless the user has ignored it since.
    """
    rules = record.manifest.rules.columns(table)
    withheld = {extra_name(column, TABLES[table]) for column in (*rules.ignored, *rules.fields)}
    for column in (name.removeprefix(FACTOR) for name in rows.columns if name.startswith(FACTOR)):
        if column in rules.factors or (table, column) in learned:
            continue
        if rules.holds_back(column) or _holds_contacts(record, table, column, rows):
            withheld.add(column)
    return rows.drop(columns=[FACTOR + column for column in withheld], errors="ignore")


def _holds_contacts(record: Record, table: str, column: str, rows: pd.DataFrame) -> bool:
    """Say whether a column holds contact details. A few rows must be judged as the whole table would be."""
    name, whole = FACTOR + column, record.narrowed_from
    if rows[name].dtype.kind == "f" and not hints_at_contacts(column):
        return False
    return holds_contacts(table, column, (whole.columns(table, [name], in_order=False) if whole else rows)[name])


def feedback_columns(record: Record, columns: Collection[Column]) -> set[Column]:
    """Return those of `columns` that are stored, but withheld because their names look like feedback on rides."""
    rules = record.manifest.rules
    named_so = {(table, column) for table, column in columns if rules.columns(table).holds_back(column)}
    return {(table, column) for table, column in named_so if FACTOR + column in record.stored(table)}


def giveaway_columns(record: Record, data: RideData, unhappy_stars: float) -> dict[Column, str]:
    """Return the columns of `data` that give the rating away and were not asked for, each with a notice."""
    from ml.rating.leakage import find_giveaways

    notices = {}
    for found in find_giveaways(data, unhappy_stars):
        if found.column not in record.manifest.rules.columns(found.table).factors:
            notices[found.table, found.column] = (
                f"Column {found.column!r} of {found.table} was left out, because it seems to give the rating away: "
                f"{found.evidence}. If it is known whether or not a ride is rated, load the table again with "
                f"--factor {found.column}."
            )
    return notices


def without_columns(data: RideData, columns: Collection[Column]) -> RideData:
    """Return `data` without some of its supplied columns."""
    if not columns:
        return data

    def kept(table: str, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=[FACTOR + column for owner, column in columns if owner == table], errors="ignore")

    profiles = {entity: kept(f"{entity}s", rows) for entity, rows in data.profiles.items()}
    return replace(data, rides=kept("rides", data.rides), profiles=profiles)
