"""One scheduled retrain: run it in a process of its own, log how it went, and raise the alarm if it failed."""

import json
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
    command: Sequence[str]
    workspace: Path
    hours: float
    on_failure: str | None = field(repr=False)
    webhook: str | None = field(default=None, repr=False)
    check_inbox: Callable[[], str | None] | None = None  # gives the reason for an alarm, if exports have stopped

    def run(self, log: Log, stop: threading.Event) -> Outcome:
        log(INFO, "retrain_started", "Retraining.")
        started, said = time.monotonic(), deque[str](maxlen=_LINES_KEPT)

        def relay(line: str) -> None:
            said.append(line)
            if not line.startswith(("Warning: ", "Error: ")):  # the report has those
                log(INFO, "progress", line)

        try:
            ended = run_child(self.command, seconds=self.hours * 3600, stop=stop, on_stderr=relay)
        except OSError as error:
            said.append(f"It could not be started: {error}")
            ended = ChildResult(127, "", interrupted=False)
        report = _report(ended.output)
        details = {"exit_code": ended.code, "seconds": round(time.monotonic() - started, 1), "report": report}
        missing_data = self._missing_data(report) if ended.code == 0 and report else None
        if ended.code == 0 and report and not missing_data:
            attention = " ".join(report.get("attention", ()))
            plain = "Retrained." if report.get("changed") else "There was nothing new."
            log(WARNING if attention else INFO, "retrain_finished", attention or plain, **details)
            return "finished"
        if ended.interrupted and stop.is_set():
            log(WARNING, "retrain_interrupted", "Stopped part-way. The next retrain does the rest.", **details)
            return "interrupted"
        reason = missing_data or self._reason(ended, report, said)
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

    def _reason(self, ended: ChildResult, report: dict[str, Any], said: Sequence[str]) -> str:
        if ended.interrupted:
            return f"The retrain was stopped at its limit of {self.hours:g} hours. Raise --time-limit if it needs more."
        if stated := report.get("error") or " ".join(report.get("attention", ())):
            return str(stated)
        how = f"was killed by signal {-ended.code}" if ended.code < 0 else f"exited with {ended.code} and no report"
        return "\n".join([f"The retrain {how}{', as when memory runs out' * (ended.code == -9)}.", *said])


def _report(output: str) -> dict[str, Any]:
    """A library may have printed around it."""
    for line in reversed(output.split("\n")):
        with suppress(ValueError):
            if isinstance(found := json.loads(line, parse_constant=lambda _: None), dict):
                return found
    return {}
