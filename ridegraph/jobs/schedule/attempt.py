"""One scheduled retrain: run it in a process of its own, log how it went, and raise the alarm if it failed."""

import json
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from logging import ERROR, INFO, WARNING
from pathlib import Path
from typing import Any, Literal

from ridegraph.errors import RideGraphError
from ridegraph.jobs.schedule.alarm import call_webhook, run_failure_command
from ridegraph.jobs.schedule.child import ChildResult, run_child
from ridegraph.jobs.schedule.log import Log

Outcome = Literal["finished", "failed", "interrupted"]

_LINES_KEPT = 10


@dataclass(frozen=True)
class ScheduledRetrain:
    """How to run each retrain of a schedule, and whom to tell if it fails.

    Attributes:
        command: The program and its arguments. It prints its report as a line of JSON.
        hours: The time limit of one retrain.
        on_failure: The shell command to run after a failure.
        webhook: The address to post a failure to.
        check_inbox: Returns the reason for an alarm if exports have stopped arriving.
    """

    command: Sequence[str]
    workspace: Path
    hours: float
    on_failure: str | None = field(repr=False)
    webhook: str | None = field(default=None, repr=False)
    check_inbox: Callable[[], str | None] | None = None

    def run(self, log: Log, stop: threading.Event) -> Outcome:
        """Run one retrain to its end, its time limit or `stop`, and return how it went."""
        log(INFO, "retrain_started", "Retraining.")
        started, stderr_tail = time.monotonic(), deque[str](maxlen=_LINES_KEPT)

        def relay(line: str) -> None:
            stderr_tail.append(line)
            # The report repeats warnings and errors. They share stderr with progress as plain text, and are logged as
            # they come, long before the report, so only the prefix tells them apart. It decides nothing but this line.
            if not line.startswith(("Warning: ", "Error: ")):
                log(INFO, "progress", line)

        try:
            child = run_child(self.command, seconds=self.hours * 3600, stop=stop, on_stderr=relay)
        except OSError as error:
            stderr_tail.append(f"It could not be started: {error}")
            child = ChildResult(127, "", interrupted=False)
        report = _find_report(child.output)
        details = {"exit_code": child.code, "seconds": round(time.monotonic() - started, 1), "report": report}
        missing_data = self._missing_data(report) if child.code == 0 and report else None
        if child.code == 0 and report and not missing_data:
            attention = " ".join(report.get("attention", ()))
            plain = "Retrained." if report.get("changed") else "There was nothing new."
            log(WARNING if attention else INFO, "retrain_finished", attention or plain, **details)
            return "finished"
        if child.interrupted and stop.is_set():
            log(WARNING, "retrain_interrupted", "Stopped part-way. The next retrain does the rest.", **details)
            return "interrupted"
        reason = missing_data or self._failure_reason(child, report, stderr_tail)
        log(ERROR, "retrain_failed", reason, **details)
        details = {"error": reason, "workspace": str(self.workspace), **details}
        if self.webhook:
            call_webhook(self.webhook, details, log)
        if self.on_failure:
            run_failure_command(self.on_failure, details, log, stop)
        return "failed"

    def _missing_data(self, report: dict[str, Any]) -> str | None:
        """Return why a retrain that ran to its end has failed all the same: an export was refused, or none came."""
        if set_aside := report.get("set_aside"):
            return " ".join(f"{entry['file']} was set aside. {entry['reason']}" for entry in set_aside)
        try:
            return self.check_inbox() if self.check_inbox else None
        except (RideGraphError, OSError) as error:
            return f"Whether exports still arrive could not be checked: {error}"

    def _failure_reason(self, child: ChildResult, report: dict[str, Any], stderr_tail: Sequence[str]) -> str:
        """Return why the retrain failed: its time limit, what its report says, or else how its process ended."""
        if child.interrupted:
            return f"The retrain was stopped at its limit of {self.hours:g} hours. Raise --time-limit if it needs more."
        if stated := report.get("error") or " ".join(report.get("attention", ())):
            return str(stated)
        how = f"was killed by signal {-child.code}" if child.code < 0 else f"exited with {child.code} and no report"
        hint = ", as when memory runs out" if sys.platform != "win32" and child.code == -signal.SIGKILL else ""
        return "\n".join([f"The retrain {how}{hint}.", *stderr_tail])


def _find_report(output: str) -> dict[str, Any]:
    """Return the last JSON object in the output, or an empty one. A library may have printed around it."""
    for line in reversed(output.split("\n")):
        with suppress(ValueError):
            if isinstance(found := json.loads(line, parse_constant=lambda _: None), dict):
                return found
    return {}
