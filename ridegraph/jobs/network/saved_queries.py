"""`queries`: saving Cypher under a name, and the history of what was run."""

import re
from contextlib import suppress

import pandas as pd

from graph import cypher_files
from graph.query.guard import check_query
from ridegraph.errors import InputError, RideGraphError
from ridegraph.jobs.network.query import NamedQuery
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.forgotten import Forgotten
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.saved_queries import KeptQuery, QueryBook, locked

STRING = re.compile(r"""(['"])((?:(?!\1)[^\\\n]|\\.)*)\1""")  # a literal of Cypher; group 2 is its escaped content
_LONG_WORD = re.compile(r"\w[\w@.+-]{4,}\w")
_LONGEST_NAME = 100


def save(folder: Folder, name: str, cypher: str, *, replace: bool) -> None:
    """Save a statement under a name. A text that it replaces goes to the history.

    Raises:
        InputError: The name is taken or not allowed, the statement is refused, or it names someone who was forgotten.
    """
    if not (name and name == name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{name!r} cannot name a query. Use up to {_LONGEST_NAME} characters, with no space at the ends."
        )
    if name in cypher_files.names("explore"):
        raise InputError(f"{name!r} is one of RideGraph's own named queries. Choose another name.")
    with public_errors():
        check_query(cypher)
    NamedQuery(cypher).with_defaults({})  # refuses a default that cannot be read
    folder.manifest()  # refuses a folder that is no workspace
    with locked(folder) as book:
        if _names_someone_forgotten(folder, f"{name!r} {cypher}"):
            raise InputError("The query names someone who was forgotten, so it cannot be kept. Take their id out.")
        if (earlier := book.saved.get(name)) and earlier.cypher != cypher.strip():
            if not replace:
                raise InputError(f"There is already a saved query {name!r}. Choose another name, or add --replace.")
            book.remember(earlier)
        book.saved[name] = KeptQuery(cypher=cypher.strip())
        book.write(folder)


def delete(folder: Folder, name: str) -> None:
    """Remove a saved query, and raise `InputError` if there is none of that name."""
    folder.manifest()
    with locked(folder) as book:
        if book.saved.pop(name, None) is None:
            raise InputError(f"There is no saved query {name!r}. `ridegraph queries list` shows those that there are.")
        book.write(folder)


def remember(folder: Folder, cypher: str, rows: int) -> None:
    """Add a statement that has run to the history, unless it names someone who was forgotten.

    A query does not fail because its history cannot be written, as in a workspace that its user may only read.
    """
    with suppress(OSError, RideGraphError), locked(folder) as book:
        if not _names_someone_forgotten(folder, cypher):
            book.remember(KeptQuery(cypher=cypher.strip(), rows=rows))
            book.write(folder)


def listed(folder: Folder) -> pd.DataFrame:
    """Return the `name`, `saved_at` and `cypher` of each saved query, by name."""
    folder.manifest()
    rows = [(name, query.at, query.cypher) for name, query in sorted(QueryBook.read(folder).saved.items())]
    dtypes = {"name": "str", "saved_at": "datetime64[s, UTC]", "cypher": "str"}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def history(folder: Folder) -> pd.DataFrame:
    """Return the `at`, `rows` and `cypher` of the latest distinct statements, newest first."""
    folder.manifest()
    rows = [(query.at, query.rows, query.cypher) for query in QueryBook.read(folder).history]
    dtypes = {"at": "datetime64[s, UTC]", "rows": "Int64", "cypher": "str"}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def unescaped(literal: re.Match[str]) -> str:
    """Return the text that a match of `STRING` stands for."""
    return re.sub(r"\\(.)", r"\1", literal[2])


def _names_someone_forgotten(folder: Folder, text: str) -> bool:
    """Return whether a string or a long word of the text is the id of someone forgotten, or of a ride of theirs."""
    words = pd.Series([*map(unescaped, STRING.finditer(text)), *_LONG_WORD.findall(text)], dtype="str")
    forgotten = Forgotten(Record(folder, folder.manifest()))
    return any(forgotten.includes(entity, words).any() for entity in ("passenger", "driver", "ride"))
