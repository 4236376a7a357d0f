"""The time and memory that a piece of work takes, with that of the processes that it starts."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

_SAMPLE_SECONDS = 0.1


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
    """`ridegraph ARGUMENTS` in a process of its own, as a user runs it. The peak is that process's."""

    def work() -> None:
        command = [sys.executable, "-m", "ridegraph", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")

    return measure(work, own_memory=False)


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
