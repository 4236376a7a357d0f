"""The shape of one factor's effect on the predicted rating, from the changes that redrawing it caused."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MAX_LISTED = 24  # a number with no more distinct values than this is taken value by value, not as a range
_STEPS = 8
_LEAST_RIDES = 5  # behind a point
_NEGLIGIBLE = 0.005  # stars, from the lowest point of a curve to the highest


def is_continuous(counts: pd.Series) -> bool:
    """Return whether a factor is taken as a range of numbers, given the `counts` of each of its values."""
    return bool(pd.api.types.is_numeric_dtype(counts.index) and len(counts) > _MAX_LISTED)


def effect_curve(counts: pd.Series, drawn: NDArray[np.generic], moved: NDArray[np.float32]) -> pd.DataFrame:
    """Return the mean change in the predicted rating at each value of a factor, with a 95% interval.

    Args:
        counts: How often each of the factor's values occurs.
        drawn: [rows], the value that each ride was given.
        moved: [rows], how far that moved its predicted rating.

    Returns:
        The columns value (for a number), label (for the commonest categories), effect, effect_low and effect_high.
    """
    drawn, moved = drawn[pd.notna(drawn)], moved[pd.notna(drawn)]
    if is_continuous(counts):  # steps of equally many rides, each at their mean
        step = pd.factorize(np.ceil(_STEPS * pd.Series(drawn).rank(pct=True)))[0]
        drawn = (np.bincount(step, drawn.astype(float)) / np.bincount(step))[step]
    elif len(counts) > _MAX_LISTED:
        listed = pd.Index(drawn).isin(counts.nlargest(_MAX_LISTED).index)
        drawn, moved = drawn[listed], moved[listed]
    point, values = pd.factorize(drawn, sort=True)
    count = np.bincount(point)
    effect = np.bincount(point, moved) / count
    margin = 1.96 * np.sqrt(np.bincount(point, (moved - effect[point]) ** 2) / (count * np.maximum(count - 1, 1)))
    is_number = pd.api.types.is_numeric_dtype(counts.index)
    columns = {
        "value": values.astype(float) if is_number else np.nan,
        "label": pd.array([None] * len(values) if is_number else values, dtype="str"),
        "effect": effect,
        "effect_low": effect - margin,
        "effect_high": effect + margin,
    }
    return pd.DataFrame(columns)[count >= min(_LEAST_RIDES, len(drawn) / 100)].reset_index(drop=True)


def describe(name: str, curve: pd.DataFrame) -> dict[str, object]:
    """Put the `effect_curve` of the factor `name` into words.

    Returns:
        The `direction` of the rating as the factor grows (up, down, mixed or none), and the `shape` in a few words.
    """
    value, effect = curve["value"].to_numpy(), curve["effect"].to_numpy()
    if not len(effect) or np.ptp(effect) <= _NEGLIGIBLE or curve["effect_low"].max() < curve["effect_high"].min():
        return {"direction": "none", "shape": "flat"}
    if curve["label"].notna().any():
        low, high = curve["label"].iloc[[effect.argmin(), effect.argmax()]]
        return {"direction": "mixed", "shape": f"lowest for {low}, highest for {high}"}
    first, last = effect[0], effect[-1]
    if abs(last - first) < 0.6 * np.ptp(effect):
        peaks = effect.max() - max(first, last) > min(first, last) - effect.min()
        word, at = ("peaks", effect.argmax()) if peaks else ("dips", effect.argmin())
        where = "{:02.0f}:{:02.0f}".format(*divmod(value[at] // 1, 60)) if name == "start_time" else f"{value[at]:.5g}"
        return {"direction": "mixed", "shape": f"{word} near {where}"}
    halfway = (np.interp((value[0] + value[-1]) / 2, value, effect) - first) / (last - first)
    direction, verb = ("up", "rises") if last > first else ("down", "falls")
    if halfway > 0.75:
        return {"direction": direction, "shape": f"{verb}, then levels off"}
    return {"direction": direction, "shape": f"{verb} at high values" if halfway < 0.25 else f"{verb} steadily"}
