"""Semantic patterns (PHINE section III-C1): Cypher queries whose edges become PyG `HeteroData`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from graph import cypher_files
from graph.counting import Pairs, Rows, packed, shares, text
from graph.stores.store import Store

ENTITIES = ("driver", "passenger", "spot")
_FramesByQuery = dict[str, list[tuple[tuple[str, str], pd.DataFrame]]]  # each with its source and target types


@dataclass(frozen=True)
class Pattern:
    """A semantic pattern, given as the query for its edges.

    Attributes:
        name: The name of its edge types in `HeteroData`.
        query: Cypher that returns source_type, source, target_type, target and weight, with each pair once.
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


class _Edges(NamedTuple):
    """The edges from one node type to another, whose ends are positions among each type's sorted ids."""

    types: tuple[str, str]
    pairs: Pairs
    weight: NDArray[np.float64]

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
        start types. Patterns that have the same edges share their tensors.
    """
    patterns = [*shipped_patterns(), *own]
    parts = {part.query: part for pattern in patterns for part in pattern.parts}
    frames = {query: list(_by_types(part.edges(store, version, before, spot_ids))) for query, part in parts.items()}
    ids, edges = _numbered(frames, spot_ids)
    del frames

    @cache
    def tensors(types: tuple[str, str], queries: tuple[str, ...]) -> tuple[Tensor, Tensor]:
        pairs, weight = _in_order([each for query in queries for each in edges[query] if each.types == types])
        index = torch.from_numpy(np.stack(pairs, dtype=np.int64))
        return index, torch.from_numpy(shares(pairs.source, weight)).float()

    data = HeteroData()
    data.pattern_starts = {pattern.name: pattern.starts for pattern in patterns}
    for entity in ENTITIES:
        data[entity].id = ids[entity].to_numpy(zero_copy_only=False)
        data[entity].num_nodes = len(ids[entity])
    for pattern in patterns:
        found = {(each.types, part.query) for part in pattern.parts for each in edges[part.query]}
        for types, sources in groupby(sorted(found), key=lambda each: each[0]):
            edge_type = data[types[0], pattern.name, types[1]]
            edge_type.edge_index, edge_type.edge_weight = tensors(types, tuple(query for _, query in sources))
    return data


def _by_types(edges: pd.DataFrame) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    """Yield each pair of node types that occurs, with its edges."""
    for source_type in edges["source_type"].unique():
        starts = edges["source_type"] == source_type
        for target_type in edges["target_type"][starts].unique():
            chosen = starts & (edges["target_type"] == target_type)
            yield (source_type, target_type), edges[["source", "target", "weight"]][chosen]


def _numbered(frames: _FramesByQuery, spot_ids: pd.Series) -> tuple[dict[str, pa.Array], dict[str, list[_Edges]]]:
    """Return each node type's sorted ids, and each query's edges in both directions. Every id is hashed once."""
    columns: defaultdict[str, list[pa.Array]] = defaultdict(list)
    for types, frame in (found for each in frames.values() for found in each):
        for entity, end in zip(types, ("source", "target"), strict=True):
            columns[entity].append(text(frame[end]))
    columns["spot"].append(text(spot_ids))  # a spot exists whether or not anyone has been there yet
    ids: dict[str, pa.Array] = {}
    places: dict[str, Iterator[Rows]] = {}
    for entity in ENTITIES:
        coded = pa.chunked_array(columns[entity], pa.large_string()).dictionary_encode().combine_chunks()
        order = pc.sort_indices(coded.dictionary).to_numpy()
        rank = np.argsort(order).astype(np.int32)
        ids[entity] = coded.dictionary.take(order)
        column_ends = np.cumsum([len(column) for column in columns[entity]], dtype=int)
        places[entity] = iter(np.split(rank[coded.indices], column_ends))
    edges: dict[str, list[_Edges]] = {query: [] for query in frames}
    for query, each in frames.items():
        for types, frame in each:  # in the order in which their columns were gathered
            pairs = Pairs(next(places[types[0]]), next(places[types[1]]))
            edges[query].append(_Edges(types, pairs, frame["weight"].to_numpy(np.float64)))
    return ids, {query: [*own, *(each.flipped() for each in own)] for query, own in edges.items()}


def _in_order(edges: list[_Edges]) -> tuple[Pairs, NDArray[np.float64]]:
    """Return the pairs and weights of all these edges, sorted by source and then by target."""
    pairs = Pairs(*(np.concatenate(end) for end in zip(*(each.pairs for each in edges), strict=True)))
    keys, weight = packed(pairs), np.concatenate([each.weight for each in edges])
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():  # a user's pattern may give a pair in both directions
        order = np.lexsort((weight, keys))
    return Pairs(pairs.source[order], pairs.target[order]), weight[order]
