"""`query`: a user's read-only Cypher, or a named query."""

import json
from collections.abc import Mapping
from typing import Any

from graph import cypher_files
from graph.query.guard import check_query
from graph.query.sandbox import Limits, run_query
from ridegraph.errors import InputError
from ridegraph.jobs.publish import reading_graph
from ridegraph.results import Progress, QueryResult
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.settings import overridden, read_settings
from ridegraph.workspace.stores import public_errors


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
        answer = run_query(store.address(str(manifest.graph)), checked, parameters, limits)
    return QueryResult(answer.columns, answer.rows, answer.truncated)


def _with_defaults(cypher: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """A named query declares `// param: name = default`. A parameter with no default is an id, and so is text."""
    parameters = {}
    for declaration in cypher_files.annotations(cypher, "param"):
        name, _, default = (part.strip() for part in declaration.partition("="))
        if default:
            parameters[name] = given.get(name, json.loads(default))
        elif name in given:
            parameters[name] = str(given[name])
    if unknown := sorted(given.keys() - parameters.keys()):
        raise InputError(f"This named query has no parameter {unknown[0]!r}. Leave it out.")
    return parameters
