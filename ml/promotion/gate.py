"""The promotion gate: whether a newly trained candidate may replace the model that is serving.

Both models predict labels that neither has seen (`holdout_start` says which), and `GateResult.of` finds a 95% interval
for the candidate's mean squared error minus the serving model's. With the tolerance as a share of the serving model's
error, `GateResult.outcome` then takes the first of these that applies:

- reject, if the whole interval is above 0 and the candidate was worse by over a third of the tolerance;
- promote, if the whole interval is at or below the tolerance;
- wait for more labels.

A rating model that passes is still rejected if its embeddings are clearly worse (`recall_falls_behind`).
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy import stats

Outcome = Literal["promote", "reject", "wait"]
_RECALL_TOLERANCE = 0.1


@dataclass(frozen=True)
class GateResult:
    """Two models' errors on the same labels.

    Attributes:
        serving: The serving model's mean squared error, which for probabilities is its Brier score.
        candidate: The candidate's.
        difference_low: The lower end of the 95% interval of `candidate - serving`.
        difference_high: Its upper end. Both ends are NaN if all the labels are one passenger's.
    """

    serving: float
    candidate: float
    difference_low: float
    difference_high: float

    @classmethod
    def of(cls, label: pd.Series, serving: pd.Series, candidate: pd.Series, passengers: pd.Series) -> Self:
        """Compare the two models' predictions of `label`. `passengers` says whose each label is."""
        old, new = ((predicted.astype(float) - label) ** 2 for predicted in (serving, candidate))
        test = paired_test(new - old, passengers)
        return cls(float(old.mean()), float(new.mean()), float(test["difference_low"]), float(test["difference_high"]))

    def outcome(self, tolerance: float) -> Outcome:
        """Decide whether to promote the candidate, reject it or wait, by the rule at the top of this module.

        A candidate need not be better: its refit learns from newer data, so it is enough that it is hardly worse. Nor
        is being surely worse enough to reject it, because with enough labels even the difference that a seed makes is
        sure.

        Args:
            tolerance: The allowed relative rise in the error, such as 0.03 for 3%.
        """
        if self.difference_low > 0 and self.candidate > self.serving * (1 + tolerance / 3):
            return "reject"
        return "promote" if self.difference_high <= tolerance * self.serving else "wait"


def recall_falls_behind(serving: pd.Series, candidate: pd.Series) -> bool:
    """Return whether a candidate's recalls, by passenger, are lower with 95% confidence, and by over a tenth."""
    if len(serving) < 2 or candidate.mean() >= (1 - _RECALL_TOLERANCE) * serving.mean():
        return False
    return bool(paired_test(candidate - serving, serving.index.to_series())["difference_high"] < 0)


def paired_test(differences: pd.Series, passengers: pd.Series) -> dict[str, float]:
    """Run a t-test of the mean difference, clustered by passenger, since one passenger's rides are not independent.

    Args:
        differences: One model's loss minus the other's, for each label.
        passengers: Whose each label is. A label with no passenger is a cluster of its own.

    Returns:
        The mean `difference`, its 95% interval from `difference_low` to `difference_high`, and a two-sided `p_value`.
    """
    cluster = pd.factorize(passengers)[0]
    cluster = np.where(cluster < 0, cluster.max() + 1 + np.arange(len(cluster)), cluster)
    mean = differences.mean()
    totals = (differences - mean).groupby(cluster).sum()
    error = np.sqrt(len(totals) * totals.var()) / len(differences)
    margin = error * stats.t.ppf(0.975, len(totals) - 1)
    p_value = 2 * stats.t.sf(abs(mean) / error, len(totals) - 1) if error > 0 else np.nan
    return {"difference": mean, "difference_low": mean - margin, "difference_high": mean + margin, "p_value": p_value}


def holdout_start(labelled_at: pd.Series, least: int) -> pd.Timestamp:
    """Return the time from which labels are held out for the gate. A candidate may learn from those before it.

    Args:
        labelled_at: The times of the labels that the serving model has not seen. There must be `least` or more.
        least: The fewest labels to hold out. The later half is held out if that is more.
    """
    return labelled_at.sort_values().iloc[-max(least, len(labelled_at) // 2)]
