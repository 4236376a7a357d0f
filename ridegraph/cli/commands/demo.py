"""The `demo` command, which shows the whole product on a simulated city."""

import shlex
import shutil
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Option, Typer

from ridegraph.cli.campaign_text import describe_campaign
from ridegraph.cli.cohort_text import describe_cohort
from ridegraph.cli.commands.serve import become_the_app
from ridegraph.cli.data_text import describe_status
from ridegraph.cli.intent_text import describe_intent_run
from ridegraph.cli.options import AsJson, Debug, NoBrowser, Port, WorkspaceDir
from ridegraph.cli.rating_text import describe_calls, describe_factors, describe_run
from ridegraph.cli.terminal import terminal

app = Typer()


@app.command()
def demo(
    no_app: Annotated[bool, Option("--no-app", help="End in the terminal, as --json does too.")] = False,
    rides: Annotated[int, Option(metavar="N", min=4000, help="The size of the city.")] = 30_000,
    port: Port = None,
    no_browser: NoBrowser = False,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Simulate a city, load it, train both models, run a campaign, and open the app on the results."""
    with terminal(workspace, as_json, debug) as screen:
        city = screen.workspace
        result, held = city.demo(rides=rides), city.status()
        program = "ridegraph" if shutil.which("ridegraph") else sys.argv[0]  # `make demo` activates no environment
        sections = [
            describe_status(held),
            describe_run(result),
            "What moves the predicted rating most:\n" + describe_factors(city.factors().head(8)),
            "The unrated rides most likely to have gone badly:\n" + describe_calls(city.calls(top=5)),
            describe_intent_run(result.intent),
            describe_cohort(city.cohort(result.cohorts[0], wave=1)),
            "The campaign, beside a random cohort of the same size. The gap between the cohorts is what targeting "
            "finds.\nSimulated passengers ignore coupons, so the true lift is zero and any gap between arms is chance.",
            describe_campaign(result.campaign),
            "All of this is simulated. To explore it:\n  "
            + shlex.join([program, "app", "--workspace", str(city.path)]),
        ]
        screen.show(asdict(held) | asdict(result) | {"workspace": str(city.path)}, "\n\n".join(sections))
        if not (no_app or as_json):
            become_the_app(screen, "127.0.0.1", port, browser=not no_browser, debug=debug)
