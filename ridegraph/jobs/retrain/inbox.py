"""The inbox: which of its files are new and finished, and moving a bad one aside."""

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
_STALLED = 86_400  # seconds


class InboxFile(NamedTuple):
    """A file as it stood at one moment."""

    name: str  # within the inbox, which may be mounted elsewhere tomorrow
    size: int
    modified: int  # nanoseconds

    @property
    def age(self) -> float:
        return time.time() - self.modified / 1e9


@dataclass(frozen=True)
class Inbox:
    path: Path
    done: list[InboxFile]  # dealt with on earlier nights
    ready: list[InboxFile]
    waiting: list[str]
    skipped: list[str]  # warnings
    troubles: list[str]

    @classmethod
    def survey(cls, path: Path, record: Record, settle: float) -> "Inbox":
        """A new file is ready once it has not changed for `settle` seconds, and no program has it open to write."""
        path = path.expanduser().resolve()
        if not path.is_dir():
            raise InputError(f"The inbox {path} is not a folder. Check --inbox, and that its disk is mounted.")
        found, skipped, troubles = _arrivals(path)
        known = set(record.table("inbox").itertuples(index=False, name=None))
        new = [arrival for arrival in found if arrival not in known]
        if new:
            time.sleep(min(max(settle - min(arrival.age for arrival in new), 0), settle))
        held = _open_to_write() if new else set()
        ready = [
            arrival
            for arrival in new
            if arrival.size
            and _look(path, arrival.name) == arrival
            and (path / arrival.name).resolve() not in held
            and not _UNFINISHED.search(arrival.name)
        ]
        waiting = [arrival for arrival in new if arrival not in ready]
        troubles += [
            f"{arrival.name} has been empty or unfinished for over a day. Export it again, or remove it."
            for arrival in waiting
            if arrival.age > _STALLED
        ]
        done = [arrival for arrival in found if arrival in known]
        return cls(path, done, ready, [arrival.name for arrival in waiting], skipped, troubles)

    def has_changed(self, arrival: InboxFile) -> bool:
        return _look(self.path, arrival.name) != arrival

    def remember(self, change: Transaction, arrivals: list[InboxFile]) -> None:
        """So that they need not be opened again. A file that is forgotten here is still known by its content."""
        stage(change, "inbox", pd.DataFrame([*self.done, *arrivals], columns=list(InboxFile._fields)))

    def set_aside(self, name: str, reason: str) -> str:
        """Move a file, never over another, and write the reason beside it. Returns where it is now."""
        place = first = self.path / SET_ASIDE / name
        place.parent.mkdir(parents=True, exist_ok=True)
        copies = 1
        while place.exists():
            copies += 1
            place = first.with_name(f"{copies}-{first.name}")
        place.with_name(f"{place.name}.reason.txt").write_text(f"{reason}\n", encoding="utf-8", errors="replace")
        (self.path / name).rename(place)
        return str(place)


def _arrivals(inbox: Path) -> tuple[list[InboxFile], list[str], list[str]]:
    """The files, with warnings about those that are no tables, and about those that someone must see to."""
    arrivals, others, troubles = [], [], []
    closed: list[Path] = []
    for file in in_order(walk(inbox, closed.append)):
        name = file.relative_to(inbox).as_posix()
        if name.startswith(f"{SET_ASIDE}/"):
            continue
        if not (is_named_like_a_table(file) or _UNFINISHED.search(file.name)):
            others.append(_shown(name))
        elif name != _shown(name):
            troubles.append(f"{_shown(name)} was not loaded, as its name is not UTF-8. Rename it.")
        elif os.access(file, os.R_OK) and (arrival := _look(inbox, name)):
            arrivals.append(arrival)
        elif os.path.lexists(file):
            closed.append(file)
    troubles += [f"{_shown(str(path))} cannot be opened. Check its permissions." for path in closed]
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
    return arrivals, [f"Skipped {listed}, not named like a table."] if others else [], troubles


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _look(inbox: Path, name: str) -> InboxFile | None:
    try:
        status = (inbox / name).stat()
    except OSError:
        return None
    return InboxFile(name, status.st_size, status.st_mtime_ns)


def _open_to_write() -> set[Path]:
    """As far as this user can see. Only Linux tells how a file was opened."""
    held = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            held |= {Path(f.path) for f in process.open_files() if getattr(f, "flags", 0) & (os.O_WRONLY | os.O_RDWR)}
    return held
