"""Running a program so that neither it nor anything that it starts outlives its time, or the scheduler."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

GRACE_SECONDS = 20.0  # from the interrupt to the kill
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ChildResult:
    code: int  # negative for a signal
    output: str
    interrupted: bool  # by `stop`, or for being overdue


def run_child(
    command: Sequence[str],
    *,
    seconds: float,
    stop: threading.Event,
    on_stderr: Callable[[str], None],
    stdin: str = "",
    environment: Mapping[str, str] | None = None,
) -> ChildResult:
    child = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | dict(environment or {}),
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # its own process group, which can be signalled whole
    )
    output: list[str] = []
    pipes = [
        threading.Thread(target=_write, args=(child.stdin, stdin), daemon=True),
        threading.Thread(target=_read, args=(child.stdout, output.append), daemon=True),
        threading.Thread(target=_read, args=(child.stderr, on_stderr), daemon=True),
    ]
    try:
        for thread in pipes:
            thread.start()
        deadline = time.monotonic() + seconds
        while child.poll() is None and time.monotonic() < deadline and not stop.wait(_POLL_SECONDS):
            pass
        if interrupted := child.poll() is None:
            _signal(child, signal.SIGINT)  # as Ctrl+C would, so that it removes what it has not committed
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
    finally:
        _signal(child, signal.SIGKILL)
        child.wait()
    for thread in pipes:
        thread.join(2)  # a process that left the group may still hold a pipe
    return ChildResult(child.returncode, "\n".join(output), interrupted)


def _signal(child: subprocess.Popen[str], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def _write(pipe: IO[str], text: str) -> None:
    with suppress(OSError), pipe:  # it need not read its input
        pipe.write(text)


def _read(pipe: IO[str], take: Callable[[str], None]) -> None:
    with pipe:
        for line in pipe:
            if line.strip():
                take(line.rstrip())
