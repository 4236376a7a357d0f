"""Semantic patterns (PHINE section III-C1): Cypher queries whose edges become PyG `HeteroData`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch_geometric.data import HeteroData

from graph import cypher_files
from graph.counting import Pairs, Rows, shares, text
from graph.stores.store import Store

ENTITIES = ("driver", "passenger", "spot")
_Types = tuple[str, str]  # of an edge's source and target


@dataclass(frozen=True)
class Pattern:
    """A semantic pattern, given as the query for its edges.

    Attributes:
        name: The name of its edge types in `HeteroData`.
        query: Cypher that returns source_type, source, target_type, target and weight. A pair's weights are added up,
            and it is an edge if their sum is above zero.
    """

    name: str
    query: str

    @property
    def starts(self) -> list[str]:
        """The node types that an instance may start from."""
        return cypher_files.annotations(self.query, "start") or list(ENTITIES)

    @property
    def parts(self) -> list[Self]:
        """The queries that its UNION ALL joins. A part that two patterns share is read only once."""
        statements = re.sub(r"(?m)^//.*\n", "", self.query).split("\nUNION ALL\n")
        return [replace(self, query=statement.strip()) for statement in statements]

    def edges(self, store: Store, version: str, before: datetime, spot_ids: pd.Series) -> pd.DataFrame:
        """Return the pattern's edges before a local time. Users' patterns check theirs against `spot_ids`."""
        return store.edges(version, self.query, before)


class _Rows(NamedTuple):
    """A query's rows from one node type to another. Each id is held once, however many rows name it."""

    types: _Types
    source: pa.DictionaryArray
    target: pa.DictionaryArray
    weight: NDArray[np.float64]


class _Edges(NamedTuple):
    """The edges from one node type to another, whose ends are positions among each type's sorted ids."""

    types: _Types
    pairs: Pairs
    weight: NDArray[np.floating]

    def flipped(self) -> "_Edges":
        return _Edges(self.types[::-1], Pairs(self.pairs.target, self.pairs.source), self.weight)


def shipped_patterns() -> list[Pattern]:
    """Return the five patterns of the paper, from `cypher/patterns`."""
    return [Pattern(name, cypher_files.read(f"patterns/{name}")) for name in cypher_files.names("patterns")]


def read_patterns(
    store: Store, version: str, spot_ids: pd.Series, before: datetime, own: Sequence[Pattern] = ()
) -> HeteroData:
    """Return the network as it stood before a time. The result does not depend on the store or its order.

    Args:
        store: The store to read.
        version: The version of the graph, which the store must hold.
        spot_ids: The ids of all spots, visited or not.
        before: Only rides that started before this local time count.
        own: The user's patterns, which follow the built-in ones.

    Returns:
        A graph in which each node type has its sorted `id` array. An edge type is (source type, pattern, target
        type), with an `edge_weight` that sums to 1 over each source node. `pattern_starts` gives each pattern's
        start types. Patterns that have the same edges share their tensors. `edge_index` has 32 bits, to save room.
    """
    patterns = [*shipped_patterns(), *own]
    parts = {part.query: part for pattern in patterns for part in pattern.parts}
    ids, found = _numbered(
        {query: list(_by_types(part.edges(store, version, before, spot_ids))) for query, part in parts.items()},
        spot_ids,
    )
    queries_of: defaultdict[tuple[str, _Types], list[str]] = defaultdict(list)
    for pattern in patterns:
        for types, query in sorted({(each.types, part.query) for part in pattern.parts for each in found[part.query]}):
            queries_of[pattern.name, types].append(query)
    sources = {key: (key[1], tuple(queries)) for key, queries in queries_of.items()}  # equal where the edges are
    edges = {
        (types, queries): _summed([each for query in queries for each in found[query] if each.types == types])
        for types, queries in set(sources.values())
    }
    del found

    data = HeteroData()
    data.pattern_starts = {pattern.name: pattern.starts for pattern in patterns}
    # A spot exists whether or not anyone has been there yet. A person whose rides all came later does not.
    exists = {entity: np.full(len(ids[entity]), entity == "spot") for entity in ENTITIES}
    for each in edges.values():
        exists[each.types[0]][each.pairs.source] = True
    for entity in ENTITIES:
        data[entity].id = ids[entity].filter(exists[entity]).to_numpy(zero_copy_only=False)
        data[entity].num_nodes = len(data[entity].id)
    numbers = {entity: np.cumsum(exists[entity], dtype=np.int32) - 1 for entity in ENTITIES}
    tensors = {source: _tensors(edges.pop(source), numbers) for source in list(edges)}
    for (name, types), source in sources.items():
        index, weight = tensors[source]
        if len(weight):
            data[types[0], name, types[1]].edge_index, data[types[0], name, types[1]].edge_weight = index, weight
    return data


