"""Commands that predict who will ask for a ride."""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from ridegraph.cli.intent_text import describe_comparison, describe_intent_run
from ridegraph.cli.options import AsJson, Debug, Device, Encoding, Out, Preset, RunName, Seed, WorkspaceDir
from ridegraph.cli.terminal import terminal
from ridegraph.errors import InputError

app = Typer(help="Predict who will ask for a ride soon.", no_args_is_help=True)

Horizon = Annotated[float | None, Option(metavar="HOURS", help="How soon a request must follow. Default: 36.")]
_MODELS = "best (default: the winner on validation), recency, patterns, dnn, gbdt, lstm, stacking, embedding or blend."


@app.command()
def train(
    horizon: Horizon = None,
    model: Annotated[str | None, Option(metavar="M", help=_MODELS)] = None,
    seed: Seed = None,
    device: Device = None,
    preset: Preset = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Train and evaluate the intent models, and serve the best."""
    with terminal(workspace, as_json, debug) as screen:
        result = screen.workspace.train_intent(horizon=horizon, model=model, seed=seed, device=device, preset=preset)
        screen.warn(result.warnings)
        screen.show(asdict(result), describe_intent_run(result))


@app.command()
def compare(
    horizon: Horizon = None,
    out: Out = None,
    roc: Annotated[Path | None, Option(metavar="FILE", help="Write the ROC curves to a .csv or .parquet file.")] = None,
    seed: Seed = None,
    device: Device = None,
    preset: Preset = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Measure every intent model, and what each source adds."""
    with terminal(workspace, as_json, debug, out) as screen:
        import pandas as pd

        from ridegraph.export import check_destination, write_table

        if roc:
            check_destination(roc)
        result = screen.workspace.compare_intent(horizon=horizon, seed=seed, device=device, preset=preset)
        if out:
            write_table(result.to_frame(), out)
        if roc:
            rates = ["false_positive_rate", "true_positive_rate"]
            write_table(pd.DataFrame(result.details["roc"]).explode(rates).astype(dict.fromkeys(rates, float)), roc)
        screen.warn(result.warnings)
        screen.show(asdict(result), describe_comparison(result))


@app.command()
def score(
    at: Annotated[
        str | None, Option(metavar="TIME", help="Use only data before this time. Default: just after the latest data.")
    ] = None,
    out: Out = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Give each passenger's chance of asking for a ride within the horizon."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.score_intent(at, run=run))


@app.command()
def watch(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The events. Default: standard input.")] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="The intent that earns a coupon. Default: that of the top 10%.")
    ] = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Give coupons to members of open waves, even those held out there.")
    ] = False,
    encoding: Encoding = None,
    run: RunName = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Read map queries as JSON lines, and write a coupon decision for each at once.

    Those who have opted out or are in an open wave get no coupon, and their decision's `withheld` says why.
    """
    with terminal(workspace, as_json, debug) as screen:
        piped = file is None or str(file) == "-"
        if file and not piped and (file.is_dir() or not file.exists()):
            raise InputError(f"There is no file {file}. Name a file of JSON lines, or pipe them in.")
        with file.open("rb") if file and not piped else nullcontext(sys.stdin.buffer) as lines:
            decisions = screen.workspace.watch_intent(
                lines, threshold=threshold, run=run, allow_overlap=allow_overlap, encoding=encoding
            )
            for decision in decisions:
                echo(json.dumps(decision))  # flushes
