"""How well probabilities rank and match what happened."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_curve

from ml.intent.features.events import Array
from ml.intent.features.samples import Samples

_TOPS = (1, 5, 10)  # per cent
_STEPS = np.linspace(0, 1, 201)


def auc(label: Array, score: Array) -> float:
    return float(_placements(label, score)[label].mean())


def measure(samples: Samples, intent: Array) -> dict[str, float]:
    label = samples.label
    area, margin = auc(label, intent), _margin(samples, intent)
    reached = _reached(label, intent, np.array(_TOPS) / 100)
    return {
        "auc": area,
        "auc_low": max(area - margin, 0.0),
        "auc_high": min(area + margin, 1.0),
        "average_precision": float(average_precision_score(label, intent)),
        **{f"lift_{top}": float(share * 100 / top) for top, share in zip(_TOPS, reached, strict=True)},
        "brier": float(np.mean((intent - label) ** 2)),
    }


def roc(label: Array, score: Array) -> dict[str, list[float]]:
    false, true, _ = roc_curve(label, score)
    return {
        "false_positive_rate": [0.0, *_STEPS.round(3).tolist()],
        "true_positive_rate": [0.0, *np.interp(_STEPS, false, true).round(4).tolist()],
    }


def reliability(label: Array, intent: Array) -> list[dict[str, float]]:
    """The mean probability and the true rate in each tenth of the samples, from the lowest scores up."""
    tenth = (rankdata(intent, method="ordinal") - 1) * 10 // len(intent)
    return pd.DataFrame({"intent": intent, "rate": label}).groupby(tenth).mean().to_dict("records")


def _reached(label: Array, score: Array, shares: Array) -> Array:
    """The share of riders among each top share of samples. Tied samples are taken evenly."""
    false, true, _ = roc_curve(label, score)
    return np.interp(shares, true * label.mean() + false * (1 - label.mean()), true)


def _placements(label: Array, score: Array) -> Array:
    """The share of the other label's samples that each is ranked rightly against."""
    below = rankdata(score)
    for side in (label, ~label):
        below[side] -= rankdata(score[side])
    return np.where(label, below / (~label).sum(), 1 - below / label.sum())


def _margin(samples: Samples, score: Array) -> float:
    """Of the AUC at 95%, by DeLong's method with each passenger's samples as one cluster."""
    label, placed = samples.label, _placements(samples.label, score)
    influence = (placed - placed[label].mean()) / np.where(label, label.sum(), (~label).sum())
    return 1.96 * float(np.linalg.norm(np.bincount(samples.moments.who, influence)))
