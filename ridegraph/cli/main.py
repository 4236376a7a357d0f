"""The `ridegraph` command. Nothing heavy is imported until a command runs."""

import sys
from pathlib import Path

import typer

from ridegraph.cli.commands import (
    campaign,
    cohorts,
    compare,
    data,
    demo,
    doctor,
    intent,
    loading,
    models,
    neo4j,
    privacy,
    schedule,
    serve,
    suppress,
)

app = typer.Typer(
    help="Predict and explain passenger ratings from your own ride exports.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120, "help_option_names": ["-h", "--help"]},
)
for commands in (
    demo.app,
    serve.app,
    loading.app,
    privacy.app,
    data.app,
    models.app,
    compare.app,
    schedule.app,
    doctor.app,
):
    app.add_typer(commands)
for name, group in {
    "intent": intent,
    "cohort": cohorts,
    "suppress": suppress,
    "campaign": campaign,
    "neo4j": neo4j,
}.items():
    app.add_typer(group.app, name=name)


def main() -> None:
    # `python -m` puts the current folder first, where a user's graph.py or ml.py would hide the packages beside ours.
    here = Path.cwd()
    if here != Path(__file__).resolve().parents[2]:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    app(prog_name="ridegraph")
