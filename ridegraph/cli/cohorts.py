"""Commands that choose audiences."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from ridegraph.cli.cohort_text import describe_cohort, describe_cohorts, summary
from ridegraph.cli.options import AsJson, Debug, Out, RunName, WorkspaceDir
from ridegraph.cli.terminal import Terminal, terminal
from ridegraph.results import Cohort

app = Typer(help="Choose and save audiences for coupons.", no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help="The cohort's name.")]
At = Annotated[str | None, Option(metavar="TIME", help="When the coupons go out. Default: just after the latest data.")]
Suppress = Annotated[Path | None, Option(metavar="FILE", help="Passengers never to include.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show who would be chosen; save nothing.")]


@app.command()
def create(
    context: Context,
    name: Name,
    threshold: Annotated[float | None, Option(metavar="P", help="Take those who score at least this.")] = None,
    top: Annotated[
        float | None, Option(metavar="SHARE", help="Take the best share of those eligible, as in 0.1.")
    ] = None,
    size: Annotated[int | None, Option(metavar="N", help="Take the best N.")] = None,
    budget: Annotated[float | None, Option(metavar="AMOUNT", help="Take as many as this pays for at --cost.")] = None,
    same_size_as: Annotated[str | None, Option(metavar="COHORT", help="Take as many as another cohort has.")] = None,
    random: Annotated[bool, Option("--random", help="Choose at random.")] = False,
    near: Annotated[
        list[str] | None, Option(metavar="PLACE", help="Those last seen near LAT,LON, or a POI name or category.")
    ] = None,
    km: Annotated[float | None, Option("--km", metavar="KM", help="How near. Default: 5.")] = None,
    unhappy: Annotated[bool, Option("--unhappy", help="Rank by the chance that an unrated ride went badly.")] = False,
    days: Annotated[float | None, Option(metavar="D", help="How recent that ride is. Default: 30.")] = None,
    cypher: Annotated[str | None, Option(metavar="QUERY", help="Those whom a query returns. It may use $at.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="Those whom a file lists.")] = None,
    like: Annotated[Path | None, Option(metavar="FILE", help="Rank by likeness to those whom a file lists.")] = None,
    suppress: Suppress = None,
    lapsed: Annotated[float | None, Option(metavar="DAYS", help="Only those whose last ride is this old.")] = None,
    active: Annotated[float | None, Option(metavar="DAYS", help="Only those who rode within this time.")] = None,
    cap: Annotated[int | None, Option(metavar="N", help="Put nobody in over N cohorts within --cap-days.")] = None,
    cap_days: Annotated[float | None, Option(metavar="DAYS", help="The span of --cap. Default: 7.")] = None,
    coupon: Annotated[str | None, Option(metavar="TYPE", help="The coupon type. Default: standard.")] = None,
    cost: Annotated[float | None, Option(metavar="AMOUNT", help="What each coupon sent costs.")] = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="The control arm's share. Default: 0.1.")] = None,
    seed: Annotated[int | None, Option(metavar="S", help="For the random draws. Default: from the name.")] = None,
    horizon: Annotated[
        float | None, Option(metavar="HOURS", help="How long rides count. Default: the intent model's, else 36.")
    ] = None,
    every: Annotated[int | None, Option(metavar="DAYS", help="Have `retrain` draw a new wave this often.")] = None,
    at: At = None,
    run: RunName = None,
    dry_run: DryRun = False,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Choose passengers, hold some out at random, and save the cohort.

    They are ranked by intent, unless one of --random, --near, --unhappy, --cypher, --ids or --like is given.
    Passengers with an open booking are always left out.
    """
    with terminal(workspace, as_json, debug, out) as screen:
        own = ("name", "out", "workspace", "as_json", "debug")
        options = {key: value for key, value in context.params.items() if key not in own}
        options["near"] = near or None
        _show(screen, screen.workspace.create_cohort(name, **options), out, dry_run=dry_run)


@app.command()
def refresh(
    name: Name,
    suppress: Suppress = None,
    at: At = None,
    dry_run: DryRun = False,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Draw a cohort's next wave, by its saved definition."""
    with terminal(workspace, as_json, debug, out) as screen:
        cohort = screen.workspace.refresh_cohort(name, suppress=suppress, at=at, dry_run=dry_run)
        _show(screen, cohort, out, dry_run=dry_run)


@app.command()
def repeat(
    name: Name,
    every: Annotated[int, Option(metavar="DAYS", help="How often. 0 stops it.")],
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Have `retrain` draw a cohort's next waves."""
    with terminal(workspace, as_json, debug) as screen:
        screen.workspace.repeat_cohort(name, every or None)
        told = f"gets a new wave every {every:,} day{'s' * (every > 1)}" if every else "no longer recurs"
        screen.show({"name": name, "every": every or None}, f"Cohort {name!r} {told}.")


@app.command()
def show(
    name: Name,
    wave: Annotated[int | None, Option(metavar="N", help="Default: the latest.")] = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Describe a saved cohort, or export it again."""
    with terminal(workspace, as_json, debug, out) as screen:
        _show(screen, screen.workspace.cohort(name, wave=wave), out)


@app.command("list")
def list_cohorts(workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """List the saved cohorts and their waves."""
    with terminal(workspace, as_json, debug) as screen:
        cohorts = screen.workspace.cohorts()
        screen.show({"cohorts": list(map(summary, cohorts))}, describe_cohorts(cohorts))


@app.command()
def delete(name: Name, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False) -> None:
    """Remove a cohort and all its waves. Its campaign can then no longer be measured."""
    with terminal(workspace, as_json, debug) as screen:
        screen.workspace.delete_cohort(name)
        screen.show({"deleted": name}, f"Deleted cohort {name!r}.")


def _show(screen: Terminal, cohort: Cohort, out: Path | None, *, dry_run: bool = False) -> None:
    from ridegraph.export import write_table

    screen.warn(cohort.warnings)
    lines, written = [describe_cohort(cohort)], {}
    if out:
        write_table(cohort.members, out)
        lines.append(f"Wrote both arms to {out}. Send the coupon to the treatment arm only.")
        written = {"out": str(out), "rows_written": cohort.size}
    if dry_run:
        lines.append("This was a dry run: the cohort was not saved.")
    screen.show(summary(cohort) | {"dry_run": dry_run} | written, "\n".join(lines))
