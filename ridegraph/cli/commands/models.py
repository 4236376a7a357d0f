"""Commands that train the rating model and read its results."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ridegraph.cli.options import (
    AsJson,
    DateOrder,
    Debug,
    Device,
    Encoding,
    Mappings,
    Out,
    Preset,
    RunName,
    Seed,
    UnhappyStars,
    WorkspaceDir,
    pairs,
)
from ridegraph.cli.rating_text import describe_factors, describe_run
from ridegraph.cli.terminal import terminal
from ridegraph.usefulness import doubt_about

app = Typer()
MODEL_NAMES = "best, phine, neighbor, path, nonet, nobind, lightgbm, linear, bias, mean"


@app.command()
def train(
    model: Annotated[str | None, Option(metavar="M", help=f"One of {MODEL_NAMES}. Default: best.")] = None,
    seed: Seed = None,
    device: Device = None,
    preset: Preset = None,
    unhappy_stars: UnhappyStars = None,
    test_from: Annotated[
        str | None, Option(metavar="TIME", help="Test on the rides from this time, not on the last 20%.")
    ] = None,
    embeddings_only: Annotated[bool, Option("--embeddings-only", help="Learn from the network, not ratings.")] = False,
    no_serve: Annotated[bool, Option("--no-serve", help="Store the run, but keep the current one.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Train and evaluate the rating model."""
    with terminal(workspace, as_json, debug) as screen:
        from ridegraph.jobs.rating.train_distributed import train_distributed

        train_here = partial(
            screen.workspace.train,
            model=model,
            seed=seed,
            device=device,
            preset=preset,
            test_from=test_from,
            embeddings_only=embeddings_only,
            unhappy_stars=unhappy_stars,
            serve=not no_serve,
        )
        if result := train_distributed(train_here):
            doubt = None if as_json else doubt_about(result.metrics)  # which then heads the text instead
            screen.warn(warning for warning in result.warnings if warning != doubt)
            screen.show(asdict(result), describe_run(result))


@app.command()
def predict(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Rides to score without storing them.")] = None,
    out: Out = None,
    include_rated: Annotated[bool, Option("--all", help="Score the rated stored rides too.")] = False,
    reasons: Annotated[bool, Option("--reasons", help="Add why each ride may have gone badly. Slower.")] = False,
    run: RunName = None,
    mappings: Mappings = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    device: Device = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Score a file's rides, or the unrated stored rides."""
    with terminal(workspace, as_json, debug, out) as screen:
        scores = screen.workspace.predict(
            file,
            run=run,
            include_rated=include_rated,
            mapping=pairs(mappings, "--map"),
            date_order=date_order,
            device=device,
            reasons=reasons,
            encoding=encoding,
        )
        screen.show_table(scores)


@app.command()
def factors(
    view: Annotated[str, Option(metavar="V", help="ranking, curves, entities, pairs or ofat.")] = "ranking",
    out: Out = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Rank what moves the predicted rating, with what you can change first."""
    with terminal(workspace, as_json, debug, out) as screen:
        table = screen.workspace.factors(run=run, view=view)
        screen.show_table(table, text=describe_factors(table) if view in ("ranking", "ofat") else "")


@app.command()
def reliability(
    out: Out = None, run: RunName = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Show how well unhappy_probability matched what happened on the test rides."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.reliability(run=run))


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
