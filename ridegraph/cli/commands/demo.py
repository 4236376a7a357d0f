"""The `demo` command, which shows the whole product on a simulated city."""

import shlex
import shutil
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Option, Typer

import ridegraph
from ridegraph.cli.campaign_text import describe_campaign
from ridegraph.cli.cohort_text import describe_cohort
from ridegraph.cli.commands.serve import become_the_app
from ridegraph.cli.data_text import describe_status
from ridegraph.cli.intent_text import describe_intent_run
from ridegraph.cli.options import AsJson, Debug, NoBrowser, Port, WorkspaceDir
from ridegraph.cli.rating_text import describe_calls, describe_factors, describe_run
from ridegraph.cli.terminal import terminal
from ridegraph.cli.uplift_text import describe_uplift
from ridegraph.results import DemoResult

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
    """Simulate a city, load it, train the models, run two coupon waves, and open the app on the results."""
    with terminal(workspace, as_json, debug) as screen:
        city = screen.workspace
        result, held = city.demo(rides=rides), city.status()
        program = "ridegraph" if shutil.which("ridegraph") else sys.argv[0]  # `make demo` activates no environment
        sections = [
            describe_status(held),
            describe_run(result),
            "What moves the predicted rating most:\n" + describe_factors(city.factors().query("not noise").head(8)),
            "The unrated rides most likely to have gone badly:\n" + describe_calls(city.calls(top=5, only="unrated")),
            describe_intent_run(result.intent),
            *_coupon_loop(city, result),
            "All of this is simulated. To explore it:\n  "
            + shlex.join([program, "app", "--workspace", str(city.path)]),
        ]
        screen.show(asdict(held) | asdict(result) | {"workspace": str(city.path)}, "\n\n".join(sections))
        if not (no_app or as_json):
            become_the_app(screen, "127.0.0.1", port, browser=not no_browser, debug=debug)


def _coupon_loop(city: "ridegraph.Workspace", result: DemoResult) -> list[str]:
    """Return the sections on the trial, what was learned from it, and the second wave beside the simulated truth."""
    from ridegraph.jobs.demo import TRIAL

    assert result.uplift
    waves = {name: city.cohort(name, wave=1) for name in result.cohorts}
    truths = [
        f"  {name:<17}{result.true_extra_rides[name]:>5,} extra rides from {wave.treatment:,} coupons"
        for name, wave in waves.items()
    ]
    return [
        "First, a random trial, to learn whom a coupon persuades.\n" + describe_cohort(city.cohort(TRIAL, wave=1)),
        describe_uplift(result.uplift),
        "Then a second wave, with the same budget for each way of choosing.",
        *(describe_cohort(wave) for wave in waves.values() if wave.run),
        describe_campaign(result.campaign),
        "\n".join(["The truth, which only a simulation can know:", *truths]),
    ]