def _by_types(edges: pd.DataFrame) -> Iterator[_Rows]:
    """Yield the rows of each pair of node types that occurs."""
    for source_type in edges["source_type"].unique():
        starts = edges["source_type"] == source_type
        for target_type in edges["target_type"][starts].unique():
            rows = edges[["source", "target", "weight"]][starts & (edges["target_type"] == target_type)]
            source, target = (text(rows[end]).dictionary_encode() for end in ("source", "target"))
            yield _Rows((source_type, target_type), source, target, rows["weight"].to_numpy(np.float64))


def _numbered(rows: dict[str, list[_Rows]], spot_ids: pd.Series) -> tuple[dict[str, pa.Array], dict[str, list[_Edges]]]:
    """Return each node type's sorted ids, and each query's edges in both directions."""
    named: defaultdict[str, list[pa.Array]] = defaultdict(list, spot=[text(spot_ids)])
    for each in chain.from_iterable(rows.values()):
        named[each.types[0]].append(each.source.dictionary)
        named[each.types[1]].append(each.target.dictionary)
    ids: dict[str, pa.Array] = {}
    places: dict[str, Iterator[Rows]] = {}
    for entity in ENTITIES:
        coded = pa.chunked_array(named[entity], pa.large_string()).dictionary_encode().combine_chunks()
        order = pc.sort_indices(coded.dictionary).to_numpy()
        ids[entity] = coded.dictionary.take(order)
        list_ends = np.cumsum([len(names) for names in named[entity]], dtype=int)
        places[entity] = iter(np.split(np.argsort(order).astype(np.int32)[coded.indices], list_ends))
    next(places["spot"])  # those of `spot_ids`
    edges: dict[str, list[_Edges]] = {query: [] for query in rows}
    for query, of_query in rows.items():
        for types, source, target, weight in of_query:  # in the order in which their ids were gathered
            pairs = Pairs(next(places[types[0]])[source.indices], next(places[types[1]])[target.indices])
            edges[query].append(_Edges(types, pairs, weight))
    return ids, {query: [*own, *(each.flipped() for each in own)] for query, own in edges.items()}


def _summed(edges: list[_Edges]) -> _Edges:
    """Return each pair whose weights add up to more than zero, sorted, with its share of its source's total."""
    source, target = (np.concatenate(end) for end in zip(*(each.pairs for each in edges), strict=True))
    total = sparse.csr_array((np.concatenate([each.weight for each in edges]), (source, target)))
    total.eliminate_zeros()
    pairs = Pairs(*total.tocoo(copy=False).coords)
    return _Edges(edges[0].types, pairs, shares(pairs.source, total.data).astype(np.float32))


def _tensors(edges: _Edges, numbers: Mapping[str, Rows]) -> tuple[Tensor, Tensor]:
    """Return PyG's `edge_index` and `edge_weight`, with each node's new number from its type's `numbers`."""
    index = np.stack([numbers[entity][end] for entity, end in zip(edges.types, edges.pairs, strict=True)])
    return torch.from_numpy(index), torch.from_numpy(edges.weight)
