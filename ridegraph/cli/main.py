"""The `ridegraph` command. Nothing heavy is imported until a command runs."""

import sys
from pathlib import Path

import typer

from ridegraph.cli.commands import (
    compare,
    data,
    demo,
    doctor,
    intent,
    loading,
    models,
    neo4j,
    privacy,
    queries,
    retrain,
    schedule,
    serve,
)
from ridegraph.cli.commands.coupons import campaign, cohorts, uplift
from ridegraph.cli.commands.insights import reports, retention, travel
from ridegraph.cli.sql_flags import add_sql_flags

app = typer.Typer(
    help="Predict and explain passenger ratings from your own ride exports.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120, "help_option_names": ["-h", "--help"]},
)
# In the order of --help.
for module in (
    demo,
    serve,
    loading,
    privacy,
    data,
    models,
    reports,
    retention,
    travel,
    retrain,
    compare,
    schedule,
    doctor,
):
    app.add_typer(module.app)
app.add_typer(intent.app, name="intent")
app.add_typer(uplift.app, name="uplift")
app.add_typer(cohorts.app, name="cohort")
app.add_typer(cohorts.opt_outs, name="suppress")
app.add_typer(campaign.app, name="campaign")
app.add_typer(queries.app, name="queries")
app.add_typer(neo4j.app, name="neo4j")
add_sql_flags(app)


def main() -> None:
    """Run the command that `sys.argv` names, and exit."""
    # `python -m` puts the current folder first, where a user's graph.py or ml.py would hide the packages beside ours.
    here = Path.cwd()
    if here != Path(__file__).resolve().parents[2]:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    app(prog_name="ridegraph")
