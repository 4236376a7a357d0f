import os
import subprocess
import sys

import pytest
import torch

from ridegraph import RideGraphError
from tests.samples import RIDES, needs_dgl, write

pytestmark = pytest.mark.slow


@needs_dgl
@pytest.mark.parametrize("before", [None, "2024-01-01"])
def test_the_dgl_graph_is_the_pyg_one(workspace, tmp_path, before):
    workspace.load(write(tmp_path, RIDES))
    graph, data = workspace.dgl_graph(before=before), workspace.hetero_data(before=before)
    assert set(graph.ntypes) == {"driver", "passenger", "spot"}
    for node_type in data.node_types:
        assert graph.num_nodes(node_type) == data[node_type].num_nodes
        assert list(graph.ids[node_type]) == list(data[node_type].id)
    assert graph.num_edges() == data.num_edges
    for edge_type in data.edge_types:
        assert torch.equal(torch.stack(graph.edges(etype=edge_type)), data[edge_type].edge_index)
        assert torch.equal(graph.edges[edge_type].data["edge_weight"], data[edge_type].edge_weight)


@needs_dgl
def test_a_network_with_no_edge_is_refused_in_words(workspace, tmp_path):
    workspace.load(write(tmp_path, "passenger_id,start_at,start_lat,start_lon\nann,2024-01-01 10:00,45,10\n"))
    with pytest.raises(RideGraphError, match="no edge yet"):
        workspace.dgl_graph(before="2024-01-01")


@needs_dgl
def test_importing_dgl_prints_nothing_and_leaves_the_home_folder_alone(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DGL")}
    script = "from graph.dgl_graph import import_dgl; import_dgl()"
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment | {"HOME": str(tmp_path)})
    assert (printed, list(tmp_path.iterdir())) == (b"", [])


def test_without_the_extra_the_error_names_it(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", None)
    with pytest.raises(RideGraphError, match="dgl extra"):
        workspace.dgl_graph()
