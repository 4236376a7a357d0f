"""The `retrain` command, and the `runs` commands, which choose the runs that serve."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ridegraph.cli.options import AsJson, Debug, Device, Encoding, Out, Seed, WorkspaceDir
from ridegraph.cli.terminal import preview, terminal
from ridegraph.errors import InputError
from ridegraph.results import RetrainReport

app = Typer()
runs = Typer(help="List the stored runs, and choose which serve.", no_args_is_help=True)
app.add_typer(runs, name="runs")
_OUTCOMES = {"promote": "promoted run {}", "reject": "candidate rejected, so run {} stays", "wait": "run {} stays"}


@app.command()
def retrain(
    inbox: Annotated[Path | None, Option(metavar="DIR", help="Load this folder's new files first.")] = None,
    window: Annotated[float | None, Option(metavar="DAYS", help="Learn from this many days. Default: all.")] = None,
    force: Annotated[bool, Option("--force", help="Go to the gate even if nothing is new.")] = False,
    cold: Annotated[bool, Option("--cold", help="Take nothing over from the serving models.")] = False,
    model: Annotated[str | None, Option(metavar="M", help="The rating model to try. Default: as serves.")] = None,
    seed: Seed = None,
    device: Device = None,
    wait: Annotated[float | None, Option(metavar="MINUTES", help="Wait so long for another writer.")] = None,
    encoding: Encoding = None,
    trust_ratings: Annotated[
        str | None, Option(metavar="PERIOD", help="Confirm ratings that were set aside as suspect, as in 2025-04.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if anything needs attention.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Load new files, retrain both models behind a gate, score, and refresh recurring cohorts."""
    with terminal(workspace, as_json, debug) as screen:
        report = screen.workspace.retrain(
            inbox,
            window=window,
            force=force,
            cold=cold,
            model=model,
            seed=seed,
            device=device,
            wait=wait,
            encoding=encoding,
            trust_ratings=trust_ratings,
        )
        screen.warn([*report.warnings, *report.attention])
        screen.show(asdict(report), _describe_retrain(report))
    if strict and report.attention:
        raise Exit(1)


@runs.command("list")
def list_runs(out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """List the runs of every model, latest first."""
    with terminal(workspace, as_json, debug, out) as screen:
        table = screen.workspace.runs()
        rows = json.loads(table.to_json(orient="records", date_format="iso", date_unit="s"))
        shown = table.drop(columns=["started_utc", "mse", "device"]).round(3)
        shown["serving"] = shown["serving"].map({True: "*", False: ""})
        screen.show_table(table, {"runs": rows}, preview(shown))


@runs.command()
def promote(
    run: Annotated[str, Argument(metavar="RUN", help="A run of either model.")],
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Serve a stored run, with no gate."""
    with terminal(workspace, as_json, debug) as screen:
        screen.show({"run": screen.workspace.promote(run)}, f"Run {run} is serving.")


@runs.command()
def rollback(
    intent: Annotated[bool, Option("--intent", help="Of the intent model, not the rating model.")] = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Serve the run that served before the current one."""
    with terminal(workspace, as_json, debug) as screen:
        run = screen.workspace.rollback(intent=intent)
        screen.show({"run": run}, f"Run {run} is serving again.")


@runs.command()
def prune(
    keep: Annotated[int, Option(metavar="N", help="How many of each model's latest runs to keep.")] = 10,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Remove old runs, but none that serving, a rollback or a cohort needs."""
    with terminal(workspace, as_json, debug) as screen:
        gone = screen.workspace.prune_runs(keep=keep)
        screen.show({"pruned": gone}, f"Removed {', '.join(gone)}." if gone else "No run needed removing.")


@runs.command()
def report(
    last: Annotated[int, Option(metavar="N", min=1, help="How many nights.")] = 1,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show what the latest retrains did."""
    with terminal(workspace, as_json, debug) as screen:
        if not (reports := screen.workspace.retrain_reports()[-last:]):
            raise InputError("This workspace has no report yet. Run `ridegraph retrain` first.")
        sections = (
            "\n".join([night.at, _describe_retrain(night), *(f"Attention: {line}" for line in night.attention)])
            for night in reports
        )
        screen.show({"reports": list(map(asdict, reports))}, "\n\n".join(sections))


def _describe_retrain(night: RetrainReport) -> str:
    lines = [
        "Loaded {file} into {table}: {added:,} added, {updated:,} updated, {rejected:,} rejected.".format(**entry)
        for entry in night.loaded
    ]
    lines += [f"Set {entry['file']} aside." for entry in night.set_aside]
    lines += [f"Left {name}, which is unfinished or needs a file that is." for name in night.waiting]
    for title, verdict in (("Ratings", night.rating), ("Intent", night.intent)):
        if verdict:
            outcome = _OUTCOMES[verdict["outcome"]].format(verdict["run"]) if verdict["run"] else "no model yet"
            lines.append(f"{title}{' (simulated)' if night.simulated else ''}: {outcome}. {verdict['reason']}")
    lines += ["Drew wave {wave} of cohort {name!r}: {size:,} passengers.".format(**wave) for wave in night.cohorts]
    lines += [f"Removed the old run {run}." for run in night.pruned]
    if night.scores_written:
        lines.append("Wrote {rows:,} rows of scores to {to}.".format(**night.scores_written))
    lines += [f"Wrote the weekly report to {night.weekly_report}."] if night.weekly_report else []
    if not night.finished:
        lines.append("It has not ended. If it is not running, the next retrain finishes it.")
    return "\n".join(lines if night.changed else [*lines, "Nothing is new."])
