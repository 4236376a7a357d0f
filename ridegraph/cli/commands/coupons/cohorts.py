"""The `cohort` commands, which choose who gets a coupon, and the `suppress` commands, which list who never does."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from ridegraph.cli.cohort_text import describe_cohort, describe_cohorts, describe_plan, summary
from ridegraph.cli.options import AsJson, Debug, Encoding, Out, RunName, WorkspaceDir
from ridegraph.cli.terminal import Terminal, terminal
from ridegraph.destination import Destination
from ridegraph.errors import InputError
from ridegraph.results import Cohort

app = Typer(help="Choose and save audiences for coupons.", no_args_is_help=True)
opt_outs = Typer(help="Keep the list of passengers who must never get a coupon.", no_args_is_help=True)

File = Annotated[Path, Argument(metavar="FILE", help="A file with a passenger_id column, or one column of ids.")]
Name = Annotated[str, Argument(metavar="NAME", help="The cohort's name.")]
At = Annotated[str | None, Option(metavar="TIME", help="When the coupons go out. Default: just after the latest data.")]
Suppress = Annotated[Path | None, Option(metavar="FILE", help="Passengers to leave out of this cohort's waves.")]
AllowOverlap = Annotated[
    bool, Option("--allow-overlap", help="Let members of open waves into this wave, even those held out there.")
]
SendTo = Annotated[
    Path | None, Option(metavar="FILE", help="Write the list for the mailing tool: the treatment arm alone.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show who would be chosen; save nothing.")]
Lapsed = Annotated[float | None, Option(metavar="DAYS", help="Only those whose last ride is this old.")]
Active = Annotated[float | None, Option(metavar="DAYS", help="Only those who rode within this time.")]
Cost = Annotated[float | None, Option(metavar="AMOUNT", help="What each coupon sent costs.")]
Horizon = Annotated[
    float | None, Option(metavar="HOURS", help="How long rides count. Default: the model's that ranks, else 36.")
]


@app.command()
def plan(
    lift: Annotated[
        float | None, Option(metavar="L", help="The rise in the share who ride to detect: 0.05 for 5 points.")
    ] = None,
    budget: Annotated[float | None, Option(metavar="AMOUNT", help="What all the waves may spend, at --cost.")] = None,
    cost: Cost = None,
    holdout: Annotated[
        float | None, Option(metavar="SHARE", help="The control arm's share. Default: the best.")
    ] = None,
    intent: Annotated[bool, Option("--intent", help="Plan for those likeliest to ride, not a random draw.")] = False,
    lapsed: Lapsed = None,
    active: Active = None,
    horizon: Horizon = None,
    at: At = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say how many people, what holdout and how many waves would detect a lift, and what a budget can detect."""
    with terminal(workspace, as_json, debug) as screen:
        shared = {"lapsed": lapsed, "active": active, "horizon": horizon, "cost": cost}
        result = screen.workspace.plan_cohort(lift, budget=budget, holdout=holdout, intent=intent, at=at, **shared)
        flags = ["--random"] * (not intent) + [f"--{name} {value:g}" for name, value in shared.items() if value]
        screen.warn(result.warnings)
        screen.show(asdict(result), describe_plan(result, flags))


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
    same_size_as: Annotated[
        str | None, Option(metavar="COHORT", help="Take as many as another cohort has, to compare the two.")
    ] = None,
    uplift: Annotated[bool, Option("--uplift", help="Rank by the rides that a coupon would add.")] = False,
    random: Annotated[bool, Option("--random", help="Choose at random.")] = False,
    near: Annotated[
        list[str] | None, Option(metavar="PLACE", help="Those last seen near LAT,LON, or a POI name or category.")
    ] = None,
    km: Annotated[float | None, Option("--km", metavar="KM", help="How near. Default: 5.")] = None,
    unhappy: Annotated[bool, Option("--unhappy", help="Rank by the chance that a recent ride went badly.")] = False,
    days: Annotated[float | None, Option(metavar="D", help="How recent that ride is. Default: 30.")] = None,
    at_risk: Annotated[bool, Option("--at-risk", help="Rank by the spend at risk of `ridegraph retention`.")] = False,
    segment: Annotated[str | None, Option(metavar="NAME", help="Those in one of `ridegraph segments`.")] = None,
    cypher: Annotated[str | None, Option(metavar="QUERY", help="Those whom a query returns. It may use $at.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="Those whom a file lists.")] = None,
    like: Annotated[Path | None, Option(metavar="FILE", help="Rank by likeness to those whom a file lists.")] = None,
    origin: Annotated[str | None, Option(metavar="TEXT", help="Where the list came from, for the record.")] = None,
    suppress: Suppress = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COHORT", help="Leave out everyone who has been in this cohort.")
    ] = None,
    allow_overlap: AllowOverlap = False,
    lapsed: Lapsed = None,
    active: Active = None,
    cap: Annotated[int | None, Option(metavar="N", help="Put nobody in over N cohorts within --cap-days.")] = None,
    cap_days: Annotated[float | None, Option(metavar="DAYS", help="The span of --cap. Default: 7.")] = None,
    coupon: Annotated[str | None, Option(metavar="TYPE", help="The coupon type. Default: standard.")] = None,
    cost: Cost = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="The control arm's share. Default: 0.1.")] = None,
    seed: Annotated[int | None, Option(metavar="S", help="For the random draws. Default: from the name.")] = None,
    horizon: Horizon = None,
    every: Annotated[int | None, Option(metavar="DAYS", help="Have `retrain` draw a new wave this often.")] = None,
    at: At = None,
    run: RunName = None,
    encoding: Encoding = None,
    dry_run: DryRun = False,
    send_to: SendTo = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Choose passengers, hold some out at random, and save the cohort.

    They are ranked by intent, unless one of --uplift, --random, --near, --unhappy, --at-risk, --segment, --cypher,
    --ids or --like is given.
    Those who have opted out, have an open booking or are in an open wave are left out.
    """
    with terminal(workspace, as_json, debug, out) as screen:
        _check_send_to(send_to, out, dry_run=dry_run)
        own = ("name", "send_to", "out", "workspace", "as_json", "debug")
        options = {key: value for key, value in context.params.items() if key not in own}
        options |= {"near": near or None, "exclude": exclude or None}
        _show(screen, screen.workspace.create_cohort(name, **options), send_to, out, dry_run=dry_run)


@app.command()
def refresh(
    name: Name,
    suppress: Suppress = None,
    allow_overlap: AllowOverlap = False,
    at: At = None,
    encoding: Encoding = None,
    dry_run: DryRun = False,
    send_to: SendTo = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Draw a cohort's next wave, by its saved definition."""
    with terminal(workspace, as_json, debug, out) as screen:
        _check_send_to(send_to, out, dry_run=dry_run)
        cohort = screen.workspace.refresh_cohort(
            name, suppress=suppress, at=at, dry_run=dry_run, allow_overlap=allow_overlap, encoding=encoding
        )
        _show(screen, cohort, send_to, out, dry_run=dry_run)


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
        told = f"gets a new wave every {every:,} day{'s' if every > 1 else ''}" if every else "no longer recurs"
        screen.show({"name": name, "every": every or None}, f"Cohort {name!r} {told}.")


