"""One scheduled retrain: run it in a process of its own, log how it went, and raise the alarm if it failed."""

import json
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from logging import ERROR, INFO, WARNING
from pathlib import Path
from typing import Any, Literal

from ridegraph.jobs.schedule.child import Ended, run_child
from ridegraph.jobs.schedule.log import Log, without_secrets

Outcome = Literal["finished", "failed", "interrupted"]

_ALARM_SECONDS = 300
_LINES_KEPT = 10
_LONGEST_VARIABLE = 2000


@dataclass(frozen=True)
class Attempt:
    command: Sequence[str]
    workspace: Path
    hours: float
    on_failure: str | None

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
            ended = Ended(127, "", interrupted=False)
        report = _report(ended.output)
        details = {"exit_code": ended.code, "seconds": round(time.monotonic() - started, 1), "report": report}
        if ended.code == 0 and report:
            attention = " ".join(report.get("attention", ()))
            plain = "Retrained." if report.get("changed") else "There was nothing new."
            log(WARNING if attention else INFO, "retrain_finished", attention or plain, **details)
            return "finished"
        if ended.interrupted and stop.is_set():
            log(WARNING, "retrain_interrupted", "Stopped part-way. The next retrain does the rest.", **details)
            return "interrupted"
        reason = self._reason(ended, report, said)
        log(ERROR, "retrain_failed", reason, **details)
        if self.on_failure:
            _alarm(self.on_failure, {"error": reason, "workspace": str(self.workspace), **details}, log, stop)
        return "failed"

    def _reason(self, ended: Ended, report: dict[str, Any], said: Sequence[str]) -> str:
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


def _alarm(command: str, details: dict[str, Any], log: Log, stop: threading.Event) -> None:
    """The details hold text from users' files, so they never enter the shell's. The command may hold a token."""
    details, said = without_secrets(details), deque[str](maxlen=_LINES_KEPT)
    variables = {
        f"RIDEGRAPH_{name.upper()}": str(details[name]).replace("\0", "")[:_LONGEST_VARIABLE]
        for name in ("error", "exit_code")
    }
    variables = {name: text.encode(errors="replace").decode() for name, text in variables.items()}
    try:
        code = run_child(
            ["/bin/sh", "-c", command],
            seconds=_ALARM_SECONDS,
            stop=stop,
            on_stderr=said.append,
            stdin=json.dumps(details) + "\n",
            environment=variables | {"RIDEGRAPH_WORKSPACE": details["workspace"]},
        ).code
    except OSError as error:
        code = 127
        said.append(str(error))
    if code:
        log(ERROR, "on_failure_failed", "\n".join(["The --on-failure command failed.", *said]), exit_code=code)
    else:
        log(INFO, "on_failure_ran", "Ran the --on-failure command.")
