"""Semantic patterns (PHINE section III-C1): Cypher queries whose edges become PyG `HeteroData`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from graph import cypher_files
from graph.stores.store import Store

ENTITIES = ("driver", "passenger", "spot")


@dataclass(frozen=True)
class Pattern:
    name: str
    query: str  # returns source_type, source, target_type, target and weight, with each pair once

    @property
    def starts(self) -> list[str]:
        """The node types that an instance may start from."""
        return cypher_files.annotations(self.query, "start") or list(ENTITIES)

    def edges(self, store: Store, version: str, before: datetime, spot_ids: pd.Series) -> pd.DataFrame:
        return store.edges(version, self.query, before)


def shipped_patterns() -> list[Pattern]:
    return [Pattern(name, cypher_files.read(f"patterns/{name}")) for name in cypher_files.names("patterns")]


def read_patterns(
    store: Store, version: str, spot_ids: pd.Series, before: datetime, own: Sequence[Pattern] = ()
) -> HeteroData:
    """The network as it stood before a local time, the same whichever store holds it and in whatever order.

    Each node type has its sorted `id` array. An edge type is (source type, pattern, target type), with an
    `edge_weight` that sums to 1 over each source node. `pattern_starts` gives each pattern's start types.
    """
    patterns = [*shipped_patterns(), *own]
    edges = {pattern.name: _both_ways(pattern.edges(store, version, before, spot_ids)) for pattern in patterns}
    nodes = pd.concat([frame[["source_type", "source"]].drop_duplicates() for frame in edges.values()])
    ids = {entity: pd.Index(nodes.loc[nodes["source_type"] == entity, "source"]) for entity in ENTITIES}
    ids["spot"] = pd.Index(spot_ids)  # a spot exists whether or not anyone has been there yet
    ids = {entity: index.unique().sort_values() for entity, index in ids.items()}

    data = HeteroData()
    data.pattern_starts = {pattern.name: pattern.starts for pattern in patterns}
    for entity, index in ids.items():
        data[entity].id = index.to_numpy(dtype=object)
        data[entity].num_nodes = len(index)
    for name, frame in edges.items():
        for (source_type, target_type), rows in frame.groupby(["source_type", "target_type"]):
            source, target = ids[source_type].get_indexer(rows["source"]), ids[target_type].get_indexer(rows["target"])
            weight = rows["weight"].to_numpy(np.float64)
            order = np.lexsort((weight, target, source))
            source, target, weight = source[order], target[order], weight[order]
            edge_type = data[source_type, name, target_type]
            edge_type.edge_index = torch.from_numpy(np.stack([source, target]))
            edge_type.edge_weight = torch.from_numpy(weight / np.bincount(source, weight)[source]).float()
    return data


def _both_ways(edges: pd.DataFrame) -> pd.DataFrame:
    flipped = edges.rename(
        columns={"source_type": "target_type", "source": "target", "target_type": "source_type", "target": "source"}
    )
    return pd.concat([edges, flipped], ignore_index=True)
