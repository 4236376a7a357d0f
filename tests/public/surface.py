"""Everything that users' programs may rely on, read from the running code as subjects and facts about each."""

import dataclasses
import inspect
import io
import json
import shutil
from contextlib import redirect_stdout
from datetime import datetime
from unittest import mock

import pydantic
import typer.main

import ridegraph
from graph.stores.ladybug_file import connect
from ridegraph.cli.main import app
from ridegraph.ingest.schema.tables import TABLES
from ridegraph.jobs.network.query import named_queries
from ridegraph.workspace.settings import Settings
from tests.workspace.stored.make import STORED

# Each is run with --json on a stored workspace, in this order. After it, the fields whose own fields are pinned too.
COMMANDS = {
    "train": "metrics",
    "intent train --model recency": "metrics",
    "compare --model mean --seeds 1": "rows details",
    "status": "",
    "load EXPORT --dry-run": "",
    "loads": "",
    "undo --dry-run": "",
    "forget PASSENGER --entity passenger --dry-run": "",
    "predict": "",
    "predict EXPORT --reasons": "",
    "calls --top 1": "",
    "factors": "",
    "factors --view curves": "",
    "factors --view entities": "",
    "factors --view pairs": "",
    "reliability": "",
    "embeddings --entity driver": "",
    "neighbours PASSENGER --entity passenger": "",
    "intent score": "",
    "intent watch EVENTS": "",
    "cohort show weekly --out OUT": "definition",
    "cohort list": "cohorts",
    "campaign report --cohort weekly --out OUT": "arms",
    "neo4j status": "",
    "runs list": "runs",
    "doctor": "checks",
}


def surface(folder):
    """`folder` is an empty one to work in."""
    shutil.unpack_archive(STORED / "format-2.zip", folder / "workspace")
    shutil.rmtree(folder / "workspace" / "patterns")  # slow, and they change no name
    workspace = ridegraph.Workspace(folder / "workspace")
    program = typer.main.get_command(app)
    parts = [python(), command_line(program), inputs(), routes(), outputs(program, workspace, folder), graph(workspace)]
    return {subject: list(facts) for part in parts for subject, facts in part}


def python():
    for name in ridegraph.__all__:
        value = getattr(ridegraph, name)
        if not inspect.isclass(value):
            yield from _signature(name, value)
        elif issubclass(value, BaseException):
            yield f"python {name}", [f"is a {base.__name__}" for base in value.__mro__[1:-2]]
        else:
            yield from _signature(name, value)
            if dataclasses.is_dataclass(value):
                yield f"fields {name}", [field.name for field in dataclasses.fields(value)]
            for member, item in inspect.getmembers(value, lambda item: isinstance(item, property) or callable(item)):
                if not member.startswith("_"):
                    yield from _signature(f"{name}.{member}", item)


def _signature(name, function):
    if isinstance(function, property):
        yield f"python {name}", ["property"]
        return
    yield f"python {name}", ["callable"]
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, start=1):
        facts = [f"position {position}"] * (each.kind <= each.VAR_POSITIONAL)
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts += ["any number"]
        else:
            facts += ["by name"] * (each.kind != each.POSITIONAL_ONLY)
            facts += ["required" if each.default is each.empty else f"default {each.default!r}"]
        yield f"python {name} > {each.name}", facts


def command_line(command, name="ridegraph"):
    yield f"command {name}", ["exists"]
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        facts = ["required" if each.required else f"default {each.default!r}"]
        facts += ["any number"] * (each.multiple or each.nargs == -1)
        if each in arguments:
            yield (
                f"command {name} > argument {arguments.index(each) + 1}",
                [*(each.metavar.strip("[].").split("|") if each.metavar else [each.name]), *facts],
            )
        else:
            for flag in (*each.opts, *each.secondary_opts):
                yield f"command {name} > {flag}", ["switch" if each.is_flag else "takes a value", *facts]
    for word, child in getattr(command, "commands", {}).items():
        yield from command_line(child, f"{name} {word}")


def inputs():
    for name, table in TABLES.items():
        yield f"table {name}", table.fields
    for name, section in Settings():
        if isinstance(section, pydantic.BaseModel):
            yield f"settings {name}", type(section).model_fields


def routes():
    from app import frame

    with mock.patch.object(frame, "st") as streamlit:
        frame.show()
    yield "routes", [f"/{call.kwargs['url_path']}" for call in streamlit.Page.call_args_list]
    yield "route /", [streamlit.Page.call_args_list[0].kwargs["url_path"]]


def outputs(program, workspace, folder):
    passenger, out = workspace.cohort("weekly").members["passenger_id"][0], folder / "out.csv"
    (folder / "events").write_text(json.dumps({"passenger_id": passenger, "at": "2025-03-18 09:00", "text": "bar"}))
    export = workspace.path / "expected" / "export.csv"
    values = {"EXPORT": export, "PASSENGER": passenger, "EVENTS": folder / "events", "OUT": out}
    for line, nested in COMMANDS.items():
        words = [values.get(word, word) for word in line.split()]
        with redirect_stdout(io.StringIO()) as printed:
            program.main([*map(str, words), "--workspace", str(workspace.path), "--json"], standalone_mode=False)
        result = json.loads(printed.getvalue())
        assert "error" not in result, f"{line}: {result}"
        yield f"output {line}", result
        if isinstance(result.get("columns"), list):
            yield f"columns {line}", result["columns"]
        if out in words:
            yield f"columns {line}", out.read_text().splitlines()[0].split(",")
        for field in nested.split():
            yield f"output {line} > {field}", result[field][0] if isinstance(result[field], list) else result[field]


def graph(workspace):
    """The embedded store's. The stores' contract tests hold Neo4j equal to it."""
    workspace.query("RETURN 1")  # builds it
    version = json.loads((workspace.path / "manifest.json").read_text())["graph"]
    with connect(workspace.path / "graph" / version / "graph.lbug", read_only=True, buffer_bytes=2**27) as connection:
        for name, kind in connection.execute("CALL show_tables() RETURN name, type ORDER BY name").get_all():
            if name == "RideGraph":  # the stamp is internal
                continue
            fields = connection.execute(f"CALL table_info('{name}') RETURN name, type").get_all()
            facts = [f"{field} {of.partition('[')[0]}{' list' * ('[' in of)}" for field, of in fields]
            if kind == "REL":
                ends = connection.execute(f"CALL show_connection('{name}') RETURN *").get_all()
                facts += [f"{source} to {target}" for source, target, *_ in ends]
            yield f"graph {name}", facts
        for name, query in named_queries().items():
            defaults = query.with_defaults({})
            given = {
                key: datetime(2025, 1, 1) if key == "since" else "" for key in query.defaults if key not in defaults
            }
            yield f"query {name}", workspace.query(name=name, parameters=given).columns
            for key in query.defaults:
                yield f"query {name} > {key}", [f"default {defaults[key]!r}" if key in defaults else "required"]
