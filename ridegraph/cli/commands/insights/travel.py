"""The commands that say how and where passengers travel, and where their requests go unmet."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ridegraph.cli.options import AsJson, Debug, Out, WorkspaceDir
from ridegraph.cli.terminal import preview, terminal

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()
_SHOWN = 24  # every hour, or the first areas


@app.command()
def segments(
    summary: Annotated[
        bool, Option("--summary", help="Give --out and --json a row for each segment, not for each passenger.")
    ] = False,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Group passengers by when, how often, how far and where they travel."""
    with terminal(workspace, as_json, debug, out) as screen:
        in_words = not (out or as_json)
        table = screen.workspace.segments(summary=summary or in_words)
        screen.show_table(table, text=_describe_segments(table) if in_words else "")


@app.command()
def unserved(
    by: Annotated[str, Option(metavar="area|hour", help="Count by area, or by hour of the day.")] = "area",
    period: Annotated[
        str | None, Option(metavar="P", help="2025-04, 2025-W14 or 2025-04-01..2025-04-15. Default: all the data.")
    ] = None,
    out: Out = None,
    workspace: WorkspaceDir = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show where or when people asked for a ride and got none, with retries merged."""
    with terminal(workspace, as_json, debug, out) as screen:
        table = screen.workspace.unserved(by=by, period=period)
        screen.show_table(table, text=_describe_unserved(table))


def _describe_segments(table: "pd.DataFrame") -> str:
    from ml.insights.travel import percent, shares_in_words
    from ridegraph.ingest.schema.sheet import count

    lines = []
    for row in table.itertuples():
        size = f"{count(row.passengers, 'passenger')} ({percent(row.passenger_share)})"
        shares = shares_in_words(row.ride_share, row.spend_share)
        phrases = {"Who": row.rule, "When": row.when, "How often": row.how_often}
        phrases |= {"How far": row.how_far, "Where": row.where}
        lines.append(f"{row.segment}: {size}{shares and f', with {shares}'}")
        lines += [*(f"  {label:<11}{words}" for label, words in phrases.items() if words), ""]
    lines.append("Add --out FILE for each passenger's segment. `cohort create NAME --segment SEGMENT` makes a cohort.")
    return "\n".join(lines)


def _describe_unserved(table: "pd.DataFrame") -> str:
    from ridegraph.jobs.insights.unserved import unserved_in_words

    words = textwrap.fill(unserved_in_words(table), 120)
    if not table["unserved"].any():
        return words
    top = table.head(_SHOWN)
    rate, low, high = (top[name].map("{:.0%}".format) for name in ("unserved_rate", "rate_low", "rate_high"))
    shown = top[[table.columns[0], "people", "unserved_people", "attempts", "unserved"]]
    shown = shown.assign(rate=rate, **{"95% interval": low + " to " + high})
    more = f"\n... {len(table):,} areas in all. Add --out FILE to save them." if len(table) > _SHOWN else ""
    note = "A passenger's retries within 30 minutes are one attempt, which is served if any of them became a ride."
    return f"{words}\n\n{preview(shown)}{more}\n\n{note}"
