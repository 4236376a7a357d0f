"""Taking rows from a SQL database for `load` and `retrain`, and listing or stopping the queries that are pulled.

SQLAlchemy is slow to import, so it is imported only when a database is read.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import TableInMemory
from ridegraph.ingest.schema.rules import ColumnRules, letters, plain_name
from ridegraph.ingest.schema.tables import Table, table_named
from ridegraph.jobs.data.load_again import standing_loads
from ridegraph.jobs.data.load_memory import check_rows_fit
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.sql_sources import (
    SqlSource,
    read_sources,
    seen_rows,
    stage_source,
    stage_without_source,
)

if TYPE_CHECKING:
    from ridegraph.warehouse.database import Database

_PASSWORD_IN_QUERY = re.compile(r"\b(password|pwd)\s*=|://[^\s:/]*:[^\s/]+@", re.I)  # as dblink takes one
_LISTED = ["name", "table", "url", "statement", "changed_column", "since"]


@dataclass(frozen=True)
class Pull:
    """The rows that a query gave, and what to remember once they are stored.

    Attributes:
        rows: The rows that are to be loaded. There may be none.
        source: The query with how far it has now been read, or None if it has no changed column.
        seen: The digests of its last rows.
        warnings: What the user is told about the reading.
    """

    rows: TableInMemory
    source: SqlSource | None
    seen: np.ndarray
    warnings: Sequence[str] = ()

    def rows_for(self, table: Table, rules: ColumnRules, named: Sequence[str]) -> TableInMemory:
        """Return the rows without their changed column, unless it is a field or the user has said how to use it.

        It moves when a rating arrives, so as a factor it would tell a model which rides were rated, and when. `named`
        has the columns that this load's flags name.
        """
        if self.source is None:
            return self.rows
        column = self.source.changed_column
        joined = [*rules.fields, *rules.factors, *rules.ignored, *named]
        is_chosen = plain_name(column) in {plain_name(part) for each in joined for part in (each, *each.split("+"))}
        spellings = [each for name, field in table.fields.items() for each in (letters(name), *field.spellings)]
        if is_chosen or any(re.fullmatch(spelling, letters(column)) for spelling in spellings):
            return self.rows
        return replace(self.rows, rows=self.rows.rows.drop_columns(column))


def first_pull(
    url: str | None, query: str | None, changed_column: str | None, table: str, allow_rejects: bool, progress: Progress
) -> Pull:
    """Read every row of the query that `load --sql` names.

    Raises:
        InputError: An option is missing or wrong, or the query is refused or gives no rows.
        RideGraphError: The database cannot be reached, or the connection was lost.
    """
    from ridegraph.warehouse.database import READ_PASSWORD, Database

    if not (url and query and query.strip()):
        raise InputError("A database is read with both --sql URL and --query 'SELECT ...'. Give both.")
    database = Database(url, "--sql", READ_PASSWORD)
    if changed_column and _PASSWORD_IN_QUERY.search(query):
        raise InputError("The query seems to hold a password, and would be stored for `retrain`. Put it in a view.")
    name = "sql-" + hashlib.sha256("\n".join([table, database.address, query.strip()]).encode()).hexdigest()[:6]
    source = SqlSource(name, table_named(table).name, database.address, query, changed_column or "", allow_rejects)
    pull = _pull(database, source, np.empty(0, np.uint64), progress)
    if not len(pull.rows.rows):
        raise InputError(f"The query gave no rows in {database}, so nothing was loaded. Check its conditions.")
    if pull.source and database.has_secret:
        notice = f"The password is not stored. For `retrain` to pull from {database}, set {READ_PASSWORD}."
        return replace(pull, warnings=[notice])
    return pull


def next_pull(record: Record, source: SqlSource, progress: Progress) -> Pull:
    """Read the rows of a remembered query that are new or have changed. It raises as `first_pull` does."""
    from ridegraph.warehouse.database import READ_PASSWORD, Database

    return _pull(Database(source.url, "--sql", READ_PASSWORD), source, seen_rows(record, source.name), progress)


def stage_pull(transaction: Transaction, pull: Pull, sha256: str) -> None:
    """Remember how far a query has been read, in the transaction that has staged its rows and logged them."""
    if (source := pull.source) is None:
        return
    if not source.load:  # a load that only repeats an earlier one is undone through that one
        standing = standing_loads(Record(transaction.folder, transaction.manifest), source.table)
        source = replace(source, load=[transaction.token, *standing.loc[standing["sha256"] == sha256, "load"]][-1])
    stage_source(transaction, source, pull.seen)


def list_sources(folder: Folder) -> pd.DataFrame:
    """Return a row for each query that `retrain` pulls."""
    sources = pd.DataFrame(map(asdict, read_sources(Record(folder, folder.manifest()))), columns=_LISTED, dtype="str")
    return sources.rename(columns={"statement": "query"}).assign(
        since=sources["since"].str.replace(r"^\w+ ", "", regex=True)
    )


def stop_source(folder: Folder, name: str) -> None:
    """Stop pulling one query. The rows that came from it stay.

    Raises:
        InputError: No query of this name is pulled.
    """
    with begin_transaction(folder, "sources") as transaction:
        if name not in [source.name for source in read_sources(Record(folder, transaction.manifest))]:
            raise InputError(f"No query named {name!r} is pulled. `ridegraph sources` lists them.")
        stage_without_source(transaction, name)
        transaction.commit()


def _pull(database: "Database", source: SqlSource, seen: np.ndarray, progress: Progress) -> Pull:
    from ridegraph.ingest.readers.sql import Bookmark, read_query

    def on_piece(rows: int, size: int) -> None:
        progress("Reading from the database", rows, 0)
        check_rows_fit(rows, size)

    progress("Reading from the database", 0, 0)
    found = read_query(
        database, source.statement, source.changed_column or None, Bookmark(source.since, seen), on_piece
    )
    read = replace(source, changed_column=found.changed_column or "", since=found.bookmark.since)
    return Pull(TableInMemory(source.name, found.rows), read if found.changed_column else None, found.bookmark.seen)
