"""What the uplift model expects a budget to buy, and how it did in its trial."""

import numpy as np
import pandas as pd

from ml.cohorts.design import control_size
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.runs.uplift_runs import UpliftRun

_POINTS = 200


@cached_view
def serving_run(snapshot: Snapshot) -> UpliftRun | None:
    """Return the uplift run that is serving, if any."""
    return UpliftRun.find(snapshot.folder, snapshot.manifest) if snapshot.manifest.uplift_run else None


def gains_in_words(run: UpliftRun) -> str:
    """Return a run's gains over random and over intent, with their intervals."""
    figures = run.summary["metrics"]
    random, intent = (
        f"{figures[name]:+.3f} ({figures[f'{name}_low']:+.3f} to {figures[f'{name}_high']:+.3f})"
        for name in ("gain", "gain_over_intent")
    )
    return (
        f"On people whom it had not seen, and averaged over all budgets, the gain in {run.summary['outcome']!r} for "
        f"each coupon was {random} over choosing at random, and {intent} over intent. The intervals are 95%."
    )


def spend_and_extra_rides(uplift: pd.Series, size: int, cost: float, holdout: float) -> tuple[float, float]:
    """Return what the coupons of the best `size` passengers cost and should add, before their arms are drawn."""
    coupons = size - control_size(size, holdout)
    return coupons * cost, coupons * float(uplift.head(size).mean()) if size else 0.0


def extra_rides_by_budget(uplift: pd.Series, cost: float, holdout: float) -> pd.Series:
    """Return the expected extra rides, indexed by the money spent. `uplift` has the candidates' scores, best first."""
    sizes = np.unique(np.linspace(0, len(uplift), _POINTS).round().astype(int))
    spent, extra = zip(*(spend_and_extra_rides(uplift, int(size), cost, holdout) for size in sizes), strict=True)
    return pd.Series(extra, spent)
