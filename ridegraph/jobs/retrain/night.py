"""One night, in up to three commits: the files, the models, and the cohorts. The next night finishes a killed one."""

import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from graph.stores.store import Store
from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.cohorts.saving import stage_due_waves
from ridegraph.jobs.network.publish import holds_current, publish, repair
from ridegraph.jobs.registry import stage_pruning
from ridegraph.jobs.retrain.inbox import Inbox
from ridegraph.jobs.retrain.loading import InboxLoader
from ridegraph.jobs.retrain.request import RetrainRequest
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.retrain_reports import read_reports, stage_report
from ridegraph.workspace.record.rides import stored_rides
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.settings import RetrainSettings, Settings, overridden, read_settings
from ridegraph.workspace.stores import open_store


def retrain(folder: Folder, request: RetrainRequest, progress: Progress) -> RetrainReport:
    started, settings = time.perf_counter(), read_settings(folder.path)
    rules = overridden(settings.retrain, window=request.window, wait=request.wait)
    request.check(settings)
    inbox = request.inbox or (folder.path / Path(rules.inbox).expanduser() if rules.inbox else None)
    with begin_transaction(folder, "retrain", create=inbox is not None, wait=60 * rules.wait) as change:
        record = Record(folder, change.manifest)
        if request.trust_ratings is not None:
            period = parse_period(request.trust_ratings, "--trust-ratings")
            SuspectRatings(record).stage_trust(change, stored_rides(record), period)
            request = replace(request, force=True)
        report = _carried_over(record)
        is_owed = request.force or report.changed or _has_new_data(change.manifest)
        found = Inbox.survey(inbox, record, rules.settle_seconds) if inbox else None
        if found:
            report.waiting, report.warnings = found.waiting, list(dict.fromkeys(report.warnings + found.skipped))
            report.attention = list(dict.fromkeys(report.attention + found.troubles))
        with open_store(folder, change.manifest, progress) as store:
            night = _Night(change, store, settings, rules, request, report, progress, started)
            if found and found.ready:
                night.load(found)
            if change.manifest.record:
                repair(change, store, progress)  # even with nothing new: a killed load may have left Neo4j half written
                if is_owed or report.changed:
                    night.finish()
    report.finished, report.seconds = True, report.seconds or round(time.perf_counter() - started, 1)
    return report


@dataclass
class _Night:
    change: Transaction
    store: Store
    settings: Settings
    rules: RetrainSettings
    request: RetrainRequest
    report: RetrainReport
    progress: Progress
    started: float

    def load(self, inbox: Inbox) -> None:
        self.store.check_writable()
        loading = InboxLoader(self.change, inbox, self.report, self.progress, self.request.encoding)
        loading.stage_all()
        refused = [{"file": name, "reason": reason, "moved_to": None} for name, reason in loading.refused.items()]
        told = {entry["file"] for entry in self.report.set_aside}  # by a night that was killed before moving them
        self.report.set_aside = [e for e in self.report.set_aside if e["file"] not in loading.refused] + refused
        self.report.attention += [f"{e['file']} was set aside. {e['reason']}" for e in refused if e["file"] not in told]
        self.report.changed |= bool(self.report.loaded or refused)
        if self.change.manifest.record:  # a bad file alone starts no workspace
            self._commit(graph_changed=loading.changes_graph or not holds_current(self.store, self.change.manifest))
        for entry in refused:
            with suppress(OSError):
                entry["moved_to"] = inbox.set_aside(str(entry["file"]), str(entry["reason"]))
            if not entry["moved_to"]:
                self.report.warnings.append(f"{entry['file']} could not be moved, so it will be tried every time.")

    def finish(self) -> None:
        change, report = self.change, self.report
        report.changed, report.simulated = True, change.manifest.simulated
        self.store.check_writable()
        failure = None
        if self.request.force or _has_new_data(change.manifest):
            from ridegraph.jobs.retrain.models import stage_models  # torch takes seconds to import

            scored, failure = stage_models(
                change, self.store, self.settings, self.rules, self.request, report, self.progress
            )
            report.pruned += stage_pruning(change, self.rules.keep_runs, only_retrained=True)
            change.update(retrained={} if failure else _inputs(change.manifest))
            self._commit(graph_changed=scored)  # cohorts are drawn from committed scores and their graph
        waves, failures = stage_due_waves(change, self.progress)
        report.cohorts = [{key: getattr(wave, key) for key in ("name", "wave", "at", "size")} for wave in waves]
        report.warnings += [f"Cohort {wave.name!r}: {warning}" for wave in waves for warning in wave.warnings]
        report.attention += failures
        report.finished, report.seconds = True, round(time.perf_counter() - self.started, 1)
        self._commit(graph_changed=bool(waves))
        if failure:
            raise failure

    def _commit(self, *, graph_changed: bool) -> None:
        """The graph goes last, since Neo4j answers no query from its first write until the commit."""
        if self.report.changed:
            stage_report(self.change, self.report)
        if graph_changed:
            publish(self.change, self.store, self.progress)
        self.change.commit()


def _carried_over(record: Record) -> RetrainReport:
    """A new report, with whatever a night that did not end had done."""
    now, last = datetime.now(UTC).isoformat(timespec="seconds"), read_reports(record, 1)
    if last and not last[0].finished:
        return replace(last[0], at=now, waiting=[])
    return RetrainReport(now, simulated=record.manifest.simulated)


def _has_new_data(manifest: Manifest) -> bool:
    return _inputs(manifest) != manifest.retrained


def _inputs(manifest: Manifest) -> dict[str, str]:
    """The input tables' files, and the rules that say which of their columns the models may use."""
    files = {table: file for table, file in manifest.record.items() if table in TABLES}
    return files and files | {"rules": str(zlib.crc32(manifest.rules.model_dump_json().encode()))}
