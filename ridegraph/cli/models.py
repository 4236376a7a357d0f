"""Commands that train the rating model and read its results."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.options import AsJson, DateOrder, Debug, Device, Mappings, Out, RunName, WorkspaceDir, pairs
from ridegraph.cli.terminal import terminal
from ridegraph.results import TrainResult

app = Typer()


@app.command()
def train(
    model: Annotated[str | None, Option(metavar="M", help="best (default) or phine. Both train PHINE.")] = None,
    seed: Annotated[int | None, Option(metavar="S", help="The same seed gives the same model on a CPU.")] = None,
    device: Device = None,
    preset: Annotated[str | None, Option(metavar="P", help="default, or paper for the paper's settings.")] = None,
    test_from: Annotated[
        str | None, Option(metavar="TIME", help="Test on the rides from this time, not on the last 20%.")
    ] = None,
    embeddings_only: Annotated[bool, Option("--embeddings-only", help="Learn from the network, not ratings.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Train and evaluate the rating model."""
    with terminal(workspace, as_json, debug) as screen:
        result = screen.workspace.train(
            model=model, seed=seed, device=device, preset=preset, test_from=test_from, embeddings_only=embeddings_only
        )
        screen.warn(result.warnings)
        screen.show(asdict(result), describe_run(result))


@app.command()
def predict(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Rides to score without storing them.")] = None,
    out: Out = None,
    include_rated: Annotated[bool, Option("--all", help="Score the rated stored rides too.")] = False,
    run: RunName = None,
    mappings: Mappings = None,
    date_order: DateOrder = None,
    device: Device = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Score a file's rides, or the unrated stored rides."""
    with terminal(workspace, as_json, debug, out) as screen:
        mapping = pairs(mappings, "--map")
        screen.show_table(
            screen.workspace.predict(
                file, run=run, include_rated=include_rated, mapping=mapping, date_order=date_order, device=device
            )
        )


@app.command()
def factors(
    out: Out = None, run: RunName = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Rank the factors by how much each moves the predicted rating."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.factors(run=run))


@app.command()
def embeddings(
    entity: Annotated[str, Option(metavar="driver|passenger|spot", help="Whose vectors.")],
    out: Out = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Export the vectors of drivers, passengers or spots."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.embeddings(entity, run=run))


def describe_run(result: TrainResult) -> str:
    lines = [f"Trained run {result.run} on {result.device} in {result.seconds:.0f} s."]
    if metrics := result.metrics:
        rides = "simulated rated rides" if result.simulated else "rated rides"
        lines.append(
            f"Mean squared error on {metrics['test_rides']:,} {rides} held out from {metrics['test_from'][:10]}:"
        )
        errors = {"PHINE": "mse", "Passenger and driver means": "mse_of_bias", "Overall mean": "mse_of_mean"}
        lines += [f"  {label:<28}{metrics[key]:.4f}" for label, key in errors.items()]
    return "\n".join(lines)
