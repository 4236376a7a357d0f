"""Giving `--out-sql`, `--out-table` and `--out-schema` to every command whose `--out` is a `Destination`."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from typer import Option, Typer

from ridegraph.cli.terminal import terminal
from ridegraph.destination import Destination

_FLAGS = {
    "out_sql": Option(metavar="URL", help="Write the table to this database, whole or not at all."),
    "out_table": Option(metavar="T", help="The table of --out-sql. Its rows are replaced."),
    "out_schema": Option(metavar="S", help="The schema of --out-table. Default: the user's own."),
}


def add_sql_flags(app: Typer) -> None:
    """Add the flags to the commands of an app and of all its groups. Call it once they are all registered."""
    for command in app.registered_commands:
        if command.callback and get_type_hints(command.callback).get("out") == Destination | None:
            command.callback = _with_sql_flags(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            add_sql_flags(group.typer_instance)


def _with_sql_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Return a command that takes the flags after `--out`, and hands them to `command` as part of its `out`."""

    @functools.wraps(command)
    def run(*, out: Destination | None, **arguments: Any) -> Any:
        url, name, schema = (arguments.pop(flag) for flag in _FLAGS)
        if (url, name, schema) != (None, None, None):
            with terminal(None, arguments["as_json"], arguments["debug"]):
                from ridegraph.warehouse.tables import SqlTable

                table = SqlTable.named(url, name, schema)
                table.check()
            out = Destination(out.file if out else None, table)
        return command(out=out, **arguments)

    signature = inspect.signature(command)
    parameters = list(signature.parameters.values())
    place = list(signature.parameters).index("out")
    parameters[place + 1 : place + 1] = [
        parameters[place].replace(name=flag, annotation=Annotated[str | None, option])
        for flag, option in _FLAGS.items()
    ]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
