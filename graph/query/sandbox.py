"""Running a checked query in a process of its own, ended when it passes a limit on time or memory."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import psutil

from graph.errors import BadRequestError, GraphError
from graph.query.guard import CheckedQuery

_START_UP_SECONDS = 3  # the engine stops a slow query itself; this clock is for those it cannot stop


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int
    memory_mib: int


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool


def run_query(address: Mapping[str, Any], query: CheckedQuery, parameters: Mapping[str, Any], limits: Limits) -> Answer:
    if missing := sorted(query.parameters - parameters.keys()):
        raise BadRequestError(f"The query needs ${missing[0]}. Give it with --param {missing[0]}=VALUE.")
    used = {name: parameters[name] for name in query.parameters}
    times = {name: value.isoformat() for name, value in used.items() if isinstance(value, datetime)}
    request = {**address, **asdict(limits), "query": query.text, "parameters": used | times, "times": list(times)}
    try:
        encoded = json.dumps(request).encode()
    except TypeError as error:
        raise BadRequestError(f"A parameter cannot be used: {error}. Give JSON values or datetimes.") from error
    reply = json.loads(_supervise(encoded, limits))
    match reply.get("fault"):
        case None:
            return Answer(**reply)
        case "time":
            raise _too_slow(limits)
        case "memory":
            raise _too_large(limits)
        case "query":
            raise BadRequestError(f"The query failed: {reply['message']}")
        case _:
            raise GraphError(reply["message"])


def _supervise(request: bytes, limits: Limits) -> bytes:
    deadline = time.monotonic() + limits.seconds + _START_UP_SECONDS
    command = [sys.executable, "-P", "-m", "graph.query.worker"]  # -P: nothing is imported from the current folder
    unsent: bytes | None = request  # through a pipe, since it may hold a password
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as worker:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    reply, complaint = worker.communicate(unsent, timeout=0.02)
                    break
                unsent = None
                if time.monotonic() > deadline:
                    raise _too_slow(limits)
                with suppress(psutil.NoSuchProcess):
                    if worker.memory_info().rss > limits.memory_mib * 2**20:
                        raise _too_large(limits)
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
    if not reply:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise GraphError(f"The query's process ended without an answer. {last_line}".strip())
    return reply


def _too_slow(limits: Limits) -> BadRequestError:
    return BadRequestError(f"The query was stopped after {limits.seconds:g} s. Narrow it, or raise --timeout.")


def _too_large(limits: Limits) -> BadRequestError:
    return BadRequestError(
        f"The query was stopped for needing too much memory (the limit is {limits.memory_mib} MiB). Narrow it, or "
        "raise memory_mib under [query] in ridegraph.toml."
    )
