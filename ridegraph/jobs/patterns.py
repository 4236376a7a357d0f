"""The network as PyG `HeteroData`, read from the store through the pattern queries."""

from datetime import datetime

import pandas as pd
from torch_geometric.data import HeteroData

from graph.own_patterns import OwnPattern
from graph.patterns import read_patterns
from graph.query.sandbox import Limits
from graph.stores.store import Store
from ridegraph.errors import InputError
from ridegraph.ingest.times import moment
from ridegraph.jobs.publish import reading_graph
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record import Record
from ridegraph.workspace.settings import read_settings

_END_OF_TIME = datetime(2200, 1, 1)
_MAX_OWN_EDGES = 10_000_000


def hetero_data(folder: Folder, progress: Progress, before: str | datetime | None) -> HeteroData:
    with reading_graph(folder, progress) as (store, manifest):
        cut = None if before is None else moment(before, manifest.rules, "before")
        graph = patterns_before(folder, store, str(manifest.graph), Record(folder, manifest), cut)
    return graph.clone()  # so that changing one pattern's tensors in place leaves the others alone


def patterns_before(folder: Folder, store: Store, version: str, record: Record, cut: pd.Timestamp | None) -> HeteroData:
    if record.grid is None:
        raise InputError("The workspace holds no rides. Load some with `ridegraph load FILE`.")
    before = _END_OF_TIME if cut is None else cut.tz_localize(None).to_pydatetime()
    settings = read_settings(folder.path).query
    limits = Limits(settings.timeout, _MAX_OWN_EDGES, settings.memory_mib)
    own = [OwnPattern.read(path, limits) for path in sorted(folder.path.glob("patterns/[!.]*.cypher"))]
    return read_patterns(store, version, record.grid.spots["id"], before, own)
