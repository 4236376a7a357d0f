"""`query`: a user's read-only Cypher, or a named query."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from graph import cypher_files
from graph.query.guard import check_query
from graph.query.sandbox import Limits, run_query
from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.ingest.schema.rules import ReadingRules
from ridegraph.jobs.network.cache import UpdatingError
from ridegraph.jobs.network.publish import reading_graph
from ridegraph.results import Progress, QueryResult
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.saved_queries import QueryBook
from ridegraph.workspace.settings import overridden, read_settings

_RETRIES = 2  # on a newer graph that was committed while the query ran; a retrain commits two


@dataclass(frozen=True)
class NamedQuery:
    """A query from `cypher/explore`, or one that a user has saved.

    A comment on its first line describes it. A line `// param: name = default` gives a parameter a default.
    """

    text: str

    @property
    def description(self) -> str:
        """What the query gives, in one line, which is empty if the query does not say."""
        found = re.match(r"// *(?! *param:)(.*)", self.text)
        return found[1] if found else ""

    @property
    def defaults(self) -> dict[str, Any]:
        """Each parameter's default, which is None for a parameter that must be given."""
        defaults = {}
        for line in cypher_files.annotations(self.text, "param"):
            name, _, default = line.partition("=")
            try:
                defaults[name.strip()] = json.loads(default or "null")
            except ValueError:
                remedy = "Write a number, or text in double quotes."
                raise InputError(f"The default in '// param: {line}' cannot be read. {remedy}") from None
        with public_errors():
            return defaults | dict.fromkeys(sorted(check_query(self.text).parameters - defaults.keys()))

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the given parameters and the others' defaults. Raise InputError for an unknown one."""
        if unknown := sorted(given.keys() - self.defaults.keys()):
            raise InputError(f"This named query has no parameter {unknown[0]!r}. Leave it out.")
        return {name: value for name, value in self.defaults.items() if value is not None} | dict(given)


def named_queries(folder: Folder | None = None) -> dict[str, NamedQuery]:
    """Return the queries in `cypher/explore`, and then those saved in a workspace if one is given, by name."""
    built_in = {name: cypher_files.read(f"explore/{name}") for name in cypher_files.names("explore")}
    saved = {name: query.cypher for name, query in sorted(QueryBook.read(folder).saved.items())} if folder else {}
    return {name: NamedQuery(text) for name, text in (built_in | saved).items()}


def query(
    folder: Folder,
    progress: Progress,
    cypher: str | None,
    name: str | None,
    parameters: Mapping[str, Any],
    limit: int | None,
    timeout: float | None,
) -> QueryResult:
    """Run a read-only query, and run it again if another command commits a newer graph meanwhile.

    Args:
        folder: The workspace.
        progress: Is told if the graph must be built first.
        cypher: The query's text. Give either this or `name`.
        name: The name of one of `named_queries`.
        parameters: The values of the query's parameters.
        limit: The most rows to return, or None for the workspace's setting.
        timeout: The most seconds that it may take, or None for the workspace's setting.

    Raises:
        InputError: The query is refused, is wrong, or passes a limit.
        UpdatingError: Another command is still changing the graph.
    """
    known = named_queries(None if cypher is not None and name is None else folder)
    if (cypher is None) == (name is None) or (name is not None and name not in known):
        raise InputError(f"Give either a Cypher query, or --name with one of {', '.join(known)}.")
    if cypher is None:
        cypher, parameters = known[str(name)].text, known[str(name)].with_defaults(parameters)
    settings = overridden(read_settings(folder.path).query, limit=limit, timeout=timeout)
    with public_errors():
        checked = check_query(cypher)
    limits, retries = Limits(settings.timeout, settings.limit, settings.memory_mib), _RETRIES
    while True:
        asked_of = folder.manifest().graph
        try:
            with reading_graph(folder, progress) as (store, manifest):
                rules, address = manifest.rules, store.address(str(manifest.graph))
                stored = {key: _as_stored(key, value, checked.text, rules) for key, value in parameters.items()}
                answer = run_query(address, checked, stored, limits, partial(local_time, rules=rules))
            return QueryResult(answer.columns, answer.rows, answer.truncated, answer.time_columns)
        except UpdatingError:
            if not retries or folder.manifest().graph == asked_of:
                raise
            retries -= 1


def typed_parameter(text: str) -> Any:
    """Return what a user typed for a parameter: a time or a JSON value if it is written like one, or else text."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?", text):
            return datetime.fromisoformat(text)
        if re.fullmatch(r'-?\d{1,18}(\.\d+)?|true|false|null|["\[{].*', text, flags=re.DOTALL):
            return json.loads(text)
    return text


def local_time(time: datetime, rules: ReadingRules) -> datetime:
    """Return a time that has an offset as the graph holds times: local to the city, with no zone."""
    return moment(time, rules, "The query's time").tz_localize(None).to_pydatetime()


def _as_stored(name: str, value: Any, cypher: str, rules: ReadingRules) -> Any:
    """Return a parameter as the graph holds it: times local, and ids as text. Neo4j would match nothing else."""
    value = _plain(value, rules)
    if re.search(rf"\b(id|name)\s*(:|=|<>|(?i:IN))\s*\${re.escape(name)}\b", cypher) and value is not None:
        return [str(item) for item in value] if isinstance(value, list) else str(value)
    return value


def _plain(value: Any, rules: ReadingRules) -> Any:
    """Return a value made of Python's own types, in which every time is local."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "M":
        value = value.astype("datetime64[us]")  # finer times would become whole numbers
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy and pandas
    if isinstance(value, list | tuple):
        return [_plain(item, rules) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, rules) for key, item in value.items()}
    return local_time(value, rules) if isinstance(value, datetime) and value.tzinfo else value
