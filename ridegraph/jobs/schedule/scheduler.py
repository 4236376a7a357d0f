"""The `schedule` command: check its flags, then run one retrain at a time until a signal comes."""

import os
import signal
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from logging import ERROR, INFO, WARNING
from pathlib import Path
from queue import Empty, SimpleQueue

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
    """Retrain at the times of a cron `expression` until a signal comes.

    Args:
        timezone: The zone of the expression. None means the workspace's, or else the machine's.
        inbox: The folder in which exports arrive. None leaves it to ridegraph.toml.
        on_failure: A shell command to run after a retrain that failed.
        now: Whether also to retrain at once.
        strict: Whether a retrain that needs attention counts as a failure.
        hours: The time limit of one retrain.
        quiet_days: How many days without a new file count as a failure, or 0 for no such alarm.
        encoding: The encoding of the inbox's files, if it is not UTF-8.

    Returns:
        How many retrains `finished`, `failed`, were `interrupted` and were `skipped`.

    Raises:
        InputError: A flag, or the webhook's address, is not valid.
    """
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
    command += ["--wait", str(_WAIT_MINUTES), "--json"]
    if strict:
        command.append("--strict")
    if not folder.manifest_file.exists():
        log(WARNING, "no_workspace", f"There is no workspace at {folder.path} yet. The first files loaded start one.")
    check_inbox = partial(quiet_inbox_alarm, folder, inbox, cron, quiet_days)
    retrain = ScheduledRetrain(command, folder.path, hours, on_failure, webhook, check_inbox)
    return run_until_signalled(cron, retrain, log, now=now)


def run_until_signalled(cron: Cron, retrain: ScheduledRetrain, log: Log, *, now: bool) -> dict[str, int]:
    """Run `retrain` at each of `cron`'s times, and at once if `now`. Return the count of each outcome.

    The retrain runs in a second thread while this one watches the clock, and a time that comes during a retrain is
    skipped. SIGINT, SIGTERM or SIGHUP interrupts the running retrain and ends the loop.
    """
    counts, stop = Counter(finished=0, failed=0, interrupted=0, skipped=0), threading.Event()

    def announce_next() -> datetime:
        due = cron.after(datetime.now(UTC))
        local = due.astimezone(cron.zone)
        log(INFO, "waiting", f"The next retrain is at {local:%Y-%m-%d %H:%M %Z}.", next=local.isoformat())
        return due

    def run_once() -> None:
        try:
            counts[retrain.run(log, stop)] += 1
        except Exception:  # the executor would keep it to itself
            log(ERROR, "scheduler", traceback.format_exc())
        if not stop.is_set():
            announce_next()

    with _signals() as received:
        settings = {"cron": cron.expression, "timezone": str(cron.zone), "workspace": str(retrain.workspace)}
        log(INFO, "started", "The scheduler has started.", **settings)
        due = datetime.now(UTC) if now else announce_next()
        executor, latest = ThreadPoolExecutor(max_workers=1), None
        try:
            while (number := _wait_for_signal(received, until=due)) is None:
                due = cron.after(datetime.now(UTC))  # from now, so that all the times missed while asleep count as one
                if latest is None or latest.done():
                    latest = executor.submit(run_once)
                else:
                    counts["skipped"] += 1
                    log(WARNING, "retrain_skipped", "The last retrain is still running, so this one was skipped.")
            log(INFO, "stopping", f"Stopping on {signal.Signals(number).name}.")
        finally:
            stop.set()
            executor.shutdown(wait=True)
        log(INFO, "stopped", "The scheduler has stopped.", **counts)
    return dict(counts)


def _wait_for_signal(received: SimpleQueue[int], until: datetime) -> int | None:
    """Return the number of the next signal, or None if the clock reaches `until` first."""
    while (seconds := (until - datetime.now(UTC)).total_seconds()) > 0:
        with suppress(Empty):
            return received.get(timeout=min(seconds, _WAKE_SECONDS))
    return None


@contextmanager
def _signals() -> Iterator[SimpleQueue[int]]:
    """Yield a queue that receives the stopping signals, and restore their handlers afterwards.

    It is a `SimpleQueue` because a handler that takes a lock may interrupt the code that holds that lock.
    """
    received: SimpleQueue[int] = SimpleQueue()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda number, _: received.put(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
