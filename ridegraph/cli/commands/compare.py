"""The `compare` and `study` commands, which measure rating models side by side."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ridegraph.cli.commands.models import MODEL_NAMES
from ridegraph.cli.options import AsJson, Debug, Device, Out, Preset, Seed, UnhappyStars, WorkspaceDir
from ridegraph.cli.terminal import Terminal, terminal
from ridegraph.results import Comparison

app = Typer()
SplitBy = Annotated[
    str, Option(metavar="time|passenger", help="Test on the latest rides, or on each passenger's latest.")
]
Cuts = Annotated[int, Option(metavar="N", help="With more than one, the last 30% of rides are tested in N parts.")]
Seeds = Annotated[int, Option(metavar="N", help="How many seeds to try, counting up from --seed.")]
_ERRORS = {"mse": "MSE", "mse_sd": "seed sd", "mse_ratio": "/ mean's", "difference": "difference", "p_value": "p"}
_PARTS = {
    "mse_below_five": "MSE below 5",
    "mse_new_drivers": "new drivers",
    "mse_never_rated": "never rated",
    "mse_reweighted": "as if unrated",
    "unhappy_auc": "unhappy AUC",
    "unhappy_average_precision": "AP",
    "unhappy_lift": "top 5% lift",
}


@app.command()
def compare(
    model: Annotated[list[str] | None, Option(metavar="M", help=f"Repeatable. Default: {MODEL_NAMES}.")] = None,
    split: SplitBy = "time",
    cuts: Cuts = 1,
    seeds: Seeds = 3,
    seed: Seed = None,
    device: Device = None,
    preset: Preset = None,
    unhappy_stars: UnhappyStars = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Measure the rating models on the same held-out rides."""
    with terminal(workspace, as_json, debug, out) as screen:
        result = screen.workspace.compare(
            models=model or (),
            split=split,
            cuts=cuts,
            seeds=seeds,
            seed=seed,
            device=device,
            preset=preset,
            unhappy_stars=unhappy_stars,
        )
        details = result.details
        parts = (
            f"{details['new_driver_rides']:,} of them had a new driver, {details['never_rated_rides']:,} a passenger "
            f"who had never rated, and {details['unhappy_rides']:,} were unhappy:"
        )
        sections = [_table(result, _ERRORS | {"seconds": "seconds"}), parts, _table(result, _PARTS)]
        _report(screen, result, [*sections, f"Lowest error: {result.best}."])


@app.command()
def study(
    subject: Annotated[str, Argument(metavar="embeddings|patterns|architecture", help="What to study.")],
    split: SplitBy = "time",
    cuts: Cuts = 1,
    seeds: Seeds = 3,
    seed: Seed = None,
    device: Device = None,
    preset: Preset = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Judge the embeddings on later rides, or choose PHINE's patterns or layers."""
    with terminal(workspace, as_json, debug, out) as screen:
        result = screen.workspace.study(
            subject, split=split, cuts=cuts, seeds=seeds, seed=seed, device=device, preset=preset
        )
        if subject == "embeddings":
            screen.show_table(result.to_frame(), asdict(result), _recalls(result))
            return
        settings = "\n".join(f"{name} = {_toml(value)}" for name, value in result.details["settings"].items())
        advice = f"Validation chose: {result.best}. To train with it, put this in ridegraph.toml:"
        _report(
            screen, result, [_table(result, {"validation_mse": "validation"} | _ERRORS), advice, f"[phine]\n{settings}"]
        )


def _report(screen: Terminal, result: Comparison, sections: list[str]) -> None:
    details = result.details
    held_out = f"from {details['test_from'][0][:10]}" if details["test_from"] else "as each passenger's latest"
    rides = "simulated rated rides" if result.simulated else "rated rides"
    title = (
        f"{details['test_rides']:,} {rides} held out {held_out}. The difference "
        f"is from {details['against']}; where p is over 0.05, these rides cannot tell the two apart."
    )
    screen.warn(result.warnings)
    screen.show_table(result.to_frame(), asdict(result), "\n\n".join([title, *sections]))


def _recalls(result: Comparison) -> str:
    rides = "simulated rides" if result.simulated else "rides"
    title = (
        f"Vectors learned before {result.details['test_from'][0][:10]}, judged on later {rides}. Each one's 30 nearest "
        "suggest 20 places that are new to them (for a spot, 20 new visitors), and recall is the share of the real "
        f"ones that they found. The difference is from {result.details['against']}; where p is over 0.05, these rides "
        "cannot tell the two apart."
    )
    table = result.to_frame()[["entity", "method", "judged", "recall", "difference", "p_value"]]
    return f"{title}\n\n" + table.rename(columns={"p_value": "p"}).round(3).to_string(index=False, na_rep="")


def _table(result: Comparison, headers: dict[str, str]) -> str:
    frame = result.to_frame()
    labels = frame.loc[:, :"mse"].iloc[:, :-1]  # the columns before "mse" say which model a row is
    figures = frame[list(headers)].astype(float).round(4).rename(columns=headers)
    return labels.join(figures).to_string(index=False, na_rep="")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {item:g}" for name, item in value.items()) + " }"
    return json.dumps(value)
