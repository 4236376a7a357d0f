"""A database's URL, and connections to it whose errors are plain and hold no password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from ridegraph.errors import InputError, RideGraphError

READ_PASSWORD, WRITE_PASSWORD = "RIDEGRAPH_SQL_PASSWORD", "RIDEGRAPH_OUT_SQL_PASSWORD"
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|credential|odbc_connect|conninfo|dsn", re.I)
_HARMLESS_OPTION = re.compile(r"sslkey|ssl_key|.*(file|path)", re.I)  # these say where a secret is kept
_CONNECT_SECONDS = "30"
_FILE_ENGINES = ("sqlite", "duckdb")


class Database:
    """A database that the user named by its SQLAlchemy URL. As text, it is that URL without any secret.

    Args:
        url: The URL as it was given.
        flag: The flag or setting that gave it, for error messages.
        password_variable: The environment variable that holds the password, if the URL names a user and has none.

    Attributes:
        address: The URL without its password and secret options. Only this may be stored or shown.
        has_secret: Whether the URL as it was given held any.

    Raises:
        InputError: The text is not such a URL.
    """

    def __init__(self, url: str, flag: str, password_variable: str) -> None:
        self._flag, self.password_variable = flag, password_variable
        parsed = _parsed(url, flag)
        hidden = [key for key in parsed.query if _SECRET_OPTION.search(key) and not _HARMLESS_OPTION.fullmatch(key)]
        self.address = parsed._replace(password=None).difference_update_query(hidden).render_as_string()
        self.has_secret = bool(parsed.password or hidden)
        if parsed.username and not self.has_secret and os.environ.get(password_variable):
            parsed = parsed.set(password=os.environ[password_variable])
        secrets = [str(parsed.password or ""), *(value for key in hidden for value in parsed.normalized_query[key])]
        self._secrets = {form for text in secrets if text for form in (text, quote(text, safe=""), quote_plus(text))}
        self._url = parsed

    def __repr__(self) -> str:
        return self.address

    @contextmanager
    def connect(self, doing: str, *, writes: bool = False) -> Iterator[sa.Connection]:
        """Open a connection inside a transaction, which is rolled back unless the caller commits it.

        Args:
            doing: What it is for, worded to follow "Cannot" and to precede the address, such as "read from".
            writes: Whether it may change the database. If not, PostgreSQL and SQLite are told to refuse any change.

        Raises:
            InputError: The driver is missing, or the database refused a statement.
            RideGraphError: The database cannot be reached, or the connection was lost.
        """
        engine, is_connected = self._engine(writes), False
        try:
            with engine.connect() as connection:
                is_connected = True
                if engine.name == "sqlite":  # Python's driver would leave CREATE and DROP outside the transaction
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "PRAGMA query_only = ON")
                elif engine.name == "postgresql" and not writes:
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                yield connection
        except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", None) or error  # SQLAlchemy's own text quotes the statement
            said = f"Cannot {doing} {self}: {self._first_line(cause)}."
            # No cause is chained, since a traceback would show its text.
            if not is_connected:
                login = f", and the password, which can be set in {self.password_variable}" * bool(self._url.username)
                raise RideGraphError(f"{said} Check that the database is there{login}.") from None
            if _is_interruption(engine, cause):
                raise RideGraphError(f"{said} Try again once the database is free and can be reached.") from None
            raise InputError(f"{said} Check the names, and what this user is allowed to do.") from None
        finally:
            engine.dispose()

    def _engine(self, writes: bool) -> sa.Engine:
        url, kind = self._url, self._url.get_backend_name()
        if kind == "sqlite" and not writes and not url.query and not Path(str(url.database)).is_file():
            raise InputError(f"{url.database} does not exist. Check the path in {self._flag}.")  # or it would be made
        try:
            if kind == "postgresql" and "psycopg" in url.get_driver_name() and "connect_timeout" not in url.query:
                url = url.update_query_dict({"connect_timeout": _CONNECT_SECONDS})
            return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
        except ImportError as error:
            extra = "RideGraph with its postgres extra: pip install '.[postgres]'"
            package = extra if error.name == "psycopg" else f"the package that provides {error.name}"
            raise InputError(f"The driver for {url.drivername} is not installed. Install {package}.") from None
        except (sa.exc.SQLAlchemyError, ValueError, TypeError) as error:
            raise InputError(
                f"{self._flag} {self} cannot be used: {self._first_line(error)}. Check the URL, and that SQLAlchemy's "
                "dialect for that database is installed."
            ) from None

    def _first_line(self, error: BaseException) -> str:
        text = str(error)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text.strip().partition("\n")[0].rstrip(".")


def _parsed(text: str, flag: str) -> sa.URL:
    """Return the parts of a URL. An error never quotes it, as there is then no telling which part is the password."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            f"{flag} is not a database URL. Write it like postgresql://user@host/database or sqlite:///rides.db."
        ) from None
    if url.get_backend_name() in _FILE_ENGINES:
        if url.database in (None, "", ":memory:"):
            raise InputError(f"{flag} names no file. Write it like sqlite:///rides.db.")
        # A retrain may run in another folder.
        return url if "uri" in url.query else url.set(database=str(Path(str(url.database)).expanduser().absolute()))
    if isinstance(text, str) and re.search(r"[@?].*@", text, re.S):
        raise InputError(
            f"{flag} can be read in two ways. In a user's name or a password, write @ as %40 and ? as %3F."
        )
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _is_interruption(engine: sa.Engine, cause: BaseException) -> bool:
    """Return whether the same statement might succeed later. SQLite reports wrong SQL in the same class as that."""
    if engine.name == "sqlite":
        return getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"))
    driver = engine.dialect.loaded_dbapi
    return isinstance(cause, driver.OperationalError | driver.InterfaceError)
