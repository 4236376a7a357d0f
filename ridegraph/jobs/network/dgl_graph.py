"""The network as a DGL heterograph."""

from datetime import datetime
from typing import TYPE_CHECKING

from graph.dgl_graph import import_dgl, to_dgl
from ridegraph.jobs.network.patterns import hetero_data
from ridegraph.results import Progress
from ridegraph.workspace.failures import public_errors
from ridegraph.workspace.folder import Folder

if TYPE_CHECKING:
    from dgl import DGLGraph


@public_errors()
def dgl_graph(folder: Folder, progress: Progress, before: str | datetime | None) -> "DGLGraph":
    """Return the pattern network before a time, or all of it, as a DGL heterograph."""
    import_dgl()  # before the edges are read, which can take minutes
    return to_dgl(hetero_data(folder, progress, before))
