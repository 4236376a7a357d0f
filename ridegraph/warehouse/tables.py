"""Writing a frame to a table of the user's database, in one transaction."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from ridegraph.errors import InputError
from ridegraph.warehouse.database import WRITE_PASSWORD, Database

_PIECE = 50_000  # rows
_MARK = "written_by_ridegraph"  # the comment of a table that we made or, in SQLite, the name of a constraint
_POSTGRES_NAME_BYTES = 63  # it would cut a longer name short without a word
_TYPES: list[tuple[Callable[[pa.DataType], bool], sa.types.TypeEngine[Any]]] = [
    (pa.types.is_boolean, sa.Boolean()),
    (pa.types.is_integer, sa.BigInteger()),
    (pa.types.is_floating, sa.Double()),
    (pa.types.is_date, sa.Date()),
]


@dataclass(frozen=True)
class SqlTable:
    """A table to write to. Its name and its schema's are always quoted, so a dot or a capital is part of the name."""

    database: Database
    name: str
    schema: str | None = None

    @classmethod
    def named(cls, url: str | None, name: str | None, schema: str | None, flag: str = "--out-{}") -> Self:
        """Return the table that the user named. `flag` spells the options "sql" and "table" in error messages.

        Raises:
            InputError: The URL or the name is missing, or the URL is not one.
        """
        if not (url and name):
            raise InputError(
                f"A table is written with both {flag.format('sql')} and {flag.format('table')}. Give both."
            )
        return cls(Database(url, flag.format("sql"), WRITE_PASSWORD), name, schema or None)

    def __str__(self) -> str:
        return f"table {self.name!r}{f' of schema {self.schema!r}' if self.schema else ''} in {self.database}"

    def check(self) -> None:
        """Raise now if the database cannot be reached or the schema is not there, before the work that fills it."""
        with self.database.connect("write to", writes=True) as connection:
            self._check_names(connection, [])
            if self.schema and not sa.inspect(connection).has_schema(self.schema):
                raise InputError(f"{self.database} has no schema {self.schema!r}. Create it, or name another.")

    def write(self, frame: pd.DataFrame) -> None:
        """Make the table hold exactly these rows. Until the commit, and if it fails, readers see the earlier ones.

        A table with the same columns is refilled, so that its views, indexes and grants stay. One with other columns is
        made anew, but only if RideGraph made it.

        Raises:
            InputError: The table is the user's own and has other columns, or the database refuses a name or a value.
            RideGraphError: The database cannot be reached, or the connection was lost.
        """
        names = [str(name) for name in frame.columns]
        with self.database.connect(f"write table {self.name!r} in", writes=True) as connection:
            self._check_names(connection, names)
            rows = pa.table({f"c{i}": _storable(column) for i, (_, column) in enumerate(frame.items())})
            table = self._definition(connection, names, rows.schema)
            self._make_empty(connection, table)
            for piece in rows.to_batches(_PIECE):
                if len(piece):
                    _insert(connection, table, piece)
            connection.commit()

    def _check_names(self, connection: sa.Connection, columns: list[str]) -> None:
        if repeated := [name for name in columns if columns.count(name) > 1]:
            raise InputError(f"A table cannot have two columns named {repeated[0]!r}. Rename one, as with AS.")
        most = _POSTGRES_NAME_BYTES if connection.dialect.name == "postgresql" else float("inf")
        for name in (self.name, *columns):
            if not name or "\0" in name or len(name.encode()) > most:
                raise InputError(f"{name!r} cannot be a name in {self.database}. Choose a shorter or plainer one.")

    def _definition(self, connection: sa.Connection, names: list[str], schema: pa.Schema) -> sa.Table:
        """Return the table as it would be created. Its columns go by the keys in `schema`, which are safe to bind."""
        columns = [
            sa.Column(name, _sql_type(field.type), key=field.name, quote=True)
            for name, field in zip(names, schema, strict=True)
        ]
        mark = [sa.CheckConstraint("1 = 1", name=_MARK)] if connection.dialect.name == "sqlite" else []
        options: dict[str, Any] = {"schema": self.schema, "comment": _MARK, "quote": True, "quote_schema": True}
        return sa.Table(self.name, sa.MetaData(), *columns, *mark, **options)

    def _make_empty(self, connection: sa.Connection, table: sa.Table) -> None:
        """Create the table, or empty the one that is there."""
        catalogue, dialect = sa.inspect(connection), connection.dialect
        if not catalogue.has_table(self.name, self.schema):
            table.create(connection)
            return
        if dialect.name == "postgresql":  # two writers at once would leave the rows of both; readers are not held up
            quoted = dialect.identifier_preparer.format_table(table)
            connection.exec_driver_sql(f"LOCK TABLE {quoted} IN EXCLUSIVE MODE")
        found = {column["name"]: column["type"] for column in catalogue.get_columns(self.name, self.schema)}
        has_same_names = found.keys() == {column.name for column in table.columns}
        if self._can_be_made_anew(catalogue) and not (
            has_same_names and all(found[c.name].compile(dialect) == c.type.compile(dialect) for c in table.columns)
        ):
            table.drop(connection)
            table.create(connection)
        elif has_same_names:
            connection.execute(table.delete())
        else:
            raise InputError(
                f"The {self} is there already, with other columns than this result's, so it was left as it is. Name "
                "another table, or drop that one yourself."
            )

    def _can_be_made_anew(self, catalogue: sa.Inspector) -> bool:
        """Return whether RideGraph made the table, in a database that can roll back a DROP."""
        if catalogue.dialect.name == "sqlite":
            return any(check["name"] == _MARK for check in catalogue.get_check_constraints(self.name, self.schema))
        is_postgres = catalogue.dialect.name == "postgresql"
        return is_postgres and catalogue.get_table_comment(self.name, self.schema)["text"] == _MARK


def _storable(column: pd.Series) -> pa.Array:
    """Return a column as a yes or no, a number, a date, a time or text, with NaN as NULL."""
    values = pa.array(column, from_pandas=True)
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp("us", values.type.tz), safe=False)
    return values if any(fits(values.type) for fits, _ in _TYPES) else pa.array(column.astype("str"))


def _sql_type(kind: pa.DataType) -> sa.types.TypeEngine[Any]:
    if pa.types.is_timestamp(kind):
        return sa.DateTime(timezone=kind.tz is not None)
    return next((sql_type for fits, sql_type in _TYPES if fits(kind)), sa.Text())


def _insert(connection: sa.Connection, table: sa.Table, piece: pa.RecordBatch) -> None:
    """Add some rows, with COPY where the driver has it, which is many times quicker than INSERT."""
    if connection.dialect.driver != "psycopg":
        connection.execute(table.insert(), piece.to_pylist())
        return
    from psycopg import sql

    target = sql.Identifier(*filter(None, (table.schema, table.name)))
    columns = sql.SQL(", ").join(sql.Identifier(column.name) for column in table.columns)
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, ENCODING 'UTF8')").format(target, columns)
    content = io.BytesIO()
    csv.write_csv(piece, content, csv.WriteOptions(include_header=False))  # quotes all text, so "" is not NULL
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(statement) as copy:
        copy.write(content.getbuffer())
