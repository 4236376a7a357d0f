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
    wall: float  # seconds
    cpu: float  # seconds
    peak: float  # GiB resident, sampled
    units: float = 1  # of work done, where two timings that are compared did different amounts


def measure(work: Callable[[], object], *, units: float = 1, own_memory: bool = True) -> Timing:
    """The peak counts whatever this process already holds, unless `own_memory` is off."""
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
    return together(measure_stages(*arguments).values())


def measure_stages(*arguments: object) -> dict[str, Timing]:
    """`ridegraph ARGUMENTS` in a process of its own, by the stages that it announces. The peaks are that process's."""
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
            stages[stage] = together([stages[stage], timing]) if stage in stages else timing
    if process.returncode:
        raise RuntimeError(f"ridegraph {' '.join(command[3:])} failed with {process.returncode}:\n{''.join(lines)}")
    return stages


def together(timings: Collection[Timing]) -> Timing:
    """One after the other."""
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
