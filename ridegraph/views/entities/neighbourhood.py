"""The part of the graph around one driver, passenger, spot or ride. It is counted from the record, with no store."""

from collections.abc import Sequence

import pandas as pd

from ridegraph.views.entities.history import requests_of
from ridegraph.views.snapshot import Snapshot

Node = tuple[str, str]  # a type and an id
_ENDS = ["source_type", "source", "target_type", "target"]
_TYPES = {"passenger_id": "passenger", "driver_id": "driver", "from_spot": "spot", "to_spot": "spot"}
_NEAR_THE_CENTRE, _NEAR_THE_REST = 6, 4  # of each type


def edges_around(snapshot: Snapshot, centre: Node, expanded: Sequence[Node] = ()) -> pd.DataFrame:
    """Return the edges from a node to those whom it meets most often, and likewise from each `expanded` node.

    The centre's neighbours are also linked with each other, by its own rides.

    Returns:
        Edges with `source_type`, `source`, `target_type`, `target` and `weight`, which counts the rides that hold
            both ends. Only nodes of different types are linked.
    """
    edges = [_edges(snapshot, centre, _NEAR_THE_CENTRE, among_neighbours=centre[0] != "ride")]
    edges += [_edges(snapshot, node, _NEAR_THE_REST, among_neighbours=False) for node in expanded]
    return pd.concat(edges).groupby(_ENDS, sort=False)["weight"].max().reset_index()


def _edges(snapshot: Snapshot, node: Node, nearest: int, *, among_neighbours: bool) -> pd.DataFrame:
    """Return one node's edges. One that has no ride is linked by its unserved requests."""
    (entity, identity), requests = node, requests_of(snapshot, *node)
    rides = requests[requests["rode"]] if requests["rode"].any() else requests
    met = rides.melt("ride_id", list(_TYPES), "type", "id").dropna().astype("str")
    met = met.assign(type=met["type"].map(_TYPES)).drop_duplicates()
    met = met[met["type"] != entity]
    met = met.merge(met[["type", "id"]].value_counts().groupby("type").head(nearest).index.to_frame(index=False))
    met = pd.concat([met, met[["ride_id"]].drop_duplicates().assign(type=entity, id=identity)])
    source, target = (met.rename(columns={"type": f"{end}_type", "id": end}) for end in ("source", "target"))
    pairs = source.merge(target, on="ride_id").query("source_type < target_type")
    if not among_neighbours:
        pairs = pairs[(pairs["source_type"] == entity) | (pairs["target_type"] == entity)]
    return pairs[_ENDS].value_counts().reset_index(name="weight")
