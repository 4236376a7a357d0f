"""The Retention page's tables, which are those of `Workspace.retention`, and their findings in words."""

from dataclasses import dataclass

import pandas as pd

from ridegraph.jobs.insights.retention import HORIZON, Retention
from ridegraph.jobs.insights.retention_words import NO_PROOF, after_a_bad_ride, how_well_it_did, who_is_leaving
from ridegraph.views.snapshot import Snapshot, cached_view, no_progress

__all__ = ["HORIZON", "NO_PROOF", "after_a_bad_ride", "how_well_it_did", "who_is_leaving"]
SLOWING = "active and trend == 'slowing'"


@dataclass(frozen=True)
class RetentionTables:
    """Each view of `Workspace.retention`, and the `caution` that comes with a short history."""

    passengers: pd.DataFrame
    backtest: pd.DataFrame
    calibration: pd.DataFrame
    curves: pd.DataFrame
    gaps: pd.DataFrame
    caution: str | None


@cached_view
def _retention(snapshot: Snapshot, days: int) -> Retention:
    scores = snapshot.scores if snapshot.run and snapshot.run.predicts else None
    return Retention(snapshot.folder, snapshot.record, no_progress, days, scores=scores)


def passengers(snapshot: Snapshot, days: int) -> pd.DataFrame:
    """Return the `passengers` of `tables` alone, which is much quicker, or raise `InputError` as that does."""
    return _retention(snapshot, days).passengers.reset_index(drop=True)


@cached_view
def tables(snapshot: Snapshot, days: int) -> RetentionTables:
    """Return the tables for an absence of so many days.

    Raises:
        InputError: The rides cannot say who is leaving.
    """
    found, everyone = _retention(snapshot, days), passengers(snapshot, days)
    return RetentionTables(everyone, found.backtest, found.calibration, found.curves, found.gaps, found.caution)
