"""The results of `drivers` and `report`, in words and tables."""

from textwrap import fill
from typing import TYPE_CHECKING

from ridegraph.cli.terminal import preview
from ridegraph.results import PeriodReport

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 110
_DRIVERS_SHOWN = 20
_SIMULATED = "These figures are from a simulated city."


def describe_report(report: PeriodReport) -> str:
    """Return a report's findings, and then each of its tables that has rows."""
    from ridegraph.jobs.insights.reports.wording import figures_table, movers_table, parts_table

    paragraphs = [fill(words, _WIDTH) for words in [report.title, *[_SIMULATED] * report.simulated, *report.summary]]
    tables = [figures_table(report), parts_table(report), movers_table(report)]
    return "\n\n".join(paragraphs + [preview(table) for table in tables if len(table)])


def describe_drivers(table: "pd.DataFrame") -> str:
    """Return the summary of `Workspace.drivers`, and then its first rows."""
    paragraphs = [fill(words, _WIDTH) for words in [_SIMULATED] * table.attrs["simulated"] + table.attrs["summary"]]
    shown = table.head(_DRIVERS_SHOWN).drop(columns="raters").assign(last_ride=table["last_ride"].dt.date)
    more = f"\n... {len(table):,} drivers in all. Add --out FILE to save them." * (len(table) > len(shown))
    return "\n\n".join([*paragraphs, preview(shown.round(2)) + more])
