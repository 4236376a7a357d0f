"""Cleaning the saved queries and the history of queries of what is erased."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ridegraph.jobs.data.forget.prose import Censor
from ridegraph.jobs.data.forget.traces import Traces
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.saved_queries import QueryBook, locked


@contextmanager
def cleaning_queries(folder: Folder, traces: Traces) -> Iterator[tuple[list[Path], list[str]]]:
    """Clean the stored queries, and yield what `foreseen_for_queries` would have returned.

    Commit the erasure inside the block. Once it has ended, no query that names these people is stored or can be.
    """
    if QueryBook.file(folder).parent.exists():
        with locked(folder) as book:
            yield _clean(folder, book, traces)
        return
    yield [], []
    if QueryBook.file(folder).parent.exists():  # the workspace's first query was stored meanwhile
        with locked(folder) as book:
            _clean(folder, book, traces)


def _clean(folder: Folder, book: QueryBook, traces: Traces) -> tuple[list[Path], list[str]]:
    foreseen = foreseen_for_queries(folder, traces)
    QueryBook.file(folder).with_suffix(".partial").unlink(missing_ok=True)  # which a killed command may have left
    if (cleaned := _cleaned(book, traces)) != book:
        cleaned.write(folder)
    return foreseen


def foreseen_for_queries(folder: Folder, traces: Traces) -> tuple[list[Path], list[str]]:
    """Return the file of queries if the erasure changes it, and a warning if it changes a saved one."""
    book = QueryBook.read(folder)
    cleaned = _cleaned(book, traces)
    changed = [repr(name) for name, query in cleaned.saved.items() if book.saved.get(name) != query]
    warning = f"These saved queries quoted what is erased, and need checking without it: {', '.join(changed)}."
    return [QueryBook.file(folder)] * (cleaned != book), [warning] * bool(changed)


def _cleaned(book: QueryBook, traces: Traces) -> QueryBook:
    """Return the saved queries without what is erased, and the history without the statements that quote it."""
    censor, ids = Censor(traces), {*traces.ids, *traces.rides}

    def rename(name: str) -> str:
        return re.sub(r"\S+", lambda word: censor.stand_in(word[0]) if word[0] in ids else word[0], censor.text(name))

    saved = {
        rename(name): one.model_copy(update={"cypher": censor.text(one.cypher)}) for name, one in book.saved.items()
    }
    return QueryBook(saved=saved, history=[one for one in book.history if censor.text(one.cypher) == one.cypher])
