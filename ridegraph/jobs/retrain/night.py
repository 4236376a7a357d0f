"""One retrain, in up to three commits: the files, the models, and the cohorts. The next one finishes a killed one."""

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
from ridegraph.jobs.network.publish import build_cache, holds_current, publish, repair
from ridegraph.jobs.registry import stage_pruning
from ridegraph.jobs.retrain.inbox import Inbox
from ridegraph.jobs.retrain.loading import InboxLoader
from ridegraph.jobs.retrain.request import RetrainRequest
from ridegraph.jobs.retrain.warehouse import WarehouseSteps, scores_table
from ridegraph.jobs.retrain.weekly_report import report_folder, write_weekly_report
from ridegraph.results import Progress, RetrainReport
from ridegraph.workspace.commit import Transaction, begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.retrain_reports import read_reports, stage_report
from ridegraph.workspace.record.rides import stored_rides
from ridegraph.workspace.record.suspect_ratings import SuspectRatings
from ridegraph.workspace.settings import Settings, overridden, read_settings
from ridegraph.workspace.stores import open_store


def retrain(folder: Folder, request: RetrainRequest, progress: Progress) -> RetrainReport:
    """Load new files and a database's new rows, retrain the models if any are new, and draw the waves that are due.

    If it raises, the steps that it had committed stay, and the next call goes on from there.

    Returns:
        The report, which is also stored if anything was new.
    """
    started, settings = time.perf_counter(), read_settings(folder.path)
    policy = overridden(settings.retrain, window=request.window, wait=request.wait)
    settings = settings.model_copy(update={"retrain": policy})
    request.check(settings)
    scores_to = scores_table(policy)
    report_folder(folder, policy)  # a bad one is refused before anything is loaded
    inbox = request.inbox or (folder.path / Path(policy.inbox).expanduser() if policy.inbox else None)
    with begin_transaction(folder, "retrain", create=inbox is not None, wait=60 * policy.wait) as transaction:
        record = Record(folder, transaction.manifest)
        if request.trust_ratings is not None:
            period = parse_period(request.trust_ratings, "--trust-ratings")
            SuspectRatings(record).stage_trust(transaction, stored_rides(record), period)
            request = replace(request, force=True)
        report = _resume_report(record)
        is_due = request.force or report.changed or _has_new_data(transaction.manifest)
        found = Inbox.survey(inbox, record, policy.settle_seconds) if inbox else None
        if found:
            report.waiting, report.warnings = found.waiting, list(dict.fromkeys(report.warnings + found.skipped))
            report.attention = list(dict.fromkeys(report.attention + found.attention))
        with open_store(folder, transaction.manifest, progress) as store:
            steps = _RetrainSteps(transaction, store, settings, request, report, progress, started)
            if found and found.ready:
                steps.load(found)
            warehouse = WarehouseSteps(transaction, report, progress)
            steps.pull(warehouse)
            if transaction.manifest.record:
                repair(transaction, store, progress)  # even with nothing new: a killed load may leave half a graph
                if is_due or report.changed:
                    steps.update_models_and_cohorts()
                else:
                    write_weekly_report(transaction, policy, report, progress)
        if scores_to:
            warehouse.write_scores(scores_to)
    build_cache(folder, progress)
    warehouse.raise_failures()
    report.finished, report.seconds = True, report.seconds or round(time.perf_counter() - started, 1)
    return report


