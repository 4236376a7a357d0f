"""The time and memory that a piece of work takes, with that of the processes that it starts."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

import psutil

_SAMPLE_SECONDS = 0.1
_ANNOUNCING = "from ridegraph.cli import main, terminal; terminal._QUIET_SECONDS = 0; main.main()"


@dataclass(frozen=True)
class Timing:
    """What a piece of work took.

    Attributes:
        wall: Seconds by the clock.
        cpu: Seconds of CPU time.
        peak: The most resident memory that was sampled, in GiB.
        units: The amount of work done, for comparing timings that did different amounts.
    """

    wall: float
    cpu: float
    peak: float
    units: float = 1


def measure(work: Callable[[], object], *, units: float = 1, own_memory: bool = True) -> Timing:
    """Call `work` and return its timing. The peak counts what this process holds too, unless `own_memory` is off."""
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while True:
            held = psutil.Process().memory_info().rss if own_memory else 0
            peak = max(peak, held + int(_over_children(lambda child: child.memory_info().rss)))
            if ended.wait(_SAMPLE_SECONDS):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    cpu, started = _cpu_seconds(), time.perf_counter()
    try:
        work()
        wall, cpu = time.perf_counter() - started, _cpu_seconds() - cpu
    finally:
        ended.set()
        watcher.join()
    return Timing(wall, cpu, peak / 2**30, units)


def measure_command(*arguments: object) -> Timing:
    """Run `ridegraph ARGUMENTS` in a process of its own, and return its timing."""
    return in_sequence(measure_stages(*arguments).values())


def measure_stages(*arguments: object) -> dict[str, Timing]:
    """Run `ridegraph ARGUMENTS` in a process of its own, and return the timing of each stage that it announces.

    The peaks are those of that process.
    """
    stages: dict[str, Timing] = {}
    lines = ["Starting...\n"]
    command = [sys.executable, "-c", _ANNOUNCING, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:

        def next_line() -> None:
            assert process.stderr
            lines.append(process.stderr.readline())

        while lines[-1]:
            stage = next(line for line in reversed(lines) if line.endswith("...\n")).removesuffix("...\n")
            timing = measure(next_line, own_memory=False)
            stages[stage] = in_sequence([stages[stage], timing]) if stage in stages else timing
    if process.returncode:
        raise RuntimeError(f"ridegraph {' '.join(command[3:])} failed with {process.returncode}:\n{''.join(lines)}")
    return stages


def in_sequence(timings: Collection[Timing]) -> Timing:
    """Return the timing of these pieces of work done one after the other."""
    return Timing(sum(t.wall for t in timings), sum(t.cpu for t in timings), max(t.peak for t in timings))


def _cpu_seconds() -> float:
    ended = os.times()
    running = _over_children(lambda child: sum(child.cpu_times()[:4]))
    return time.process_time() + ended.children_user + ended.children_system + running


def _over_children(amount: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += amount(child)
    return total
