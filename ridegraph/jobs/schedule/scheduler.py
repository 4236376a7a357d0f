"""The loop: one retrain at a time, until a signal."""

import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from logging import INFO, WARNING
from pathlib import Path
from queue import Empty, SimpleQueue

from apscheduler.events import EVENT_JOB_MAX_INSTANCES
from apscheduler.schedulers.background import BackgroundScheduler

from ridegraph.errors import InputError
from ridegraph.ingest.readers.decoding import check_encoding
from ridegraph.jobs.schedule.alarm import WEBHOOK_VARIABLE, check_webhook
from ridegraph.jobs.schedule.attempt import ScheduledRetrain
from ridegraph.jobs.schedule.cron import Cron, choose_zone
from ridegraph.jobs.schedule.log import Log
from ridegraph.jobs.schedule.quiet_inbox import quiet_inbox_alarm
from ridegraph.workspace.folder import Folder

_WAIT_MINUTES = 60  # for another writer
_WAKE_SECONDS = 30  # timers stand still while a machine sleeps, and do not see its clock being set


def schedule(
    workspace: Path,
    expression: str,
    *,
    timezone: str | None,
    inbox: Path | None,
    on_failure: str | None,
    now: bool,
    strict: bool,
    hours: float,
    quiet_days: float,
    encoding: str | None,
) -> dict[str, int]:
    """Returns how many retrains finished, failed, were interrupted and were skipped."""
    folder, log = Folder(workspace), Log()
    workspace_zone = folder.manifest(or_new=True).rules.timezone
    cron = Cron(expression, choose_zone(timezone or workspace_zone))
    if not 0 < hours < float("inf"):
        raise InputError(f"--time-limit {hours:g} is not a length of time. Give a number of hours above 0.")
    if not 0 <= quiet_days < float("inf"):
        raise InputError(f"--quiet-days {quiet_days:g} is not a number of days. Give one, or 0 for no such alarm.")
    if webhook := os.environ.get(WEBHOOK_VARIABLE):
        check_webhook(webhook)
    command = [sys.executable, "-P", "-m", "ridegraph", "retrain", "--workspace", str(folder.path)]
    if inbox:
        if not (inbox := inbox.expanduser().absolute()).is_dir():
            raise InputError(f"There is no folder {inbox}. Create it, or give another --inbox.")
        command += ["--inbox", str(inbox)]
    if encoding:
        command += ["--encoding", check_encoding(encoding)]
    command += ["--wait", str(_WAIT_MINUTES), "--json", *["--strict"] * strict]
    if not folder.manifest_file.exists():
        log(WARNING, "no_workspace", f"There is no workspace at {folder.path} yet. The first files loaded start one.")
    check_inbox = partial(quiet_inbox_alarm, folder, inbox, cron, quiet_days)
    return run_until_signalled(
        cron, ScheduledRetrain(command, folder.path, hours, on_failure, webhook, check_inbox), log, now=now
    )


def run_until_signalled(cron: Cron, attempt: ScheduledRetrain, log: Log, *, now: bool) -> dict[str, int]:
    counts, stop = Counter(finished=0, failed=0, interrupted=0, skipped=0), threading.Event()

    def announce_next() -> None:
        if (due := cron.after(datetime.now(UTC))) and not stop.is_set():
            due = due.astimezone(cron.zone)
            log(INFO, "waiting", f"The next retrain is at {due:%Y-%m-%d %H:%M %Z}.", next=due.isoformat())

    def retrain() -> None:
        if not stop.is_set():
            counts[attempt.run(log, stop)] += 1
            announce_next()

    def skip(_: object) -> None:
        counts["skipped"] += 1
        log(WARNING, "retrain_skipped", "The last retrain is still running, so this one was skipped.")

    scheduler = BackgroundScheduler(timezone=UTC)
    scheduler.add_listener(skip, EVENT_JOB_MAX_INSTANCES)
    first = {"next_run_time": datetime.now(UTC)} if now else {}
    scheduler.add_job(retrain, cron, max_instances=1, coalesce=True, misfire_grace_time=None, **first)
    with _signals() as received:
        settings = {"cron": cron.expression, "timezone": str(cron.zone), "workspace": str(attempt.workspace)}
        log(INFO, "started", "The scheduler has started.", **settings)
        if not now:
            announce_next()
        scheduler.start()
        try:
            while True:
                with suppress(Empty):
                    number = received.get(timeout=_WAKE_SECONDS)
                    break
                scheduler.wakeup()
            log(INFO, "stopping", f"Stopping on {signal.Signals(number).name}.")
        finally:
            stop.set()
            scheduler.shutdown(wait=True)
        log(INFO, "stopped", "The scheduler has stopped.", **counts)
    return dict(counts)


@contextmanager
def _signals() -> Iterator[SimpleQueue[int]]:
    """A SimpleQueue, because a handler that takes a lock may interrupt the code that holds it."""
    received: SimpleQueue[int] = SimpleQueue()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda number, _: received.put(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
