"""`load` from CSV and a first query, on the embedded store, against Ladybug's bare COPY of the finished tables.

The COPY reads Parquet, and has one checkpoint, at the end. Loading a tenth of the city gives the growth.
"""

from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from benchmarks.speed.graph_tables import network_of
from benchmarks.speed.timing import Timing, in_sequence, measure, measure_command
from graph import cypher_files
from graph.network import Network
from graph.stores.ladybug_file import connect


def run(bench: Bench) -> None:
    city, tenth = bench.city, bench.city.scaled(0.1)
    with city.scratch() as scratch:
        statements = _statements(network_of(city.workspace), scratch)
        rounds = [(_loads(city), _copy(city, statements), _loads(tenth)) for _ in range(bench.repeats)]
    loads, copies, small = zip(*rounds, strict=True)
    for table in city.files:
        bench.report(f"load {table}.csv", [each[table] for each in loads])
    whole, tenths = ([in_sequence(each.values()) for each in trials] for trials in (loads, small))
    for name, timings in (("all four", whole), ("bare COPY", copies), ("all four, a tenth of the size", tenths)):
        bench.report(name, timings)
    bench.slow_down("all four loads, and the query that builds the graph", whole, copies, at_most=2)
    bench.slow_down("ten times the rides", whole, tenths, at_most=12)
    bench.memory("memory of load", city, max(timing.peak for timing in whole))


def _loads(city: City) -> dict[str, Timing]:
    with city.empty() as workspace:
        load = partial(measure_command, "load", "--workspace", workspace.path)
        loads = {table: load(file, "--table", table) for table, file in city.files.items()}
        return loads | {"query": measure_command("query", "RETURN 1", "--workspace", workspace.path)}


def _statements(network: Network, folder: Path) -> list[str]:
    """Write the network's tables into `folder` as Parquet, and return the statements that copy them into Ladybug."""
    schema = cypher_files.statements("schema/ladybug")
    copies: list[str] = []

    def copy(name: str, table: pa.Table, columns: list[str], options: str = "") -> None:
        if table.num_rows:
            pq.write_table(table, file := folder / f"{len(copies)}.parquet")
            named = f"({', '.join(columns)})" if columns else ""
            copies.append(f"COPY {name}{named} FROM '{file.as_posix()}' {options}")

    for label, table in network.nodes.items():
        for column in (column for column in table.schema if column.name.startswith("f_")):
            kind = "DOUBLE" if pa.types.is_floating(column.type) else "STRING"
            schema.append(f"ALTER TABLE {label} ADD {column.name} {kind}")
        copy(label, table, table.column_names)
    for link, table in network.relationships.items():
        copy(
            link.type, network.keyed(link, table), table.column_names[2:], f"(from='{link.source}', to='{link.target}')"
        )
    return schema + copies


def _copy(city: City, statements: list[str]) -> Timing:
    def work(file: Path) -> None:
        with connect(file, read_only=False) as connection:
            for statement in statements:
                connection.execute(statement)

    with city.scratch() as scratch:
        return measure(partial(work, scratch / "graph.lbug"))
