"""The flags that several commands share, as type annotations that Typer reads."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ridegraph.destination import Destination
from ridegraph.errors import InputError


def out_file(path: str) -> Destination:
    """Return the destination that `--out` names."""
    return Destination(Path(path))


WorkspaceDir = Annotated[
    Path | None,
    Option(
        "--workspace", metavar="DIR", help="The workspace. Default: RIDEGRAPH_WORKSPACE, else ./ridegraph-workspace."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Debug = Annotated[bool, Option("--debug", help="Show the traceback of an error.")]
# `sql_flags` adds --out-sql to each command that has this.
Out = Annotated[
    Destination | None,
    Option("--out", metavar="FILE", parser=out_file, help="Write the table to a .csv or .parquet file."),
]
RunName = Annotated[str | None, Option("--run", metavar="RUN", help="Use this run, not the current one.")]
Device = Annotated[str | None, Option(metavar="D", help="auto (default: CUDA if present), cpu, cuda or cuda:N.")]
Seed = Annotated[int | None, Option(metavar="S", help="The same seed gives the same model on a CPU.")]
Preset = Annotated[str | None, Option(metavar="P", help="default, or paper for the paper's settings.")]
UnhappyStars = Annotated[float | None, Option(metavar="N", help="This many stars or fewer is unhappy. Default: 3.")]
Mappings = Annotated[list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Say which column holds a field.")]
DateOrder = Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="How to read a date such as 01/02/2024.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of a file that is not UTF-8 or UTF-16: cp1252 for most from Excel.")
]
Neo4jUri = Annotated[str | None, Option("--neo4j", metavar="URI", help="Keep the graph on this server from now on.")]
Port = Annotated[int | None, Option(metavar="P", min=1, max=65535, help="Default: the first free one from 8501.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Print the address without opening it.")]


def pairs(values: list[str] | None, flag: str) -> dict[str, str]:
    """Return the values of a repeated NAME=VALUE flag as a dictionary.

    Args:
        values: What was typed after each use of the flag, or None if it was not used.
        flag: The flag itself, such as "--map", for error messages.

    Raises:
        InputError: A value is not a pair, or one name is given two different values.
    """
    found: dict[str, str] = {}
    for value in values or ():
        key, equals, rest = value.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} {value!r} is not a pair. Write it as NAME=VALUE.")
        if found.setdefault(key.strip(), rest) != rest:
            raise InputError(f"{flag} gives {key.strip()!r} two values. Give one.")
    return found
