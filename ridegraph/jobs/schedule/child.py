"""Running a program so that neither it nor anything that it starts outlives its time, or the scheduler."""

import os
import signal
import subprocess
import sys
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
    """How a program ended.

    Attributes:
        code: Its exit code, or minus the number of the signal that killed it.
        output: Its standard output, without blank lines.
        interrupted: Whether it was told to stop, because of `stop` or for being overdue.
    """

    code: int
    output: str
    interrupted: bool


def run_child(
    command: Sequence[str],
    *,
    seconds: float,
    stop: threading.Event,
    on_stderr: Callable[[str], None],
    stdin: str = "",
    environment: Mapping[str, str] | None = None,
) -> ChildResult:
    """Run a program and wait for it. When it ends, kill whatever is left in its process group.

    Args:
        command: The program and its arguments.
        seconds: The time after which it is interrupted. It is killed `GRACE_SECONDS` later.
        stop: Interrupts it in the same way when set.
        on_stderr: Called, in another thread, with each line that it writes to stderr and that is not blank.
        stdin: Its standard input.
        environment: Variables to add to this process's own.

    Raises:
        OSError: The program could not be started.
    """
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
            _stop(child, at_once=False)  # as Ctrl+C would, so that it removes what it has not committed
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
    finally:
        _stop(child, at_once=True)
        child.wait()
    for thread in pipes:
        thread.join(2)  # a process that left the group may still hold a pipe
    return ChildResult(child.returncode, "\n".join(output), interrupted)


def _stop(child: subprocess.Popen[str], *, at_once: bool) -> None:
    """Interrupt or kill a program's process group. Windows has no such signals, so there its tree is killed."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL if at_once else signal.SIGINT)
    elif child.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True, check=False)


def _write(pipe: IO[str], text: str) -> None:
    with suppress(OSError), pipe:  # it need not read its input
        pipe.write(text)


def _read(pipe: IO[str], on_line: Callable[[str], None]) -> None:
    with pipe:
        for line in pipe:
            if line.strip():
                on_line(line.rstrip())
