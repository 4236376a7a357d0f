"""What needs attention in the data's latest week. Each item takes its figures from the view of the page it leads to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

import pandas as pd

from ridegraph.errors import InputError
from ridegraph.ingest.fields.times.periods import Period
from ridegraph.ingest.schema.sheet import count
from ridegraph.jobs.insights.reports.periods import period_in_words, period_label
from ridegraph.views import network, overview, rides, runs
from ridegraph.views.insights import reports, retention
from ridegraph.views.snapshot import Snapshot
from ridegraph.workspace.record.coupons.cohorts import SavedCohorts

__all__ = ["period_in_words"]
_MOVERS = 3


@dataclass(frozen=True)
class AttentionItem:
    """One thing to look at.

    Attributes:
        finding: A sentence.
        action: What the page offers, in a few words.
        page: The name of that page in the address.
        choices: The values of its controls, by their names in the address.
    """

    finding: str
    action: str
    page: str
    choices: dict[str, str] = field(default_factory=dict)


def this_week(snapshot: Snapshot) -> Period:
    """Return the seven days that end on the day of the latest request, or as many of them as the data has."""
    fresh = overview.freshness(snapshot)
    return Period(max(fresh.first.date(), fresh.last.date() - timedelta(days=6)), fresh.last.date())


def items(snapshot: Snapshot) -> Iterator[AttentionItem]:
    """Yield the items as they are found. A subject that the data is too thin to judge yields none."""
    for subject in (_upkeep, _calls, _rating, _drivers, _unserved, _slowing, _campaigns):
        with suppress(InputError):
            yield from subject(snapshot)


def _upkeep(snapshot: Snapshot) -> Iterator[AttentionItem]:
    if (night := runs.latest_retrain(snapshot)) and night.attention:
        yield AttentionItem(f"The latest retrain left {count(len(night.attention), 'warning')}.", "Read them", "runs")
    loads = overview.loads(snapshot)
    if rejected := loads.loc[loads["at"] > loads["at"].max() - pd.Timedelta(days=7), "rejected"].sum():
        yield AttentionItem(
            f"The latest week's loads rejected {count(rejected, 'row')}.", "See why", "data", {"view": "Loads"}
        )


def _calls(snapshot: Snapshot) -> Iterator[AttentionItem]:
    pool = rides.pool(snapshot, rides.DAYS, None, None)
    if pool.rated_low or pool.expected_unhappy >= 0.5:
        yield AttentionItem(pool.in_words(), "See whom to call", "rides")


def _rating(snapshot: Snapshot) -> Iterator[AttentionItem]:
    week = period_label(this_week(snapshot))
    report = reports.report(snapshot, week, None, with_parts=False)
    if report.rating_change_high is not None and report.rating_change_high < 0:
        yield AttentionItem(report.summary[0], "Read the report", "report", {"period": week})
    for mover in [mover for mover in report.movers if mover["stars"] < 0][:_MOVERS]:
        words = f"{reports.wording.mover_name(mover)}: ratings fell by {-mover['stars']:.2f} stars against the rest."
        if mover["kind"] == "driver":
            yield AttentionItem(words, "See the driver", "driver", {"id": mover["id"]})
        else:
            yield AttentionItem(words, "Read the report", "report", {"period": week})


def _drivers(snapshot: Snapshot) -> Iterator[AttentionItem]:
    if below := int((reports.standings(snapshot.record, None)["standing"] == "below average").sum()):
        words = f"Clearly below the mean rating, and still driving: {count(below, 'driver')}."
        yield AttentionItem(words, "See the scorecard", "drivers")


def _unserved(snapshot: Snapshot) -> Iterator[AttentionItem]:
    week = period_label(this_week(snapshot))
    areas = network.unserved(snapshot, "area", week, 0, 24)
    if areas["unserved"].any():
        choices = {"colour": "Unserved demand", "period": week}
        yield AttentionItem(network.unserved_in_words(areas), "See the map", "network", choices)


def _slowing(snapshot: Snapshot) -> Iterator[AttentionItem]:
    if slowing := len(retention.passengers(snapshot, retention.HORIZON).query(retention.SLOWING)):
        words = f"Riding half as much as usual, or less: {count(slowing, 'regular passenger')}."
        yield AttentionItem(words, "See who", "retention", {"who": "Slowing"})


def _campaigns(snapshot: Snapshot) -> Iterator[AttentionItem]:
    week, last = this_week(snapshot), overview.freshness(snapshot).last
    ends = {name: wave.end.tz_localize(None) for name, wave in SavedCohorts.read(snapshot.record).latest.items()}
    if ended := [name for name, end in ends.items() if pd.Timestamp(week.first) <= end <= last]:
        words, choices = (
            f"Campaigns that have ended: {', '.join(ended)}.",
            {"show": "Saved cohorts", "cohort": ended[-1]},
        )
        yield AttentionItem(words, "See what they did", "cohorts", choices)
