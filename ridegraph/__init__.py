"""RideGraph: predict and explain passenger ratings, and choose who gets a coupon, from your own ride exports.

The names exported here are the whole public API. This package may import `ml` and `graph`, but not `app`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ridegraph.errors import InputError, InputWarning, RideGraphError
from ridegraph.results import (
    CampaignReport,
    Cohort,
    Comparison,
    DemoResult,
    ForgetReport,
    LoadReport,
    PeriodReport,
    QueryResult,
    RetrainReport,
    ServerStatus,
    Status,
    TrainResult,
    TrialPlan,
    UndoReport,
    UpliftResult,
)

if TYPE_CHECKING:
    from ridegraph.api import Workspace
    from ridegraph.export import write_sql
    from ridegraph.simulate.city import simulate_city
    from ridegraph.simulate.coupons import simulate_coupons

__all__ = [
    "CampaignReport",
    "Cohort",
    "Comparison",
    "DemoResult",
    "ForgetReport",
    "InputError",
    "InputWarning",
    "LoadReport",
    "PeriodReport",
    "QueryResult",
    "RetrainReport",
    "RideGraphError",
    "ServerStatus",
    "Status",
    "TrainResult",
    "TrialPlan",
    "UndoReport",
    "UpliftResult",
    "Workspace",
    "simulate_city",
    "simulate_coupons",
    "write_sql",
]

# Imported on first use, so that `ridegraph --help` does not wait for pandas.
_HOMES = {
    "Workspace": "ridegraph.api",
    "simulate_city": "ridegraph.simulate.city",
    "simulate_coupons": "ridegraph.simulate.coupons",
    "write_sql": "ridegraph.export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ridegraph' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
