"""Reading a pattern's edges from Neo4j a page at a time, since a server may cap the memory of one transaction."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import pairwise

import neo4j
import numpy as np
import pandas as pd

from graph import cypher_files
from graph.cypher_files import quote

_PAGE = 200_000  # relationships that leave a page's sources. A built-in pattern has no more edges than that


def edge_pages(read: Callable[..., list[neo4j.Record]], query: str, before: datetime) -> Iterator[pd.DataFrame]:
    """Yield the edges of a pattern in frames. Each transaction reads those of one range of sources.

    Args:
        read: Runs a statement with parameters, and returns its records.
        query: One part of a built-in pattern. It must have `x.id AS source` for a node `(x:Label)` of its first MATCH.
        before: Its `$before`.
    """
    (variable,) = re.findall(r"(\w+)\.id AS source\b", query)
    label = quote(re.findall(rf"\({variable}:(\w+)", query)[0])
    statement = cypher_files.read("load/neo4j_edge_page", query=query, variable=variable, label=label)
    for first, last in _ranges(read, label):
        for chunk in read(statement, before=before, first=first, last=last):
            yield pd.DataFrame(dict(chunk))


def _ranges(read: Callable[..., list[neo4j.Record]], label: str) -> Iterator[tuple[str, str]]:
    """Yield the first and last id of each page of a label's nodes."""
    statement, after = cypher_files.read("load/neo4j_node_degrees", label=label), ""
    while (nodes := read(statement, after=after)[0])["keys"]:
        keys, after = nodes["keys"], nodes["keys"][-1]
        firsts = np.flatnonzero(np.diff(np.cumsum(nodes["degrees"]) // _PAGE, prepend=-1))
        yield from ((keys[first], keys[end - 1]) for first, end in pairwise([*firsts, len(keys)]))
