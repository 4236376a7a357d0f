"""Whether a candidate may replace the serving model, judged on labels that neither has seen."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy import stats

Outcome = Literal["promote", "reject", "wait"]


@dataclass(frozen=True)
class GateResult:
    """Two models' mean loss on the same labels, and a 95% interval for the candidate's less the serving model's."""

    serving: float
    candidate: float
    difference_low: float
    difference_high: float

    @classmethod
    def of(cls, label: pd.Series, serving: pd.Series, candidate: pd.Series, passengers: pd.Series) -> Self:
        old, new = ((predicted.astype(float) - label) ** 2 for predicted in (serving, candidate))
        test = paired_test(new - old, passengers)
        return cls(float(old.mean()), float(new.mean()), float(test["difference_low"]), float(test["difference_high"]))

    def outcome(self, tolerance: float) -> Outcome:
        """A candidate need not be better: its refit learns from newer data, so it is enough that it is hardly worse."""
        # With enough labels, even the difference that a seed makes is certain.
        if self.difference_low > 0 and self.candidate > self.serving * (1 + tolerance / 3):
            return "reject"
        return "promote" if self.difference_high <= tolerance * self.serving else "wait"


def paired_test(differences: pd.Series, passengers: pd.Series) -> dict[str, float]:
    """A t-test of the mean difference, clustered by passenger, since one passenger's rides are not independent."""
    cluster = pd.factorize(passengers)[0]
    cluster = np.where(cluster < 0, cluster.max() + 1 + np.arange(len(cluster)), cluster)
    mean = differences.mean()
    totals = (differences - mean).groupby(cluster).sum()
    error = np.sqrt(len(totals) * totals.var()) / len(differences)
    margin = error * stats.t.ppf(0.975, len(totals) - 1)
    p_value = 2 * stats.t.sf(abs(mean) / error, len(totals) - 1) if error > 0 else np.nan
    return {"difference": mean, "difference_low": mean - margin, "difference_high": mean + margin, "p_value": p_value}


def judged_from(labelled_at: pd.Series, least: int) -> pd.Timestamp:
    """Where the gate's labels begin: the later half, or the `least` latest. A candidate may learn from the rest."""
    return labelled_at.sort_values().iloc[-max(least, len(labelled_at) // 2)]
