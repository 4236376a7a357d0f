"""Running a checked query in a process of its own, ended when it passes a limit on time or memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import Any

import psutil

from graph.errors import BadRequestError, GraphError
from graph.query.guard import CheckedQuery
from graph.query.preparation import prepare

_START_UP_SECONDS = 3  # the engine stops a slow query itself; this clock is for those it cannot stop
_MAY_STILL_RUN = (
    "Neo4j was told to end it, but cannot do so in the middle of one large value, so it may still be running there. "
    "Restart the server if it stays busy."
)


@dataclass(frozen=True)
class Limits:
    """The most time and memory that a query may take before it is stopped, and the most rows that it returns."""

    seconds: float
    rows: int
    memory_mib: int


@dataclass(frozen=True)
class Answer:
    """A query's result, in JSON values. `truncated` says whether rows past the limit were left out."""

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool
    time_columns: list[int] = field(default_factory=list)  # the positions of those that hold times or dates


def _in_its_own_zone(moment: datetime) -> datetime:
    return moment.replace(tzinfo=None)


def run_query(
    address: Mapping[str, Any],
    query: CheckedQuery,
    parameters: Mapping[str, Any],
    limits: Limits,
    to_local: Callable[[datetime], datetime] = _in_its_own_zone,
) -> Answer:
    """Run a query in a process of its own, and return its rows.

    Args:
        address: Where the graph is, as `Store.address` gives it.
        query: The query, as `check_query` returned it.
        parameters: JSON values, dates or datetimes. Those that the query does not use are ignored.
        limits: The most time, rows and memory that it may take.
        to_local: Turns a time that has an offset into the city's time. By default the offset is dropped.

    Raises:
        BadRequestError: A parameter is missing, the query is wrong, or it passed a limit.
        GraphError: The store could not be read.
    """
    if missing := sorted(query.parameters - parameters.keys()):
        raise BadRequestError(f"The query needs ${missing[0]}. Give it with --param {missing[0]}=VALUE.")
    on_neo4j, used = "bolt" in address, {name: parameters[name] for name in query.parameters}
    statement = prepare(query.text, used, on_neo4j=on_neo4j, to_local=to_local)
    request = {**address, **asdict(limits), "query": statement.text}
    request |= {"parameters": statement.parameters, "properties": statement.properties}
    caveat = f" {_MAY_STILL_RUN}" if on_neo4j else ""
    reply = json.loads(_supervise(json.dumps(request, default=_tagged_time).encode(), limits, caveat))
    if "fault" not in reply:
        columns = [statement.headings.get(column, column) for column in reply["columns"]]
        return Answer(columns, reply["rows"], reply["truncated"], reply["time_columns"])
    if reply["fault"] == "store":
        raise GraphError(reply["message"])
    passed_limit = {"time": _too_slow(limits), "memory": _too_large(limits)}
    raise BadRequestError(passed_limit.get(reply["fault"], f"The query failed: {reply['message']}"))


def _tagged_time(value: object) -> dict[str, str]:
    """Return a date or time as JSON that the worker turns back into one."""
    if not isinstance(value, date):
        raise BadRequestError(f"A parameter cannot be a {type(value).__name__}. Give JSON values, dates or datetimes.")
    return {"$datetime" if isinstance(value, datetime) else "$date": value.isoformat()}


def _supervise(request: bytes, limits: Limits, caveat: str) -> bytes:
    """Send a new worker the request and return its reply. Past a limit, kill it and add `caveat` to the error."""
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
                    raise BadRequestError(_too_slow(limits) + caveat)
                with suppress(psutil.NoSuchProcess):
                    if worker.memory_info().rss > limits.memory_mib * 2**20:
                        raise BadRequestError(_too_large(limits) + caveat)
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
    if not reply:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise GraphError(f"The query's process ended without an answer. {last_line}".strip())
    return reply


def _too_slow(limits: Limits) -> str:
    return f"The query was stopped after {limits.seconds:g} s. Narrow it, or raise --timeout."


def _too_large(limits: Limits) -> str:
    return (
        f"The query was stopped for needing too much memory (the limit is {limits.memory_mib} MiB). Narrow it, or "
        "raise memory_mib under [query] in ridegraph.toml."
    )
