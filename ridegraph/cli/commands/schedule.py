"""The `schedule` command, which runs `retrain` on a timetable."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ridegraph.cli.options import AsJson, Debug, Encoding, WorkspaceDir
from ridegraph.cli.terminal import terminal

app = Typer()


@app.command()
def schedule(
    cron: Annotated[str, Option(metavar="EXPR", help="When, as in a crontab: '30 2 * * *' is 02:30 every night.")],
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The zone of --cron. Default: the workspace's, else the machine's.")
    ] = None,
    inbox: Annotated[Path | None, Option(metavar="DIR", help="The folder in which new exports arrive.")] = None,
    on_failure: Annotated[
        str | None,
        Option(
            metavar="COMMAND",
            envvar="RIDEGRAPH_ON_FAILURE",
            help="A shell command, run when a retrain fails, a file is set aside or exports stop. It gets "
            "RIDEGRAPH_ERROR, and the details as JSON on stdin. For a webhook, set RIDEGRAPH_WEBHOOK instead.",
        ),
    ] = None,
    now: Annotated[bool, Option("--now", help="Also retrain at once.")] = False,
    strict: Annotated[bool, Option("--strict", help="Count a retrain that needs attention as a failure.")] = False,
    time_limit: Annotated[float, Option(metavar="HOURS", help="Stop a retrain after this long, as a failure.")] = 12,
    quiet_days: Annotated[
        float, Option(metavar="DAYS", help="Count so many days with no new file in the inbox as a failure. 0: never.")
    ] = 3,
    encoding: Encoding = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Run `retrain` on a timetable, until Ctrl+C or SIGTERM. The log is JSON lines on stderr."""
    with terminal(workspace, as_json, debug) as screen:
        from ridegraph.jobs.schedule.scheduler import schedule

        counts = schedule(
            screen.workspace.path,
            cron,
            timezone=timezone,
            inbox=inbox,
            on_failure=on_failure,
            now=now,
            strict=strict,
            hours=time_limit,
            quiet_days=quiet_days,
            encoding=encoding,
        )
        if as_json:
            screen.show(counts, "")
