"""Loading the inbox's new files into one change, each as a load of its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ridegraph.errors import InputError
from ridegraph.jobs.load import LoadRequest, check_files, stage_load
from ridegraph.jobs.retrain.inbox import Arrival, Inbox
from ridegraph.jobs.retrain.sorting import Sorted, sort_file
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.folder import Change
from ridegraph.workspace.loads import OUTCOMES, read_log
from ridegraph.workspace.record import Record


@dataclass
class Loading:
    change: Change
    inbox: Inbox
    report: RetrainReport
    progress: Progress
    changes_graph: bool = False
    finished: list[Arrival] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # the reason, by name

    def stage_all(self) -> None:
        kinds: dict[Arrival, Sorted] = {}
        for done, arrival in enumerate(self.inbox.ready):
            self.progress("Looking at new files", done, len(self.inbox.ready))
            if not os.access(self.inbox.path / arrival.name, os.R_OK):
                self.report.attention.append(f"{arrival.name} cannot be opened. Check its permissions.")
                continue
            with self._refusal(arrival):
                kinds[arrival] = sort_file(self.inbox.path, arrival.name, self.change.manifest.rules)
        for arrival in sorted(kinds, key=lambda arrival: kinds[arrival].turn):
            with self._refusal(arrival):
                self._stage(arrival, kinds[arrival])
        if self.finished:
            self.inbox.remember(self.change, self.finished)

    def _stage(self, arrival: Arrival, kind: Sorted) -> None:
        before = Record(self.change.folder, self.change.manifest)
        if not kind.digests:
            self.report.warnings.append(f"{arrival.name}: skipped, as it has a header and no rows.")
        elif not kind.digests <= set(read_log(before)["sha256"]):  # even if undone: it must not come back by itself
            request = LoadRequest([self.inbox.path / arrival.name], kind.table)
            intake = check_files(before, request, self.progress)
            if self.inbox.has_changed(arrival):
                self.report.waiting.append(arrival.name)
                return
            loaded, changes_graph = stage_load(self.change, before, request, intake)
            self.change.next_token()
            self.changes_graph |= changes_graph
            facts = {name: getattr(loaded, name) for name in ("table", "load", "rows_read", *OUTCOMES, "rejects_file")}
            self.report.loaded.append({"file": arrival.name} | facts)
            self.report.warnings.extend(loaded.warnings)
        self.finished.append(arrival)

    @contextmanager
    def _refusal(self, arrival: Arrival) -> Iterator[None]:
        """Only bad input is the file's fault. A full disk, say, ends the night and leaves the file where it is."""
        try:
            yield
        except InputError as error:
            if self.inbox.has_changed(arrival):
                self.report.waiting.append(arrival.name)
            else:
                self.refused[arrival.name] = str(error)
