"""Running a method of `Workspace` in a process that can be killed, and what a workspace holds afterwards.

The soak and the tests share this. Each process is forked from one server that has done the imports and nothing else.
"""

import gc
import json
import multiprocessing
import os
import pkgutil
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, NamedTuple, cast

import ladybug
import neo4j
import psutil
import pyarrow.parquet as pq

import ridegraph.jobs
from graph.stores.bolt import Bolt
from graph.stores.embedded import EmbeddedStore
from graph.stores.ladybug_file import connect
from ridegraph import Workspace
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.network.cache import write_embedded
from ridegraph.jobs.network.publish import holds_current
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.leftovers import outdated
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.stores import open_store

_FORKS = multiprocessing.get_context("forkserver")
_JOBS = [module.name for module in pkgutil.walk_packages(ridegraph.jobs.__path__, "ridegraph.jobs.")]
_FORKS.set_forkserver_preload([__name__, *_JOBS, "ridegraph.jobs.retrain.night", "torch._dynamo", "ladybug._lbug"])
_PATIENCE_SECONDS = 300
_VERBS = {"open": "write", "os.rename": "rename", "os.remove": "remove", "shutil.rmtree": "remove"}
_NEO4J_STEPS = {  # by the first pattern that a statement matches
    "claim Neo4j": "RideGraph.*REMOVE",
    "seal Neo4j": "RideGraph.*SET",
    "delete in Neo4j": "DELETE",
    "link in Neo4j": r"(CREATE|MERGE) [^\n]*->",
    "write in Neo4j": r"MERGE|SET|CREATE \(",
}


@dataclass(frozen=True)
class Command:
    method: str
    arguments: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)


class Running:
    """A command that stops before each step of writing that is of a new kind, until it is let go on or killed."""

    def __init__(self, workspace: Path, command: Command, *, stepping: bool) -> None:
        self._pipe, theirs = _FORKS.Pipe()
        self._process = _FORKS.Process(target=_work, args=(workspace, command, dict(os.environ), theirs, stepping))
        # A child would first run the main module again, and after one of Streamlit's tests that is a page.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self._process.start()
        finally:
            sys.modules["__main__"] = main
        self.pid = self._process.pid
        self.error: BaseException | None = None
        theirs.close()

    def steps(self) -> Iterator[str]:
        """The command is held until the next one is asked for. Afterwards, `error` is what it failed with."""
        while self._pipe.poll(_PATIENCE_SECONDS):
            try:
                step = self._pipe.recv()
            except EOFError:
                self._process.join()
                step = RuntimeError(f"The process ended with {self._process.exitcode}")
            if not isinstance(step, str):
                self.error = step
                return self._process.join()
            yield step
            self._pipe.send(None)
        raise TimeoutError("The command hangs")

    def finish(self) -> list[str]:
        steps = list(self.steps())
        if self.error:
            raise self.error
        return steps

    def kill(self, after: float = 0) -> bool:
        """SIGKILL, unless it ends within `after` seconds. Says whether that is what ended it."""
        self._process.join(after)
        self._process.kill()
        self._process.join()
        return self._process.exitcode == -signal.SIGKILL


@contextmanager
def running(workspace: Path, command: Command, *, stepping: bool = True) -> Iterator[Running]:
    process = Running(workspace, command, stepping=stepping)
    try:
        yield process
    finally:
        process.kill()


def run(workspace: Path, command: Command) -> list[str]:
    """Undisturbed. Returns its steps."""
    with running(workspace, command) as process:
        return process.finish()


def kill_at(workspace: Path, command: Command, step: str) -> None:
    with running(workspace, command) as process:
        if step not in process.steps() or not process.kill():
            raise AssertionError(f"{command.method} never came to {step!r}") from process.error


def _work(workspace: Path, command: Command, environment: dict[str, str], pipe: Connection, stepping: bool) -> None:
    os.environ.clear()
    os.environ.update(environment)
    warnings.simplefilter("ignore")
    gc.disable()  # a collection would copy every page that it shares with the server
    if stepping:
        _watch_writes(workspace.resolve(), pipe)
    try:
        getattr(Workspace(workspace), command.method)(*command.arguments, **command.options)
    except Exception as error:
        pipe.send(error)
    else:
        pipe.send(None)


