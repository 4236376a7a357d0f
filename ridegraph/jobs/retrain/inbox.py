"""The folder in which exports arrive: finding the files that are new and fully written, and moving a bad one aside."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from ridegraph.errors import InputError
from ridegraph.ingest.readers.sources import in_order, is_named_like_a_table, walk
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record, stage

SET_ASIDE = "set-aside"
_UNFINISHED = re.compile(r"\.(part|partial|filepart|crdownload|tmp|temp)(\.|$)", re.I)
_STALLED_SECONDS = 86_400


class InboxFile(NamedTuple):
    """A file as it stood at one moment. Two are equal if the file did not change in between.

    Attributes:
        name: Its path within the inbox, since the inbox may be mounted elsewhere tomorrow.
        size: Its size in bytes.
        modified: When it last changed, in nanoseconds since 1970.
    """

    name: str
    size: int
    modified: int

    @property
    def age(self) -> float:
        """Return the seconds since the file last changed."""
        return time.time() - self.modified / 1e9


@dataclass(frozen=True)
class Inbox:
    """What one look at the inbox found.

    Attributes:
        done: The files that earlier retrains dealt with.
        ready: The new files that are fully written.
        waiting: The names of the new files that are not.
        skipped: A warning about files that are not named like tables, if there are any.
        attention: Messages about files that someone must see to.
    """

    path: Path
    done: list[InboxFile]
    ready: list[InboxFile]
    waiting: list[str]
    skipped: list[str]
    attention: list[str]

    @classmethod
    def survey(cls, path: Path, record: Record, settle: float) -> "Inbox":
        """Look at the inbox, waiting up to `settle` seconds to see whether its new files are still growing.

        A new file is ready if it has not changed for `settle` seconds, no program has it open to write, and it is
        neither empty nor named like an unfinished download.

        Raises:
            InputError: `path` is not a folder.
        """
        path = path.expanduser().resolve()
        if not path.is_dir():
            raise InputError(f"The inbox {path} is not a folder. Check --inbox, and that its disk is mounted.")
        found, skipped, attention = _list_files(path)
        known = set(record.table("inbox").itertuples(index=False, name=None))
        new = [file for file in found if file not in known]
        if new:
            time.sleep(min(max(settle - min(file.age for file in new), 0), settle))
        held = _open_to_write() if new else set()
        ready = [
            file
            for file in new
            if file.size
            and _stat(path, file.name) == file
            and (path / file.name).resolve() not in held
            and not _UNFINISHED.search(file.name)
        ]
        waiting = [file for file in new if file not in ready]
        attention += [
            f"{file.name} has been empty or unfinished for over a day. Export it again, or remove it."
            for file in waiting
            if file.age > _STALLED_SECONDS
        ]
        done = [file for file in found if file in known]
        return cls(path, done, ready, [file.name for file in waiting], skipped, attention)

    def has_changed(self, file: InboxFile) -> bool:
        """Return whether the file has changed or gone since the survey."""
        return _stat(self.path, file.name) != file

    def remember(self, transaction: Transaction, files: list[InboxFile]) -> None:
        """Stage these files as dealt with, so that they need not be opened again.

        Files that have left the inbox drop off the list. The log of loads still knows them by their content.
        """
        stage(transaction, "inbox", pd.DataFrame([*self.done, *files], columns=list(InboxFile._fields)))

    def set_aside(self, name: str, reason: str) -> str:
        """Move a file to set-aside/, never over another, and write the reason beside it. Return its new path."""
        place = first = self.path / SET_ASIDE / name
        place.parent.mkdir(parents=True, exist_ok=True)
        copies = 1
        while place.exists():
            copies += 1
            place = first.with_name(f"{copies}-{first.name}")
        place.with_name(f"{place.name}.reason.txt").write_text(f"{reason}\n", encoding="utf-8", errors="replace")
        (self.path / name).rename(place)
        return str(place)


def _list_files(inbox: Path) -> tuple[list[InboxFile], list[str], list[str]]:
    """Return the readable tables, a warning about other files, and messages about those that someone must see to."""
    files, others, attention = [], [], []
    closed: list[Path] = []
    for entry in in_order(walk(inbox, closed.append)):
        name = entry.relative_to(inbox).as_posix()
        if name.startswith(f"{SET_ASIDE}/"):
            continue
        if not (is_named_like_a_table(entry) or _UNFINISHED.search(entry.name)):
            others.append(_printable(name))
        elif name != _printable(name):
            attention.append(f"{_printable(name)} was not loaded, as its name is not UTF-8. Rename it.")
        elif os.access(entry, os.R_OK) and (file := _stat(inbox, name)):
            files.append(file)
        elif os.path.lexists(entry):
            closed.append(entry)
    attention += [f"{_printable(str(path))} cannot be opened. Check its permissions." for path in closed]
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
    return files, [f"Skipped {listed}, not named like a table."] if others else [], attention


def _printable(name: str) -> str:
    """Return a name with any bytes that are not UTF-8 written as escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _stat(inbox: Path, name: str) -> InboxFile | None:
    try:
        status = (inbox / name).stat()
    except OSError:
        return None
    return InboxFile(name, status.st_size, status.st_mtime_ns)


def _open_to_write() -> set[Path]:
    """Return the files that are open for writing, as far as this user can see. Only Linux reports a file's mode."""
    held = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            held |= {Path(f.path) for f in process.open_files() if getattr(f, "flags", 0) & (os.O_WRONLY | os.O_RDWR)}
    return held
