"""Neo4j's vector indexes on the embeddings of drivers, passengers and spots."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import neo4j
import pyarrow as pa
import pyarrow.compute as pc

from graph import cypher_files
from graph.cypher_files import quote

_LARGEST = 4096  # dimensions that Neo4j can index


@contextmanager
def vector_indexes(
    run: Callable[..., list[neo4j.Record]], nodes: Mapping[str, pa.Table], held: Mapping[str, int | None]
) -> Iterator[None]:
    """Drop the indexes of another size before the block writes embeddings, and create those missing after.

    Args:
        run: Runs a statement on the database.
        nodes: What the block writes, for each label whose index must fit it.
        held: The vector size of each existing index. It matters, as an index silently skips vectors of other sizes.
    """
    wanted = {f"ridegraph_{label.lower()}_embedding": (label, _size(table)) for label, table in nodes.items()}
    changed = {name: (label, size) for name, (label, size) in wanted.items() if held.get(name) != size}
    for name in changed.keys() & held.keys():
        run(cypher_files.read("schema/neo4j_drop_index", name=quote(name)))
    yield
    for name, (label, size) in changed.items():
        if size and size <= _LARGEST:
            run(cypher_files.read("schema/neo4j_vector_index", name=quote(name), label=quote(label), size=str(size)))
    if changed:
        run(cypher_files.read("schema/neo4j_await_indexes"))


def _size(nodes: pa.Table) -> int | None:
    return pc.max(pc.list_value_length(nodes["embedding"])).as_py() if "embedding" in nodes.column_names else None
