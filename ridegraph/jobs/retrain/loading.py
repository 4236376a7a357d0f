"""Loading the inbox's new files in one transaction, each as a load that can be undone by itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ridegraph.errors import InputError, RideGraphError
from ridegraph.jobs.data.load import LoadRequest, check_files, stage_load
from ridegraph.jobs.retrain.inbox import Inbox, InboxFile
from ridegraph.jobs.retrain.sorting import InboxFileKind, sort_file
from ridegraph.results import LoadReport, Progress, RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.loads import OUTCOMES, read_log
from ridegraph.workspace.record.record import Record

_REPORTED = ("table", "load", "rows_read", *OUTCOMES, "rejects_file", "waiting")


def summary_of(file: str, loaded: LoadReport) -> dict[str, Any]:
    """Return a load's entry in `RetrainReport.loaded`."""
    return {"file": file} | {name: getattr(loaded, name) for name in _REPORTED}


@dataclass
class InboxLoader:
    """Stages the inbox's ready files, and notes in `report` what became of each.

    Attributes:
        changes_graph: Whether a staged load means that the graph must be written again.
        finished: The files that were loaded, or skipped as empty or loaded before.
        refused: Why each bad file cannot be loaded, by its name. The caller moves these aside.
    """

    transaction: Transaction
    inbox: Inbox
    report: RetrainReport
    progress: Progress
    encoding: str | None = None
    changes_graph: bool = False
    finished: list[InboxFile] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)

    def stage_all(self) -> None:
        """Stage every ready file, table by table, with late ratings and other updates last."""
        kinds: dict[InboxFile, InboxFileKind] = {}
        for done, file in enumerate(self.inbox.ready):
            self.progress("Looking at new files", done, len(self.inbox.ready))
            with self._refusing_on_error(file):
                kinds[file] = sort_file(self.inbox.path, file.name, self.transaction.manifest.rules, self.encoding)
        for file in sorted(kinds, key=lambda file: kinds[file].load_order):
            self._stage(file, kinds[file])
        if self.finished:
            self.inbox.remember(self.transaction, self.finished)

    def _stage(self, file: InboxFile, kind: InboxFileKind) -> None:
        before, checked = Record(self.transaction.folder, self.transaction.manifest), None
        request = LoadRequest([self.inbox.path / file.name], kind.table, encoding=self.encoding)
        if kind.digests <= set(read_log(before)["sha256"]):  # even if undone: it must not come back by itself
            why = "the same content was loaded before" if kind.digests else "it has a header and no rows"
            self.report.warnings.append(f"{file.name}: skipped, as {why}.")
            self.finished.append(file)
            return
        with self._refusing_on_error(file):
            checked = check_files(before, request, self.progress)
            if self.inbox.has_changed(file):
                raise InputError("It is still being written.")
        if checked is None or file.name in self.report.waiting:
            return
        loaded, changes_graph = stage_load(self.transaction, before, request, checked)
        self.transaction.next_token()
        self.changes_graph |= changes_graph
        self.report.loaded.append(summary_of(file.name, loaded))
        self.report.warnings.extend(loaded.warnings)
        if kind.only_updates and loaded.rejected:
            why = f" {loaded.rejects_file} says why." if loaded.rejects_file else ""
            self.report.attention.append(f"{loaded.rejected:,} rows of {file.name} were rejected.{why}")
        self.finished.append(file)

    @contextmanager
    def _refusing_on_error(self, file: InboxFile) -> Iterator[None]:
        """Turn an error into a refusal of this file, or into a wait if the file has changed meanwhile.

        No file may hold up the rest, even one that the reader trips over. A fault of the machine ends the retrain.
        """
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | MemoryError | RideGraphError) and not isinstance(error, InputError):
                raise
            if self.inbox.has_changed(file):
                self.report.waiting.append(file.name)
            elif isinstance(error, InputError):
                self.refused[file.name] = str(error)
            else:
                self.refused[file.name] = f"Reading it failed with {error!r}. `ridegraph load --debug` shows where."
