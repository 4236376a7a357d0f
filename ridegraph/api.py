"""The public `Workspace`. It only delegates; jobs that need torch are imported when they are called."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ridegraph.jobs import load, publish, query, server, status
from ridegraph.results import LoadReport, Progress, QueryResult, ServerStatus, Status, TrainResult
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.runs import Run

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

PathLike = str | os.PathLike[str]


class Workspace:
    """One city's rides, graph and models, in one folder. Nothing is created until the first change.

    `path` defaults to RIDEGRAPH_WORKSPACE, else ./ridegraph-workspace. `progress` is called during long work with a
    stage's name, the work done and its total (0 where unknown). A method that raises leaves the workspace as it was.
    """

    def __init__(self, path: PathLike | None = None, *, progress: Progress | None = None) -> None:
        self._folder = Folder(Path(path or os.environ.get("RIDEGRAPH_WORKSPACE") or "ridegraph-workspace"))
        self._progress: Progress = progress or (lambda stage, done, total: None)

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._folder.path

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
    ) -> LoadReport:
        """Check files, store their rows and update the graph. `mapping` goes from field to column."""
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
        )
        return load.load(self._folder, request, self._progress)

    def status(self) -> Status:
        """What the workspace holds."""
        return status.status(self._folder)

    def query(
        self,
        cypher: str | None = None,
        *,
        name: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> QueryResult:
        """Run read-only Cypher, or the query called `name`. Parameters are JSON values or datetimes."""
        return query.query(self._folder, self._progress, cypher, name, parameters or {}, limit, timeout)

    def train(
        self,
        *,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
        test_from: str | datetime | None = None,
        embeddings_only: bool = False,
    ) -> TrainResult:
        """Evaluate on the latest rides, refit on all of them, and make the result the current run."""
        from ridegraph.jobs.train import TrainRequest, train

        return train(
            self._folder, TrainRequest(model, seed, device, preset, test_from, embeddings_only), self._progress
        )

    def predict(
        self,
        file: PathLike | None = None,
        *,
        run: str | None = None,
        include_rated: bool = False,
        mapping: Mapping[str, str] | None = None,
        date_order: str | None = None,
        device: str | None = None,
    ) -> pd.DataFrame:
        """Score a file's rides without storing them, else the unrated stored rides; a row for each passenger."""
        from ridegraph.jobs.predict import predict

        return predict(
            self._folder,
            self._progress,
            None if file is None else Path(file),
            run_name=run,
            include_rated=include_rated,
            mapping=mapping or {},
            date_order=date_order,
            device=device,
        )

    def factors(self, *, run: str | None = None) -> pd.DataFrame:
        """The factors, ranked by how much each moves the predicted rating."""
        return self._run(run).factors()

    def embeddings(self, entity: str, *, run: str | None = None) -> pd.DataFrame:
        """The vector of every "driver", "passenger" or "spot" that the workspace held when the run was trained."""
        return self._run(run).embeddings(entity)

    def hetero_data(self, *, before: str | datetime | None = None) -> "HeteroData":
        """The pattern edges, counted from the rides that started before a time, as training reads them."""
        from ridegraph.jobs.patterns import hetero_data

        return hetero_data(self._folder, self._progress, before)

    def rebuild(self, *, neo4j: str | None = None, embedded: bool = False, new_grid: bool = False) -> None:
        """Recreate the graph from the record, in another store or on new spots if asked."""
        publish.rebuild(self._folder, self._progress, neo4j=neo4j, embedded=embedded, new_grid=new_grid)

    def demo(self) -> TrainResult:
        """Load a simulated city and train on it. Refuses a workspace that holds other data."""
        from ridegraph.jobs.demo import demo

        return demo(self._folder, self._progress)

    def start_neo4j(self) -> ServerStatus:
        """Run a Neo4j server for this workspace and make it the store. It outlives the calling process."""
        return server.start(self._folder, self._progress)

    def stop_neo4j(self) -> ServerStatus:
        return server.stop(self._folder)

    def neo4j_status(self) -> ServerStatus:
        return server.status(self._folder)

    def _run(self, name: str | None) -> Run:
        return Run.find(self._folder, self._folder.manifest(), name)
