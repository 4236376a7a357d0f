"""The network as PyG `HeteroData`, read from the store through the pattern queries."""

from datetime import datetime
from functools import partial

import pandas as pd
from torch import Tensor
from torch_geometric.data import HeteroData

from graph.own_patterns import OwnPattern
from graph.patterns import read_patterns
from graph.query.sandbox import Limits
from graph.stores.store import Store
from ml.history.data import PEOPLE, RideData
from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.assembly import moment
from ridegraph.jobs.network.publish import reading_graph
from ridegraph.jobs.network.query import local_time
from ridegraph.results import Progress
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import ride_data
from ridegraph.workspace.settings import read_settings

_END_OF_TIME = datetime(2200, 1, 1)
_MAX_OWN_EDGES = 10_000_000


def hetero_data(folder: Folder, progress: Progress, before: str | datetime | None) -> HeteroData:
    """Return the pattern network before a time, or all of it, with tensors that the caller may change."""
    with reading_graph(folder, progress) as (store, manifest):
        cut = None if before is None else moment(before, manifest.rules, "before")
        graph = patterns_before(folder, store, str(manifest.graph), Record(folder, manifest), cut)
    graph = graph.clone()  # so that changing one pattern's tensors in place leaves the others alone
    return graph.apply(Tensor.long, "edge_index")  # which PyG's layers need


def patterns_before(folder: Folder, store: Store, version: str, record: Record, cut: pd.Timestamp | None) -> HeteroData:
    """Return the edges of the built-in patterns and of the workspace's own, as `read_patterns` describes.

    Args:
        folder: The workspace, with its settings and its `patterns` folder.
        store: A store that holds `version`.
        version: The version of the graph to read.
        record: The record that this version was built from.
        cut: Only rides that started before this time count. With None, all do.

    Raises:
        InputError: There are no rides, or a user's pattern reads a factor that changed after the cut.
    """
    if record.grid is None:
        raise InputError("The workspace holds no rides. Load some with `ridegraph load FILE`.")
    before = _END_OF_TIME if cut is None else cut.tz_localize(None).to_pydatetime()
    settings = read_settings(folder.path).query
    limits = Limits(settings.timeout, _MAX_OWN_EDGES, settings.memory_mib)
    to_local = partial(local_time, rules=record.manifest.rules)
    own = [OwnPattern.read(path, limits, to_local) for path in sorted(folder.path.glob("patterns/[!.]*.cypher"))]
    if cut is not None and any(pattern.factors for pattern in own):
        _refuse_later_factors(own, ride_data(record), cut)
    return read_patterns(store, version, record.grid.spots["id"], before, own)


def _refuse_later_factors(patterns: list[OwnPattern], data: RideData, cut: pd.Timestamp) -> None:
    """Stop at a pattern that reads a person's factor whose latest value, which the graph holds, came after the cut."""
    past = data.before(cut)
    for entity in PEOPLE:
        known = past.rides[f"{entity}_id"].dropna().unique()
        for pattern in patterns:
            for factor in sorted(pattern.factors):
                then, now = (_latest_values(each, entity, factor).reindex(known) for each in (past, data))
                if changed := (now.notna() & (then != now)).sum():
                    raise InputError(
                        f"{pattern.path}: the graph holds each {entity}'s latest {factor}, and for {changed:,} of them "
                        f"that dates from after the cut at {cut:%Y-%m-%d %H:%M}, so later data would reach the "
                        f"evaluation. Take {factor} out of the pattern."
                    )


def _latest_values(data: RideData, entity: str, factor: str) -> pd.Series:
    """Return each person's last value of a factor, from their rides or else their profile. Others have none."""
    key = f"{entity}_id"
    tables = [data.profiles[entity], data.rides] if factor.startswith(f"f_{entity}_") else [data.profiles[entity]]
    rows = pd.concat([table.reindex(columns=[key, factor]).astype(object) for table in tables])
    return rows.groupby(key)[factor].last()
