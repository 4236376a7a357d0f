"""`query`: a user's read-only Cypher, or a named query."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from graph import cypher_files
from graph.query.guard import check_query
from graph.query.sandbox import Limits, run_query
from ridegraph.errors import InputError
from ridegraph.ingest.rules import ReadingRules
from ridegraph.ingest.times import moment
from ridegraph.jobs.publish import reading_graph
from ridegraph.results import Progress, QueryResult
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.settings import overridden, read_settings


def query(
    folder: Folder,
    progress: Progress,
    cypher: str | None,
    name: str | None,
    parameters: Mapping[str, Any],
    limit: int | None,
    timeout: float | None,
) -> QueryResult:
    known = cypher_files.names("explore")
    if (cypher is None) == (name is None) or (name is not None and name not in known):
        raise InputError(f"Give either a Cypher query, or --name with one of {', '.join(known)}.")
    if cypher is None:
        cypher = cypher_files.read(f"explore/{name}")
        parameters = _with_defaults(cypher, parameters)
    settings = overridden(read_settings(folder.path).query, limit=limit, timeout=timeout)
    with public_errors():
        checked = check_query(cypher)
    with reading_graph(folder, progress) as (store, manifest):
        limits = Limits(settings.timeout, settings.limit, settings.memory_mib)
        stored = {key: _as_stored(key, value, checked.text, manifest.rules) for key, value in parameters.items()}
        answer = run_query(store.address(str(manifest.graph)), checked, stored, limits)
    return QueryResult(answer.columns, answer.rows, answer.truncated)


def _with_defaults(cypher: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """A named query declares each parameter as `// param: name` or `// param: name = default`."""
    declared = [line.replace(" ", "").partition("=") for line in cypher_files.annotations(cypher, "param")]
    if unknown := sorted(given.keys() - {name for name, _, _ in declared}):
        raise InputError(f"This named query has no parameter {unknown[0]!r}. Leave it out.")
    return {name: json.loads(default) for name, _, default in declared if default} | dict(given)


def _as_stored(name: str, value: Any, cypher: str, rules: ReadingRules) -> Any:
    """A value in the graph's own terms: times are local, and ids are text. Neo4j would silently match neither."""
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy and pandas
    if isinstance(value, datetime) and value.tzinfo:
        return moment(value, rules, f"--param {name}").tz_localize(None).to_pydatetime()
    if re.search(rf"\bid\s*(:|=|<>|(?i:IN))\s*\${re.escape(name)}\b", cypher) and value is not None:
        return [str(item) for item in value] if isinstance(value, list) else str(value)
    return value
