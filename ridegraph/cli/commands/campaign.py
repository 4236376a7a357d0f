"""Commands that measure a campaign."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ridegraph.cli.options import AsJson, Debug, Encoding, Out, WorkspaceDir, pairs
from ridegraph.cli.terminal import terminal
from ridegraph.errors import InputError
from ridegraph.jobs.campaign.verdicts import size_needed_in_words, verdict_in_words
from ridegraph.results import CampaignReport

app = Typer(help="Measure what a campaign did.", no_args_is_help=True)

_UNITS = {"rode": " rider", "rides": " ride"}


@app.command()
def report(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Outcomes, with a row for each participant.")] = None,
    cohort: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take the arms from a saved cohort. Repeat it to pool several.")
    ] = None,
    arm: Annotated[str | None, Option(metavar="COL", help="The column of arms. Default: arm.")] = None,
    control: Annotated[str | None, Option(metavar="VALUE", help="The arm that got nothing. Default: control.")] = None,
    outcome: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A yes-or-no or numeric column; with no FILE, rode, rides, spend or requested."),
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COL", help="Break down by a segment or the coupon type.")] = None,
    wave: Annotated[
        str | None,
        Option(metavar="COL", help="Compare within each value of this, then pool. With --cohort, also N or latest."),
    ] = None,
    plan: Annotated[
        list[str] | None, Option(metavar="ARM=SHARE", help="Check the arm sizes, as in control=0.1.")
    ] = None,
    cost: Annotated[float | None, Option(metavar="AMOUNT", help="What each coupon sent costs.")] = None,
    cost_per_use: Annotated[float | None, Option(metavar="AMOUNT", help="What each coupon used costs.")] = None,
    horizon: Annotated[
        float | None, Option(metavar="HOURS", help="Count the rides of this many hours. Default: the cohort's.")
    ] = None,
    finished: Annotated[
        bool, Option("--finished", help="Leave out waves whose hours the loaded rides do not cover yet.")
    ] = False,
    encoding: Encoding = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Compare each arm with the control, from a file or from the rides loaded since a cohort was saved."""
    with terminal(workspace, as_json, debug, out) as screen:
        result = screen.workspace.campaign_report(
            file,
            cohort=cohort or (),
            arm=arm,
            control=control,
            outcome=outcome or (),
            by=by or (),
            wave=wave,
            plan={name: _share(text) for name, text in pairs(plan, "--plan").items()},
            cost=cost,
            cost_per_use=cost_per_use,
            horizon=horizon,
            finished=finished,
            encoding=encoding,
        )
        screen.warn(result.warnings)
        text = describe_campaign(result)
        if out:
            from ridegraph.export import write_table

            write_table(result.to_frame(), out)
            text += f"\n\nWrote these figures to {out}"
        screen.show(asdict(result), text)


def describe_campaign(result: CampaignReport) -> str:
    """For each outcome, the answer in words and then its table; after them, the breakdowns."""
    sections = []
    pooled = f", pooled over {result.waves} waves" if result.waves > 1 else ""
    for outcome, group in groupby([*result.arms, *result.other_outcomes], key=lambda row: row["outcome"]):
        rows = list(group)
        title = f"{outcome}{' (simulated)' if result.simulated else ''}{pooled}"
        treated = [row for row in rows if row["arm"] != result.control]
        verdicts = [f"{row['arm']!r} {verdict_in_words(row, result)}" for row in treated]
        sizes = [f"  {row['arm']!r}: {size_needed_in_words(row, result)}" for row in treated if row["size_needed"]]
        sections.append("\n".join([f"{title}: {' '.join(verdicts)}", _table(rows, result), *sizes]))
    for (by, outcome), group in groupby(result.segments, key=lambda row: (row["by"], row["outcome"])):
        sections.append(f"{outcome} by {by}:\n{_table(list(group), result)}")
    if result.segments:
        sections.append("Among many segments, about one interval in twenty misses the truth by chance alone.")
    return "\n\n".join(sections)


def _table(rows: list[dict[str, Any]], result: CampaignReport) -> str:
    lines = [_cells(row, result) for row in rows]
    headers = list(dict.fromkeys(header for line in lines for header in line))
    grid = [headers, *([line.get(header, "") for header in headers] for line in lines)]
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    labels = headers.index("size")
    return "\n".join(
        "".join(f"  {cell:{'<' if i < labels else '>'}{widths[i]}}" for i, cell in enumerate(line)).rstrip()
        for line in grid
    )


def _cells(row: dict[str, Any], result: CampaignReport) -> dict[str, str]:
    is_rate = _is_rate(row, result)

    def change(value: float) -> str:
        return f"{100 * value:+.2f}" if is_rate else _number(value, "+")

    cells = {"": row["value"]} if "value" in row else {}
    cells |= {"arm": row["arm"], "size": f"{row['size']:,}"}
    cells |= {"rate": f"{row['rate']:.2%}"} if is_rate else {"mean": _number(row["rate"])}
    if row["verdict"] in (None, "no_control", "too_small"):
        return cells
    cells["lift, points" if is_rate else "lift"] = change(row["lift"])
    if row["lift_low"] is not None:
        cells["95% interval"] = f"{change(row['lift_low'])} to {change(row['lift_high'])}"
        cells["p"] = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    if row["relative_lift"] is not None:
        cells["relative"] = f"{row['relative_lift']:+.1%}"
    if row["cost_per_extra"] is not None:
        low, high = row["cost_per_extra_low"], row["cost_per_extra_high"]
        span = f" ({low:,.2f} to {high:,.2f})"
        cells[f"cost per extra{_UNITS.get(row['outcome'], '')}"] = f"{row['cost_per_extra']:,.2f}{span}"
    return cells


def _is_rate(row: dict[str, Any], result: CampaignReport) -> bool:
    return result.outcomes[row["outcome"]] == "rate"


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign},.{2 if abs(value) >= 10 else 3}f}"


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--plan gives {text!r}, which is not a share. Write it like control=0.1.") from None
