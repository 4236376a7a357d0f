"""Reading the pattern edges from Neo4j into frames, against the same queries with one record for each edge."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

import pandas as pd

from benchmarks.speed.bench import Bench
from benchmarks.speed.graph_tables import empty_neo4j, network_of
from benchmarks.speed.timing import Timing, measure
from graph.patterns import shipped_patterns
from graph.stores.store import EDGE_COLUMNS

_BEFORE = datetime(2200, 1, 1)
_FETCHED = 100_000  # records in each round trip; the driver's own 1,000 is slower


def run(bench: Bench) -> None:
    queries = {part.query for pattern in shipped_patterns() for part in pattern.parts}
    with empty_neo4j(bench.city) as (store, bolt), bolt.driver() as driver:
        store.write(network_of(bench.city.workspace), "first")

        def chunked(query: str) -> pd.DataFrame:
            return store.edges("first", query, _BEFORE)

        def by_record(query: str) -> pd.DataFrame:
            with driver.session(database=bolt.database, fetch_size=_FETCHED) as session:
                rows = [tuple(record) for record in session.run(query, before=_BEFORE)]
            return pd.DataFrame(rows, columns=list(EDGE_COLUMNS)).astype(EDGE_COLUMNS)

        edges = sum(len(chunked(query)) for query in queries)  # which also warms the server's cache and compiler

        def trial(read: Callable[[str], pd.DataFrame]) -> Timing:
            return measure(lambda: [len(read(query)) for query in queries], units=edges)

        timings = bench.trials({"RideGraph": partial(trial, chunked), "a record an edge": partial(trial, by_record)})
    bench.speed_up("reading pattern edges from Neo4j", *timings, at_least=4)
