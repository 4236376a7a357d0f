"""Neo4j's offline importer, which builds a whole database in a folder of its own, away from any server."""

import os
from collections.abc import Iterator
from pathlib import Path
from subprocess import run

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graph.errors import GraphError
from graph.network import Network, iso_text
from graph.server.jars import java_command

_BATCH = 100_000
_IMPORT = ("org.neo4j.cli.AdminTool", "database", "import", "full", "neo4j")
_OPTIONS = (
    "--id-type=actual",  # row numbers are the nodes' own ids, so the importer looks nothing up
    "--strict=true",
    "--bad-tolerance=0",
    "--legacy-style-quoting=false",
    "--max-off-heap-memory=1g",
)


def import_network(network: Network, folder: Path) -> None:
    """Build a database of the network in `folder`/data.

    Raises:
        GraphError: The importer failed.
    """
    (folder / "conf").mkdir(parents=True)
    (folder / "conf" / "neo4j.conf").write_text("db.tx_log.preallocate=false\n", encoding="utf-8")
    # Neo4j's own script chooses this collector too. Java refuses a second one.
    collector = [] if "GC" in os.environ.get("JAVA_TOOL_OPTIONS", "") else ["-XX:+UseParallelGC"]
    command = [*java_command(), "-Xmx1g", *collector, *_IMPORT, *_OPTIONS]
    command += [f"--multiline-fields={str(_has_line_breaks(network)).lower()}", *_write_files(network, folder)]
    environment = os.environ | {"NEO4J_HOME": str(folder), "NEO4J_CONF": str(folder / "conf")}
    log = folder / "console.log"
    # The importer reads a file's name as a pattern, so it is given bare names and not the workspace's path.
    with log.open("wb") as output:
        process = run(command, cwd=folder, env=environment, stdout=output, stderr=output, check=False)
    if process.returncode:
        said = [line for line in log.read_text(errors="replace").splitlines() if "Exception" in line or "rror" in line]
        raise GraphError(
            f"Neo4j's importer failed ({said[-1].strip()[:200] if said else f'exit code {process.returncode}'}), and "
            "the database is as it was. Check the free disk space and memory, and try again."
        )


def _write_files(network: Network, folder: Path) -> Iterator[str]:
    """Write a CSV file for each table that has rows, and yield the importer's argument for it."""
    sizes = [table.num_rows for table in network.nodes.values()]
    first = dict(zip(network.nodes, np.cumsum([0, *sizes]), strict=False))
    for label, table in network.nodes.items():
        if table.num_rows:
            _write(folder / f"{label}.csv", {":ID": first[label] + np.arange(table.num_rows)}, table)
            yield f"--nodes={label}={label}.csv"
    for link, table in network.relationships.items():
        if table.num_rows:
            ends = {":START_ID": first[link.source] + table["source"].to_numpy()}
            ends[":END_ID"] = first[link.target] + table["target"].to_numpy()
            _write(folder / f"{'-'.join(link)}.csv", ends, table.drop_columns(["source", "target"]))
            yield f"--relationships={link.type}={'-'.join(link)}.csv"


def _write(file: Path, ids: dict[str, np.ndarray], properties: pa.Table) -> None:
    with file.open("wb") as output:
        for first in range(0, properties.num_rows, _BATCH):
            columns = {name: values[first : first + _BATCH] for name, values in ids.items()}
            for name in properties.column_names:
                kind, values = _spelled(properties[name].slice(first, _BATCH))
                columns[f"{name}:{kind}"] = values
            if not first:
                output.write(",".join(columns).encode() + b"\n")
            pyarrow.csv.write_csv(pa.table(columns), output, pyarrow.csv.WriteOptions(include_header=False))


def _spelled(values: pa.ChunkedArray) -> tuple[str, pa.ChunkedArray]:
    """Return the importer's name for a column's type, and the column as it reads that type."""
    if pa.types.is_timestamp(values.type):
        return "localdatetime", iso_text(values)
    if pa.types.is_list(values.type):
        return "float[]", pc.binary_join(values.combine_chunks().cast(pa.list_(pa.string())), ";")
    if pa.types.is_floating(values.type):
        return "double", values
    return "long" if pa.types.is_integer(values.type) else "string", values


def _has_line_breaks(network: Network) -> bool:
    """Return whether any text has a line break. The importer is slower when told to expect them."""
    tables = (*network.nodes.values(), *network.relationships.values())
    texts = (column for table in tables for column in table.columns if column.type in (pa.string(), pa.large_string()))
    return any(pc.any(pc.match_substring_regex(column, r"[\r\n]")).as_py() for column in texts)
