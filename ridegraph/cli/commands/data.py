"""Commands that simulate data, read it out and rebuild its graph."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import ridegraph
from ridegraph.cli.data_text import describe_status
from ridegraph.cli.options import AsJson, Debug, Encoding, Neo4jUri, Out, RunName, WorkspaceDir, pairs
from ridegraph.cli.terminal import Terminal, terminal
from ridegraph.errors import InputError
from ridegraph.simulate.shapes import shape_of

app = Typer()


@app.command()
def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the files.")],
    rides: Annotated[int | None, Option(metavar="N", help="Completed rides. Default: 30000, or the preset's.")] = None,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same files.")] = 0,
    preset: Annotated[str | None, Option(metavar="day|week", help="The shape of the PHINE paper's data.")] = None,
    coupons: Annotated[
        Path | None, Option(metavar="FILE", help="Send these passengers of the city already in DIR a coupon.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When the coupon goes out.")] = None,
    hours: Annotated[float | None, Option(metavar="H", help="How long it works. Default: 36.")] = None,
    encoding: Encoding = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Write every input table for a simulated city or, with --coupons, have its passengers respond to a coupon."""
    with terminal(workspace, as_json, debug) as screen:
        if (coupons, at, hours) != (None, None, None):
            if not (coupons and at) or rides or seed or preset:
                raise InputError("A coupon needs both --coupons and --at, and no --rides, --seed or --preset.")
            _send_coupons(screen, folder, coupons, at, 36 if hours is None else hours, encoding)
            return
        screen.progress("Simulating a city", 0, 0)
        paths = ridegraph.simulate_city(folder, rides=rides, seed=seed, preset=preset)
        files, rides = {name: str(path) for name, path in paths.items()}, shape_of(preset, rides).rides
        message = f"Simulated {rides:,} rides in {folder}: {', '.join(files)}"
        screen.show({"files": files, "rides": rides, "seed": seed}, message)


def _send_coupons(screen: Terminal, folder: Path, file: Path, at: str, hours: float, encoding: str | None) -> None:
    from ridegraph.jobs.data.lists import read_ids

    truth = ridegraph.simulate_coupons(folder, read_ids(file, "--coupons", encoding), at=at, hours=hours)
    sent = truth[truth["sent"]]
    responses, extra = sent["response"].value_counts().to_dict(), int(sent["extra_rides"].sum())
    kinds = ", ".join(f"{count:,} {response.replace('_', ' ')}" for response, count in responses.items())
    message = f"{len(sent):,} simulated coupons added {extra:,} rides to {folder / 'rides.csv'}: {kinds}."
    screen.show({"sent": len(sent), "extra_rides": extra, "responses": responses}, message)


@app.command()
def status(workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Show what the workspace holds."""
    with terminal(workspace, as_json, debug) as screen:
        held = screen.workspace.status()
        screen.show(asdict(held), describe_status(held))


@app.command()
def query(
    cypher: Annotated[str | None, Argument(metavar="[CYPHER]", help="One reading statement.")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Run a built-in or saved query instead.")] = None,
    param: Annotated[
        list[str] | None, Option(metavar="K=V", help="A parameter: JSON, a time like 2024-05-31T18:00, or text.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="The most rows to return. Default: 100000.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="The longest it may run. Default: 30.")] = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Run read-only Cypher on the graph."""
    with terminal(workspace, as_json, debug, out) as screen:
        from ridegraph.jobs.network.query import typed_parameter

        parameters = {key: typed_parameter(text) for key, text in pairs(param, "--param").items()}
        result = screen.workspace.query(
            cypher, name=name, parameters=parameters, limit=limit, timeout=timeout, remember=True
        )
        if result.truncated:
            screen.warn([f"Only the first {len(result.rows):,} rows were returned. Raise --limit for more."])
        printed = {"columns": result.columns, "rows": result.rows, "truncated": result.truncated}
        screen.show_table(result.to_frame(), printed)


@app.command()
def neighbours(
    identity: Annotated[str, Argument(metavar="ID", help="The driver, passenger or spot.")],
    entity: Annotated[str, Option(metavar="driver|passenger|spot", help="Which of them it is.")],
    top: Annotated[int, Option(metavar="N", help="How many to find.")] = 10,
    out: Out = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Find the drivers, passengers or spots most like a given one."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.neighbours(entity, identity, top=top, run=run))


@app.command()
def rebuild(
    neo4j: Neo4jUri = None,
    embedded: Annotated[bool, Option("--embedded", help="Keep the graph in the workspace from now on.")] = False,
    new_grid: Annotated[bool, Option("--new-grid", help="Draw new spots from all rides so far.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Recreate the graph from the stored rows."""
    with terminal(workspace, as_json, debug) as screen:
        screen.workspace.rebuild(neo4j=neo4j, embedded=embedded, new_grid=new_grid)
        held = screen.workspace.status()
        screen.show(asdict(held), describe_status(held))
