"""The pattern network as a DGL heterograph. DGL is an optional extra."""

import os
from types import ModuleType
from typing import TYPE_CHECKING

from torch_geometric.data import HeteroData

from graph.errors import BadRequestError, GraphError

if TYPE_CHECKING:
    from dgl import DGLGraph


def import_dgl() -> ModuleType:
    """Return the `dgl` module, or raise GraphError with the command that installs it."""
    os.environ.setdefault("DGLBACKEND", "pytorch")  # unset, DGL prints a notice and writes to the home folder
    try:
        import dgl
    except (ImportError, OSError) as error:
        raise GraphError(
            f"DGL cannot be imported ({error}). Install RideGraph with its dgl extra: pip install '.[dgl]'"
        ) from error
    return dgl


def to_dgl(data: HeteroData) -> "DGLGraph":
    """Return a DGL heterograph with the same nodes and edges, in the same order.

    DGL's node data cannot hold text, so the nodes' ids are in the graph's `ids` attribute, by node type.

    Raises:
        BadRequestError: The network has no edge.
    """
    if not data.edge_types:
        raise BadRequestError("The network has no edge yet, and DGL cannot hold such a graph. Load more rides.")
    graph = import_dgl().heterograph(
        {edge_type: tuple(data[edge_type].edge_index) for edge_type in data.edge_types},
        {node_type: data[node_type].num_nodes for node_type in data.node_types},
    )
    for edge_type in data.edge_types:
        graph.edges[edge_type].data["edge_weight"] = data[edge_type].edge_weight
    graph.ids = {node_type: data[node_type].id for node_type in data.node_types}
    return graph