@app.command()
def sent(
    name: Name,
    at: Annotated[str, Option(metavar="TIME", help="When the coupons went out.")],
    wave: Annotated[int | None, Option(metavar="N", help="Default: the latest.")] = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say when a saved wave's coupons really went out, so that the right hours are measured."""
    with terminal(workspace, as_json, debug) as screen:
        _show(screen, screen.workspace.set_sending_time(name, at, wave=wave), None, None)


@app.command()
def show(
    name: Name,
    wave: Annotated[int | None, Option(metavar="N", help="Default: the latest.")] = None,
    send_to: SendTo = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Describe a saved cohort, or export it again."""
    with terminal(workspace, as_json, debug, out) as screen:
        _check_send_to(send_to, out)
        _show(screen, screen.workspace.cohort(name, wave=wave), send_to, out)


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


@opt_outs.command()
def add(
    file: File, encoding: Encoding = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Opt passengers out of every coupon, from cohorts, `intent watch` and the app alike."""
    with terminal(workspace, as_json, debug) as screen:
        added = screen.workspace.suppress(file, encoding=encoding)
        total = len(screen.workspace.suppressed())
        screen.show({"added": added, "total": total}, f"Added {added:,} to the opt-out list, which holds {total:,}.")


@opt_outs.command()
def remove(
    file: File, encoding: Encoding = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Let passengers get coupons again."""
    with terminal(workspace, as_json, debug) as screen:
        removed = screen.workspace.unsuppress(file, encoding=encoding)
        total = len(screen.workspace.suppressed())
        told = f"Removed {removed:,} from the opt-out list, which holds {total:,}."
        screen.show({"removed": removed, "total": total}, told)


@opt_outs.command("list")
def list_opt_outs(
    out: Out = None, workspace: WorkspaceDir = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """List who has opted out, and since when."""
    with terminal(workspace, as_json, debug, out) as screen:
        screen.show_table(screen.workspace.suppressed())


def _check_send_to(send_to: Path | None, out: Destination | None, *, dry_run: bool = False) -> None:
    """Refuse a list that cannot or must not be written, before any wave is saved."""
    from ridegraph.export import check_destination

    if send_to is None:
        return
    check_destination(send_to)
    if out and out.file and out.file.resolve() == send_to.resolve():
        raise InputError(f"--send-to and --out both name {out.file}, and hold different rows. Give each its own file.")
    if dry_run:
        raise InputError(
            "A dry run saves no control arm, so a coupon sent to its list could not be measured. Leave out --dry-run "
            "to get the list, or look at both arms with --out."
        )


def _show(
    screen: Terminal, cohort: Cohort, send_to: Path | None, out: Destination | None, *, dry_run: bool = False
) -> None:
    """Describe a wave, and write the files that `--send-to` and `--out` name."""
    from ridegraph.export import write_table

    screen.warn(cohort.warnings)
    lines = [describe_cohort(cohort)]
    written: dict[str, str | int] = {}
    if send_to:
        recipients = screen.workspace.recipients(cohort.name, wave=cohort.wave)
        write_table(recipients, send_to)
        lines.append(f"Wrote the {len(recipients):,} who get the coupon to {send_to}.")
        if withheld := cohort.treatment - len(recipients):
            lines.append(f"{withheld:,} more of the treatment arm have opted out, or are held out of an open wave.")
        written |= {"send_to": str(send_to), "recipients": len(recipients), "withheld": withheld}
    if out:
        write_table(cohort.members, out)
        lines.append(f"Wrote both arms to {out}, for analysis. The list for the mailing tool is that of --send-to.")
        written |= {"out": str(out), "rows_written": cohort.size}
    if dry_run:
        lines.append("This was a dry run: the cohort was not saved.")
    screen.show(summary(cohort) | {"dry_run": dry_run} | written, "\n".join(lines))
