"""The results of `retention`, in words and tables."""

import pandas as pd

from ridegraph.api import Workspace
from ridegraph.cli.terminal import preview
from ridegraph.jobs.insights.retention_words import NO_PROOF, after_a_bad_ride, how_well_it_did, who_is_leaving

_SHOWN = 15


def describe_retention(workspace: Workspace, table: pd.DataFrame, days: int, view: str) -> str:
    """Return a view of `Workspace.retention`. That of the passengers comes with the findings of the other views."""
    if view in ("curves", "gaps"):
        return f"{preview(table.round(3))}\n{NO_PROOF}" if len(table) else after_a_bad_ride(table, days)[0]
    if view != "passengers":
        return preview(table.round(3)) if len(table) else how_well_it_did(table)
    backtest, gaps = (workspace.retention(days=days, view=other) for other in ("backtest", "gaps"))
    first = table.head(_SHOWN).drop(columns="active").dropna(axis="columns", how="all")
    first = first.assign(last_ride=first["last_ride"].dt.date)
    first = first.round({"leave_probability": 2, "usual_rides": 1, "spend_at_risk": 2, "rides_at_risk": 1})
    more = f"\n... {len(table):,} passengers in all. Add --out FILE to save them." if len(table) > _SHOWN else ""
    bad_rides = "\n".join(after_a_bad_ride(gaps, days) + [NO_PROOF] * bool(len(gaps)))
    return "\n\n".join([who_is_leaving(table, days), preview(first) + more, how_well_it_did(backtest), bad_rides])
