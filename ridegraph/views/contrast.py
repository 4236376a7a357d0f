"""What sets one group apart from the rest."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

_LABELS = 12
_CLEAR = 0.3  # standard deviations
_COLUMNS = ["trait", "group", "rest", "gap", "is_share"]


def contrast(traits: pd.DataFrame, inside: pd.Series) -> pd.DataFrame:
    """Each trait's mean in the `group` and the `rest`, and the `gap` in standard deviations, largest first.

    Each common value of a label is a trait, whose mean is a share.
    """
    rows = []
    for name, values, is_share in _measures(traits):
        group, rest, spread = values[inside].mean(), values[~inside].mean(), values.std()
        rows.append((name, group, rest, (group - rest) / spread if spread > 0 else np.nan, is_share))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"gap": float}).dropna(subset="gap")
    return table.sort_values("gap", key=abs, ascending=False, ignore_index=True)


def in_words(table: pd.DataFrame, most: int = 3) -> str:
    """The first few rows of a `contrast`."""
    said = [
        f"{row.trait} ({row.group:.0%} against {row.rest:.0%})"
        if row.is_share
        else f"{'higher' if row.gap > 0 else 'lower'} {row.trait} ({_apart(row.group, row.rest)})"
        for row in table[table["gap"].abs() >= _CLEAR].head(most).itertuples()
    ]
    return "; ".join(said) or "nothing stands out"


def _measures(traits: pd.DataFrame) -> Iterator[tuple[str, pd.Series, bool]]:
    for column, values in traits.items():
        name = str(column).replace("_", " ")
        if pd.api.types.is_numeric_dtype(values):
            yield name, values.astype(float), False
        else:
            common = values.value_counts().index
            for label in common[: 1 if len(common) == 2 else _LABELS]:  # of two values, each says it all
                yield f"{name} is {label}", (values == label).astype(float).where(values.notna()), True


def _apart(group: float, rest: float) -> str:
    """With just enough decimals to show the difference."""
    decimals = int(np.clip(1 - np.floor(np.log10(abs(group - rest))), 0, 5))
    return f"{group:,.{decimals}f} against {rest:,.{decimals}f}"
