"""The methods of `Workspace` that put data in and read it out."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import FileOrFrame, as_source
from ridegraph.jobs.data import load, load_sql, merge_doubles, status, undo
from ridegraph.jobs.network import publish, query, saved_queries, server
from ridegraph.jobs.scores.rides import list_rides
from ridegraph.results import DemoResult, LoadReport, QueryResult, ServerStatus, Status, UndoReport

if TYPE_CHECKING:
    from dgl import DGLGraph
    from torch_geometric.data import HeteroData


class DataMethods(WorkspaceBase):
    """The methods that load rows, and that read or rebuild the graph."""

    def load(
        self,
        *files: FileOrFrame,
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
        sql: str | None = None,
        query: str | None = None,
        changed_column: str | None = None,
    ) -> LoadReport:
        """Check files, frames or a database's rows, store them and update the graph. All load together, or none does.

        The workspace remembers the options that say how to read a file, so later exports need none. A row whose key is
        stored already updates it. Loading the same content with other options replaces its earlier load.

        Args:
            *files: Files, folders or glob patterns. CSV, workbooks, Parquet and JSON lines are read, packed or not.
                Or pandas, Polars or Arrow tables, which go through the same checks.
            table: What they hold: "rides", "stops", "drivers", "passengers", "queries", "pois", "visits" or "weather".
            mapping: The column that holds each field, for headers that are not recognised.
            ignore: Columns not to read.
            factors: Columns to use although they look like feedback or contact details, or give the rating away.
            date_order: "dmy", "mdy" or "ymd", for a date such as 01/02/2024.
            timezone: The city's time zone. Only a workspace's first load can set it.
            source_timezone: The zone of the times that state none, if it is not the city's.
            as_of: When the profiles that have no date were true. Default: the time of loading.
            neo4j: The address of a Neo4j server to keep the graph on from now on.
            allow_rejects: Load the usable rows even if over 5% of a file's rows are not.
            dry_run: Report what would happen, and store nothing.
            rating_scale: The worst and the best rating, as in "1-10", if they are not 1 and 5.
            cancelled: Statuses that mean that no ride took place.
            decimal: "point" or "comma", for a number such as 1,234.
            point_order: "lat-lon" or "lon-lat", for a bare pair of coordinates.
            encoding: The encoding of files that are not UTF-8 or UTF-16, such as "cp1252".
            sheet: The sheet to read from a workbook.
            completed: Statuses that mean that a ride took place.
            sql: The SQLAlchemy URL of a database to read instead of files. Its password is never stored, and may be
                left to RIDEGRAPH_SQL_PASSWORD.
            query: The SELECT that gives the rows from that database.
            changed_column: The query's column whose value grows whenever a row is added or changed. With it, each
                `retrain` pulls the rows that have changed since.

        Returns:
            What became of the rows, the columns that were read, and any warnings.

        Raises:
            InputError: A file cannot be read, can be read in two ways, or has too many unusable rows. The message
                names the cell and the option that settles it.
            RideGraphError: The graph cannot be written, the database cannot be reached, or too little memory is free.

        Examples:
            >>> city.load("exports/", mapping={"rating": "stars"}, timezone="America/Lima").added
            12039
        """
        pull = None
        if (sql, query, changed_column) != (None, None, None):
            if files:
                raise InputError("--sql, --query and --changed-column read a database. Load files by themselves.")
            pull = load_sql.first_pull(sql, query, changed_column, table, allow_rejects, self._progress)
        names = [f"<frame {place}>" if len(files) > 1 else "<frame>" for place in range(1, len(files) + 1)]
        request = load.LoadRequest(
            files=list(map(as_source, files, names)),
            pull=pull,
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
        """List the files that were loaded, oldest first.

        Returns:
            A row for each file, with its `load`, `table`, `file` and time `at`, the counts of its rows, its
            `warnings`, and whether it is `undone` or `undoable`.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> city.loads()["file"].tolist()
            ['january.csv', 'february.csv']
        """
        return undo.list_loads(self._folder)

    def sources(self) -> pd.DataFrame:
        """List the SQL queries from which `retrain` pulls new and changed rows.

        Returns:
            A row for each, with its `name`, `table`, `url` without any password, `query` and `changed_column`, and the
            value of that column `since` which the next pull reads.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> city.sources()["name"].tolist()
            ['sql-3fa9c1']
        """
        return load_sql.list_sources(self._folder)

    def stop_source(self, name: str) -> None:
        """Stop pulling a SQL query. The rows that came from it stay.

        Args:
            name: Its name in `sources`.

        Raises:
            InputError: No query of this name is pulled.

        Examples:
            >>> city.stop_source("sql-3fa9c1")
        """
        load_sql.stop_source(self._folder, name)

    def rides(
        self, *, period: str | None = None, passenger: str | None = None, driver: str | None = None
    ) -> pd.DataFrame:
        """Return the stored rides with the serving model's scores, oldest first. Cancelled requests are not rides.

        The model has learned from most of the rated rides, so their scores say little about its accuracy.

        Args:
            period: Only the rides that start in it: "2025-04", "2025-W14" or "2025-04-01..2025-04-15".
            passenger: Only this passenger's rides.
            driver: Only this driver's rides.

        Returns:
            A row for each passenger of each ride, with `ride_id`, `passenger_id`, `driver_id`, `start_at`, `rating`,
            `predicted_rating` and `unhappy_probability`, and then the other fields and the export's own columns. The
            scores are missing until a model is trained.

        Raises:
            InputError: There is no workspace, or `period` cannot be read.

        Examples:
            >>> by_driver = city.rides(period="2025-04").groupby("driver_id")["predicted_rating"].mean()
        """
        return list_rides(self._folder, self._progress, period, passenger, driver)

    def undo(self, load: str | None = None, *, dry_run: bool = False) -> UndoReport:
        """Make the tables, the remembered options and the graph what they would be without one load.

        Later loads stay, and so do the runs that were trained on the undone rows.

        Args:
            load: The name of the load, or of one of its files. Default: the last load.
            dry_run: Report what would go, and change nothing.

        Returns:
            The load, and how many rows were removed or given their earlier values back.

        Raises:
            InputError: There is no such load, or it is too old to be undone.

        Examples:
            >>> city.undo("february.csv").removed
            640
        """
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

        Examples:
            >>> len(city.merge_doubles(dry_run=True))
            12
        """
        return merge_doubles.merge_doubles(self._folder, self._progress, dry_run=dry_run)

    def status(self) -> Status:
        """Count what the workspace holds. This works while its Neo4j server is down.

        Returns:
            The numbers of rides, people and spots, the store in use, and the serving runs.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> city.status().rated
            4600
        """
        return status.status(self._folder)

    def doctor(self) -> pd.DataFrame:
        """Check the workspace, its store and the training device, and change nothing.

        What is wrong is reported in the result, and raises no error.

        Returns:
            A row for each `check`, with its `status` ("ok", "warning" or "broken"), the `finding` and a `remedy`.

        Examples:
            >>> problems = city.doctor().query("status != 'ok'")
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
        remember: bool = False,
    ) -> QueryResult:
        """Run one read-only Cypher statement, or one of the named queries.

        Args:
            cypher: The statement. Give either this or `name`.
            name: A built-in query, such as "regular_pairs", or one from `save_query`.
            parameters: The value of each `$parameter`: a JSON value, a date or a datetime.
            limit: The most rows to return. Default: 100,000, or the workspace's setting.
            timeout: The most seconds that it may run. Default: 30, or the workspace's setting.
            remember: Whether to add `cypher` to `query_history`, as the app and the command line do.

        Returns:
            The columns and rows, and whether rows were cut off at the limit.

        Raises:
            InputError: The statement is invalid, would write, names something unknown, or passes a limit.
            RideGraphError: The store does not answer, or its graph is being updated.

        Examples:
            >>> city.query("MATCH (r:Ride) WHERE r.rating <= $stars RETURN count(r)", parameters={"stars": 3}).rows
            [[254]]
        """
        result = query.query(self._folder, self._progress, cypher, name, parameters or {}, limit, timeout)
        if remember and cypher:
            saved_queries.remember(self._folder, cypher, len(result.rows))
        return result

    def hetero_data(self, *, before: str | datetime | None = None) -> "HeteroData":
        """Read the network as PyG `HeteroData`, as training does.

        Args:
            before: Count only the rides that started before this time. Default: all of them.

        Returns:
            A graph with the node types "driver", "passenger" and "spot", whose ids are in `id`. An edge type is
            (source type, pattern, target type), and its `edge_weight` sums to 1 over each source node.

        Raises:
            InputError: No rides are stored, `before` is not a time, or a pattern of your own is refused.

        Examples:
            >>> driver_ids = city.hetero_data(before="2010-09-01")["driver"].id
        """
        from ridegraph.jobs.network.patterns import hetero_data

        return hetero_data(self._folder, self._progress, before)

    def dgl_graph(self, *, before: str | datetime | None = None) -> "DGLGraph":
        """Read the network as a DGL heterograph. This needs the `dgl` extra.

        Args:
            before: Count only the rides that started before this time. Default: all of them.

        Returns:
            The nodes and edges of `hetero_data`, in the same order. Each node type's ids are in the graph's `ids`.

        Raises:
            InputError: The network has no edge yet, or `before` is not a time.
            RideGraphError: DGL is not installed.

        Examples:
            >>> driver_ids = city.dgl_graph().ids["driver"]
        """
        from ridegraph.jobs.network.dgl_graph import dgl_graph

        return dgl_graph(self._folder, self._progress, before)

    def neighbours(self, entity: str, id: str, *, top: int = 10, run: str | None = None) -> pd.DataFrame:
        """Find the drivers, passengers or spots whose embeddings are closest to a given one's.

        Args:
            entity: "driver", "passenger" or "spot".
            id: The id of the one to start from.
            top: How many to find.
            run: The run whose embeddings to use. Default: the serving one.

        Returns:
            The `id` and cosine `similarity` of each, nearest first.

        Raises:
            InputError: No model is trained, or the run has no embedding for that id.

        Examples:
            >>> similar = city.neighbours("driver", "d042", top=5)
        """
        from ridegraph.jobs.network.neighbours import neighbours

        return neighbours(self._folder, entity, str(id), top, run)

    def rebuild(self, *, neo4j: str | None = None, embedded: bool = False, new_grid: bool = False) -> None:
        """Write the whole graph again from the stored rows and the serving run.

        Args:
            neo4j: The address of a Neo4j server to keep the graph on from now on.
            embedded: Keep the graph in the workspace's folder from now on.
            new_grid: Draw new spots from all the rides so far. Train again afterwards to give them embeddings.

        Raises:
            InputError: Two stores are named, or the server holds data that is not this workspace's.
            RideGraphError: The server does not answer, or refuses the login.

        Examples:
            >>> city.rebuild(neo4j="bolt://localhost:7687")
        """
        publish.rebuild(self._folder, self._progress, neo4j=neo4j, embedded=embedded, new_grid=new_grid)

    def demo(self, *, rides: int = 30_000) -> DemoResult:
        """Simulate a city, load it, train the models and run two waves of coupons.

        Args:
            rides: The number of completed rides to simulate.

        Returns:
            The rating model's result, with the intent model's, the cohorts' names and the campaign's report.

        Raises:
            InputError: The workspace holds data of your own.

        Examples:
            >>> result = Workspace("ridegraph-demo").demo()
        """
        from ridegraph.jobs.demo import demo

        return demo(self._folder, self._progress, rides)

    def remove_demo(self) -> None:
        """Remove the simulated city, with its models and cohorts, so that the workspace can take your own rides.

        Raises:
            InputError: The workspace does not hold the demo city. Your own data is never removed.

        Examples:
            >>> Workspace("ridegraph-demo").remove_demo()
        """
        from ridegraph.jobs.demo import remove_demo

        remove_demo(self._folder, self._progress)

    def start_neo4j(self) -> ServerStatus:
        """Start a Neo4j server for this workspace, copy the graph into it, and make it the store.

        The server listens on loopback, and outlives the calling process. The first start downloads it.

        Returns:
            The server's address and user, and the file that holds its password.

        Raises:
            InputError: RIDEGRAPH_NEO4J_URI names another server.
            RideGraphError: Java 17 or Maven is missing, or the server does not start.

        Examples:
            >>> address = city.start_neo4j().uri
        """
        return server.start(self._folder, self._progress)

    def stop_neo4j(self) -> ServerStatus:
        """Stop the workspace's own Neo4j server, if it is running. Its data stays.

        Returns:
            The status of the stopped server.

        Raises:
            RideGraphError: The server has not stopped after two minutes.

        Examples:
            >>> city.stop_neo4j().running
            False
        """
        return server.stop(self._folder)

    def neo4j_status(self) -> ServerStatus:
        """Say whether the workspace's own Neo4j server is running. This raises no error if it has none.

        Returns:
            Whether it is running and, if so, how to reach it.

        Examples:
            >>> city.neo4j_status().running
            True
        """
        return server.status(self._folder)
