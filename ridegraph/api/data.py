"""The methods of `Workspace` that put data in and read it out."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ridegraph.api.base import PathLike, WorkspaceBase
from ridegraph.jobs.data import load, status, undo
from ridegraph.jobs.data import merge_doubles as doubles
from ridegraph.jobs.network import publish, query, server
from ridegraph.results import DemoResult, LoadReport, QueryResult, ServerStatus, Status, UndoReport

if TYPE_CHECKING:
    from dgl import DGLGraph
    from torch_geometric.data import HeteroData


class DataMethods(WorkspaceBase):
    def load(
        self,
        *files: PathLike,
        table: str = "rides",
        mapping: Mapping[str, str] | None = None,
        ignore: Sequence[str] = (),
        factors: Sequence[str] = (),
        date_order: str | None = None,
        timezone: str | None = None,
        source_timezone: str | None = None,
        as_of: str | datetime | None = None,
        neo4j: str | None = None,
        allow_rejects: bool = False,
        dry_run: bool = False,
        rating_scale: str | None = None,
        cancelled: Sequence[str] = (),
        decimal: str | None = None,
        point_order: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        completed: Sequence[str] = (),
    ) -> LoadReport:
        """Check files, folders or patterns, store their rows and update the graph. `mapping` is field to column.

        Loading the same content again with other options replaces its earlier load. Ratings whose rides are not stored
        yet wait for them.
        """
        request = load.LoadRequest(
            files=[Path(file) for file in files],
            table=table,
            mapping=mapping or {},
            ignore=[ignore] if isinstance(ignore, str) else ignore,
            factors=[factors] if isinstance(factors, str) else factors,
            date_order=date_order,
            timezone=timezone,
            source_timezone=source_timezone,
            as_of=as_of,
            neo4j=neo4j,
            allow_rejects=allow_rejects,
            dry_run=dry_run,
            rating_scale=rating_scale,
            cancelled=[cancelled] if isinstance(cancelled, str) else cancelled,
            completed=[completed] if isinstance(completed, str) else completed,
            decimal=decimal,
            point_order=point_order,
            encoding=encoding,
            sheet=sheet,
        )
        return load.load(self._folder, request, self._progress)

    def loads(self) -> pd.DataFrame:
        """A row for each file that was loaded, oldest first, with its counts and whether it can be undone."""
        return undo.list_loads(self._folder)

    def undo(self, load: str | None = None, *, dry_run: bool = False) -> UndoReport:
        """Make the tables and graph what they would be without one load: the last, or one by its name or file's."""
        return undo.undo(self._folder, self._progress, load, dry_run=dry_run)

    def merge_doubles(self, *, dry_run: bool = False) -> pd.DataFrame:
        """Make one ride of each trip that is stored twice, as earlier releases could store it. It cannot be undone.

        The ride that stays has the export's own id, or else more of the people and places. It takes from the other
        whatever it lacks, and its stops.

        Args:
            dry_run: Only list the rides, and change nothing.

        Returns:
            A row for each ride that goes, with its `ride_id` and the id of the ride that it is `merged_into`.

        Raises:
            InputError: There is no workspace here.
            RideGraphError: Another command is changing the workspace, or its graph cannot be written.

        Example:
            >>> len(Workspace("lima").merge_doubles(dry_run=True))
            12
        """
        return doubles.merge_doubles(self._folder, self._progress, dry_run=dry_run)

    def status(self) -> Status:
        """What the workspace holds."""
        return status.status(self._folder)

    def doctor(self) -> pd.DataFrame:
        """Check the workspace, its store and the device, changing nothing.

        Each row has a `check`, its `status` ("ok", "warning" or "broken"), the `finding` and, unless ok, a `remedy`.
        """
        from ridegraph.jobs.doctor.checkup import doctor

        return doctor(self._folder, self._progress)

    def query(
        self,
        cypher: str | None = None,
        *,
        name: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> QueryResult:
        """Run read-only Cypher, or the query called `name`. Parameters are JSON values, dates or datetimes."""
        return query.query(self._folder, self._progress, cypher, name, parameters or {}, limit, timeout)

    def hetero_data(self, *, before: str | datetime | None = None) -> "HeteroData":
        """The pattern edges, counted from the rides that started before a time, as training reads them."""
        from ridegraph.jobs.network.patterns import hetero_data

        return hetero_data(self._folder, self._progress, before)

    def dgl_graph(self, *, before: str | datetime | None = None) -> "DGLGraph":
        """`hetero_data` as a DGL heterograph, with each node type's ids in `ids`. Needs the `dgl` extra."""
        from ridegraph.jobs.network.dgl_graph import dgl_graph

        return dgl_graph(self._folder, self._progress, before)

    def neighbours(self, entity: str, id: str, *, top: int = 10, run: str | None = None) -> pd.DataFrame:
        """The `id` and cosine `similarity` of those nearest to one "driver", "passenger" or "spot", nearest first."""
        from ridegraph.jobs.network.neighbours import neighbours

        return neighbours(self._folder, entity, str(id), top, run)

    def rebuild(self, *, neo4j: str | None = None, embedded: bool = False, new_grid: bool = False) -> None:
        """Recreate the graph from the record, in another store or on new spots if asked."""
        publish.rebuild(self._folder, self._progress, neo4j=neo4j, embedded=embedded, new_grid=new_grid)

    def demo(self, *, rides: int = 30_000) -> DemoResult:
        """Train both models and run a campaign on a simulated city. Refuses a workspace that holds other data."""
        from ridegraph.jobs.demo import demo

        return demo(self._folder, self._progress, rides)

    def start_neo4j(self) -> ServerStatus:
        """Run a Neo4j server for this workspace and make it the store. It outlives the calling process."""
        return server.start(self._folder, self._progress)

    def stop_neo4j(self) -> ServerStatus:
        return server.stop(self._folder)

    def neo4j_status(self) -> ServerStatus:
        return server.status(self._folder)