@dataclass
class _RetrainSteps:
    """The steps of a retrain, each of which commits. `started` is a reading of `time.perf_counter`."""

    transaction: Transaction
    store: Store
    settings: Settings
    request: RetrainRequest
    report: RetrainReport
    progress: Progress
    started: float

    def load(self, inbox: Inbox) -> None:
        """Load and commit the ready files, and only then move the bad ones aside."""
        self.store.check_writable()
        loader = InboxLoader(self.transaction, inbox, self.report, self.progress, self.request.encoding)
        loader.stage_all()
        refused = [{"file": name, "reason": reason, "moved_to": None} for name, reason in loader.refused.items()]
        told = {entry["file"] for entry in self.report.set_aside}  # by a retrain that was killed before moving them
        self.report.set_aside = [e for e in self.report.set_aside if e["file"] not in loader.refused] + refused
        self.report.attention += [f"{e['file']} was set aside. {e['reason']}" for e in refused if e["file"] not in told]
        self.report.changed |= bool(self.report.loaded or refused)
        if self.transaction.manifest.record:  # a bad file alone starts no workspace
            self._commit(graph_changed=loader.changes_graph or not holds_current(self.store, self.transaction.manifest))
        for entry in refused:
            with suppress(OSError):
                entry["moved_to"] = inbox.set_aside(str(entry["file"]), str(entry["reason"]))
            if not entry["moved_to"]:
                self.report.warnings.append(f"{entry['file']} could not be moved, so it will be tried every time.")

    def pull(self, warehouse: WarehouseSteps) -> None:
        """Load and commit the new and changed rows of the remembered queries, if there are any."""
        if warehouse.stage_pulls():
            self.store.check_writable()
            self.report.changed = True
            is_stale = not holds_current(self.store, self.transaction.manifest)
            self._commit(graph_changed=warehouse.changes_graph or is_stale)

    def update_models_and_cohorts(self) -> None:
        """Retrain the models and commit them, then draw the waves that are due and commit the finished report."""
        transaction, report = self.transaction, self.report
        report.changed, report.simulated = True, transaction.manifest.simulated
        self.store.check_writable()
        failure = None
        if self.request.force or _has_new_data(transaction.manifest):
            from ridegraph.jobs.intent.watch_state import stage_watch_state
            from ridegraph.jobs.retrain.models import stage_models  # torch takes seconds to import

            scored, failure = stage_models(transaction, self.store, self.settings, self.request, report, self.progress)
            report.pruned += stage_pruning(transaction, self.settings.retrain.keep_runs, only_retrained=True)
            transaction.update(retrained={} if failure else _input_versions(transaction.manifest))
            stage_watch_state(transaction)
            self._commit(graph_changed=scored)  # cohorts are drawn from committed scores and their graph
        waves, failures = stage_due_waves(transaction, self.progress)
        report.cohorts = [{key: getattr(wave, key) for key in ("name", "wave", "at", "size")} for wave in waves]
        report.warnings += [f"Cohort {wave.name!r}: {warning}" for wave in waves for warning in wave.warnings]
        report.attention += failures
        write_weekly_report(transaction, self.settings.retrain, report, self.progress)
        report.finished, report.seconds = True, round(time.perf_counter() - self.started, 1)
        self._commit(graph_changed=bool(waves))
        if failure:
            raise failure

    def _commit(self, *, graph_changed: bool) -> None:
        """Commit with the report. The graph goes last: Neo4j answers no query from its first write until the commit."""
        if self.report.changed:
            stage_report(self.transaction, self.report)
        if graph_changed:
            publish(self.transaction, self.store, self.progress)
        self.transaction.commit()


def _resume_report(record: Record) -> RetrainReport:
    """Return the report to fill in: that of a retrain that did not end, or else a new one."""
    now, last = datetime.now(UTC).isoformat(timespec="seconds"), read_reports(record, 1)
    if last and not last[0].finished:
        return replace(last[0], at=now, waiting=[])
    return RetrainReport(now, simulated=record.manifest.simulated)


def _has_new_data(manifest: Manifest) -> bool:
    return _input_versions(manifest) != manifest.retrained


def _input_versions(manifest: Manifest) -> dict[str, str]:
    """Return the input tables' versions, and a checksum of the rules that say which columns the models may use."""
    files = {table: version for table in TABLES if (version := manifest.version(table))}
    return files | {"rules": str(zlib.crc32(manifest.rules.model_dump_json().encode()))} if files else {}