def _watch_writes(workspace: Path, pipe: Connection) -> None:
    """A step is a file written, renamed or removed, as Python's audit events show, or a statement that writes rows.

    Of those alike within one commit, such as the files of a run or the batches of a statement, the first counts.
    Each is named after the number of commits before it.
    """
    seen: set[str] = set()
    commits = 0
    held = threading.RLock()  # a step holds back every thread that writes

    def reach(action: str) -> None:
        with held:
            if (step := f"{commits}: {action}") not in seen:
                seen.add(step)
                pipe.send(step)
                pipe.recv()

    def touch(verb: str, path: Path) -> None:
        nonlocal commits
        if workspace in path.parents and path.name not in (".lock", ".writer") and (verb != "remove" or path.exists()):
            area = path.relative_to(workspace).parts[0]
            if verb == "remove" and area in ("record", "graph", "runs"):
                reach("remove what is outdated")
            elif (verb, area) != ("write", ".pending"):  # which only says what is about to be written
                reach(f"{verb} {area}")
            commits += (verb, area) == ("rename", "manifest.json")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _VERBS and (event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            touch(_VERBS[event], Path(str(arguments[event == "os.rename"])))

    def opening(writer: pq.ParquetWriter, *arguments: Any, **options: Any) -> None:
        """Arrow opens its files unseen. Here one is begun, and has no footer."""
        open_parquet(writer, *arguments, **options)
        for file in psutil.Process().open_files():
            if file.path.endswith(".parquet") and getattr(file, "mode", "w") != "r":
                touch("write", Path(file.path))

    def watched(execute: Callable[..., Any], kinds: Mapping[str, str]) -> Callable[..., Any]:
        def executing(self: Any, statement: Any, *arguments: Any, **options: Any) -> Any:
            text = re.sub(r"//.*", "", str(statement))
            if kind := next((kind for kind, pattern in kinds.items() if re.search(pattern, text, re.DOTALL)), None):
                reach(kind)
            return execute(self, statement, *arguments, **options)

        return executing

    sys.addaudithook(audit)
    open_parquet, pq.ParquetWriter.__init__ = pq.ParquetWriter.__init__, opening
    for kind in (neo4j.Session, neo4j.Transaction, neo4j.ManagedTransaction):
        cast(Any, kind).run = watched(kind.run, _NEO4J_STEPS)
    cast(Any, ladybug.Connection).execute = watched(ladybug.Connection.execute, {"fill the embedded graph": "COPY|SET"})


class State(NamedTuple):
    rows: dict[str, str]  # each input table, as CSV
    graph: list[str] | None  # every node and relationship with its properties; None unless the store says it is whole


def state(workspace: Path) -> State:
    """Read without changing anything. An embedded graph that nobody has needed yet is built elsewhere."""
    folder = Folder(workspace)
    manifest = folder.manifest(or_new=True)
    record = Record(folder, manifest)
    rows = {name: record.table(name).to_csv(index=False) for name in TABLES if name in manifest.record}
    with open_store(folder, manifest, lambda *_: None) as store, TemporaryDirectory() as elsewhere:
        if manifest.graph is None or not holds_current(store, manifest):
            return State(rows, None)
        if not store.holds(manifest.graph):
            store = EmbeddedStore(Path(elsewhere), manifest.id)
            Path(elsewhere, manifest.graph).mkdir()
            write_embedded(folder, store, manifest, lambda *_: None)
        with _cypher(store.address(manifest.graph)) as ask:
            nodes = ask("MATCH (n) RETURN n")
            relationships = ask("MATCH (a)-[r]->(b) RETURN r, a.id, b.id, b.name")
    lines = (json.dumps([*_described(found), *ends], default=str) for found, *ends in nodes + relationships)
    return State(rows, sorted(line for line in lines if not line.startswith('["RideGraph"')))


def leftovers(workspace: Path) -> list[str]:
    """Hidden files, and files that belong to no committed change. Earlier states are no leftovers."""
    folder = Folder(workspace)
    manifest = folder.manifest()
    loads = set(Record(folder, manifest).table("loads").get("load", ()))
    hidden = (path for area in (".", "record", "rejects") for path in (workspace / area).glob(".*"))
    strays = [path for path in hidden if path.name != ".lock"]
    strays += [path for path in workspace.glob("rejects/*") if path.stem not in loads]
    committed = folder.manifest_file.stat().st_mtime
    strays += [path for path in outdated(workspace, manifest) if path.stat().st_mtime > committed]
    return [str(path.relative_to(workspace)) for path in strays]


@contextmanager
def _cypher(address: Mapping[str, Any]) -> Iterator[Callable[[str], list[Any]]]:
    if "bolt" in address:
        with Bolt(**address["bolt"]).driver() as driver:
            yield lambda text: [row.values() for row in driver.execute_query(text, database_="neo4j").records]
    else:
        with connect(address["path"], read_only=True) as connection:
            yield lambda text: list(cast(ladybug.QueryResult, connection.execute(text)))


def _described(found: Any) -> tuple[str, list[tuple[str, Any]]]:
    """A node's label or a relationship's type, and its properties, in one form for both engines."""
    label = found["_LABEL"] if isinstance(found, dict) else getattr(found, "type", None) or ":".join(found.labels)
    return label, sorted((key, _plain(value)) for key, value in found.items() if value is not None and key[0] != "_")


def _plain(value: Any) -> Any:
    if isinstance(value, list):  # an embedding: a repeated training is turned towards the first, which moves a last bit
        return [round(item, 4) for item in value]
    with suppress(AttributeError):
        value = value.to_native()
    return round(value, 9) if isinstance(value, float) else value
