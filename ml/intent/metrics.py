"""How well probabilities rank and match what happened."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score, roc_curve

from ml.intent.features.events import Array
from ml.intent.features.samples import Samples

_TOP_PERCENTS = (1, 5, 10)
_ROC_GRID = np.linspace(0, 1, 201)


def measure(samples: Samples, intent: Array) -> dict[str, float]:
    """Return the figures that say how well `intent`, a probability for each sample, predicts the labels.

    Returns:
        `auc`, its 95% interval from `auc_low` to `auc_high`, `average_precision` and `brier`. Also `lift_1`, `lift_5`
        and `lift_10`: the rate of requests in that top percentage of the scores, over the rate among all.
    """
    label = samples.label
    auc, margin = float(roc_auc_score(label, intent)), _auc_margin(samples, intent)
    recall = _recall_at(label, intent, np.array(_TOP_PERCENTS) / 100)
    return {
        "auc": auc,
        "auc_low": max(auc - margin, 0.0),
        "auc_high": min(auc + margin, 1.0),
        "average_precision": float(average_precision_score(label, intent)),
        **{f"lift_{top}": float(share * 100 / top) for top, share in zip(_TOP_PERCENTS, recall, strict=True)},
        "brier": float(brier_score_loss(label, intent)),
    }


def roc(label: Array, score: Array) -> dict[str, list[float]]:
    """Return the ROC curve from the origin, at 201 evenly spaced false positive rates."""
    false, true, _ = roc_curve(label, score)
    return {
        "false_positive_rate": [0.0, *_ROC_GRID.round(3).tolist()],
        "true_positive_rate": [0.0, *np.interp(_ROC_GRID, false, true).round(4).tolist()],
    }


def reliability(label: Array, intent: Array) -> list[dict[str, float]]:
    """Return the mean `intent` and the true `rate` in each tenth of the samples, from the lowest scores up."""
    tenth = (rankdata(intent, method="ordinal") - 1) * 10 // len(intent)
    return pd.DataFrame({"intent": intent, "rate": label}).groupby(tenth).mean().to_dict("records")


def _recall_at(label: Array, score: Array, shares: Array) -> Array:
    """Return the share of all riders who are in each top share of the scores. Tied samples are taken evenly."""
    false, true, _ = roc_curve(label, score)
    return np.interp(shares, true * label.mean() + false * (1 - label.mean()), true)


def _placements(label: Array, score: Array) -> Array:
    """Return DeLong's placements: the share of the other label's samples that each sample is ranked rightly against."""
    below = rankdata(score)
    for side in (label, ~label):
        below[side] -= rankdata(score[side])
    return np.where(label, below / (~label).sum(), 1 - below / label.sum())


def _auc_margin(samples: Samples, score: Array) -> float:
    """Return half the width of the AUC's 95% interval, by DeLong's method with each passenger as one cluster."""
    label, placed = samples.label, _placements(samples.label, score)
    influence = (placed - placed[label].mean()) / np.where(label, label.sum(), (~label).sum())
    return 1.96 * float(np.linalg.norm(np.bincount(samples.moments.who, influence)))
