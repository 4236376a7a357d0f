"""The Cypher that users have saved under a name, and the statements that they ran lately.

Both are in one file, which is no part of the record and has a lock of its own. So neither running nor saving a query
waits for a load or a training. `forget` holds that lock while it commits.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import BaseModel, Field

from ridegraph.errors import RideGraphError
from ridegraph.workspace.folder import Folder

HISTORY_LENGTH = 200


class KeptQuery(BaseModel):
    """One statement.

    Attributes:
        cypher: Its text. The values of its parameters are never kept.
        at: When it was saved, or last run.
        rows: How many rows that run gave. None for a text that was saved, or that a newer one replaced.
    """

    cypher: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    rows: int | None = None


class QueryBook(BaseModel):
    """The content of `queries/queries.json`.

    Attributes:
        saved: The saved statements, by name.
        history: The latest distinct statements, newest first.
    """

    saved: dict[str, KeptQuery] = {}
    history: list[KeptQuery] = []

    @staticmethod
    def file(folder: Folder) -> Path:
        """Return where a workspace keeps its queries."""
        return folder.path / "queries" / "queries.json"

    @classmethod
    def read(cls, folder: Folder) -> Self:
        """Return a workspace's queries, and raise `RideGraphError` if their file is damaged."""
        try:
            return cls.model_validate_json(cls.file(folder).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValueError as error:
            raise RideGraphError(f"{cls.file(folder)} is damaged. Restore it, or delete it to start anew.") from error

    def write(self, folder: Folder) -> None:
        """Store the queries by renaming a file into place, so that a reader never sees half. Hold `locked` for it."""
        partial = self.file(folder).with_suffix(".partial")
        partial.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        partial.replace(self.file(folder))

    def remember(self, query: KeptQuery) -> None:
        """Put a statement at the top of the history, in place of any earlier entry with its text."""
        self.history = [query, *(other for other in self.history if other.cypher != query.cypher)][:HISTORY_LENGTH]


@contextmanager
def locked(folder: Folder) -> Iterator[QueryBook]:
    """Yield a workspace's queries, and keep everyone else from changing them until the block ends."""
    with FileLock(folder.area("queries") / ".lock"):
        yield QueryBook.read(folder)
