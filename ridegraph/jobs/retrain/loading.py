"""Loading the inbox's new files into one change, each as a load of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ridegraph.errors import InputError, RideGraphError
from ridegraph.jobs.data.load import LoadRequest, check_files, stage_load
from ridegraph.jobs.retrain.inbox import Inbox, InboxFile
from ridegraph.jobs.retrain.sorting import InboxFileKind, sort_file
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.loads import OUTCOMES, read_log
from ridegraph.workspace.record.record import Record


@dataclass
class InboxLoader:
    change: Transaction
    inbox: Inbox
    report: RetrainReport
    progress: Progress
    encoding: str | None = None
    changes_graph: bool = False
    finished: list[InboxFile] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # the reason, by name

    def stage_all(self) -> None:
        kinds: dict[InboxFile, InboxFileKind] = {}
        for done, arrival in enumerate(self.inbox.ready):
            self.progress("Looking at new files", done, len(self.inbox.ready))
            with self._refusal(arrival):
                kinds[arrival] = sort_file(self.inbox.path, arrival.name, self.change.manifest.rules, self.encoding)
        for arrival in sorted(kinds, key=lambda arrival: kinds[arrival].turn):
            self._stage(arrival, kinds[arrival])
        if self.finished:
            self.inbox.remember(self.change, self.finished)

    def _stage(self, arrival: InboxFile, kind: InboxFileKind) -> None:
        before, request, intake = self._record(), self._request(arrival, kind), None
        if kind.digests <= set(read_log(before)["sha256"]):  # even if undone: it must not come back by itself
            why = "the same content was loaded before" if kind.digests else "it has a header and no rows"
            self.report.warnings.append(f"{arrival.name}: skipped, as {why}.")
            self.finished.append(arrival)
            return
        with self._refusal(arrival):
            intake = check_files(before, request, self.progress)
            if self.inbox.has_changed(arrival):
                raise InputError("It is still being written.")
        if intake is None or arrival.name in self.report.waiting:
            return
        loaded, changes_graph = stage_load(self.change, before, request, intake)
        self.change.next_token()
        self.changes_graph |= changes_graph
        facts = {
            name: getattr(loaded, name) for name in ("table", "load", "rows_read", *OUTCOMES, "rejects_file", "waiting")
        }
        self.report.loaded.append({"file": arrival.name} | facts)
        self.report.warnings.extend(loaded.warnings)
        if kind.only_updates and loaded.rejected:
            why = f" {loaded.rejects_file} says why." if loaded.rejects_file else ""
            self.report.attention.append(f"{loaded.rejected:,} rows of {arrival.name} were rejected.{why}")
        self.finished.append(arrival)

    def _record(self) -> Record:
        return Record(self.change.folder, self.change.manifest)

    def _request(self, arrival: InboxFile, kind: InboxFileKind) -> LoadRequest:
        return LoadRequest([self.inbox.path / arrival.name], kind.table, encoding=self.encoding)

    @contextmanager
    def _refusal(self, arrival: InboxFile) -> Iterator[None]:
        """No file may hold up the rest, even one that the reader trips over. A fault of the machine ends the night."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | MemoryError | RideGraphError) and not isinstance(error, InputError):
                raise
            if self.inbox.has_changed(arrival):
                self.report.waiting.append(arrival.name)
            elif isinstance(error, InputError):
                self.refused[arrival.name] = str(error)
            else:
                self.refused[arrival.name] = f"Reading it failed with {error!r}. `ridegraph load --debug` shows where."
