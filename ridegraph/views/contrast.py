"""What sets one group apart from the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ridegraph.views.names import plain

_LABELS = 12
_CLEAR = 0.3  # standard deviations
_COLUMNS = ["trait", "group", "rest", "gap", "is_share"]


def contrast(traits: pd.DataFrame, inside: pd.Series) -> pd.DataFrame:
    """Compare a group with the rest on every trait.

    Args:
        traits: A row for each driver, passenger or spot. In a column of labels, each common label counts as a trait.
        inside: Whether each row is in the group.

    Returns:
        A row for each `trait`, with its mean in the `group` and in the `rest`, the `gap` between them in standard
            deviations, and whether the means are shares (`is_share`). The largest gap comes first.
            Traits whose gap cannot be computed are left out.
    """
    rows = []
    for name, values, is_share in _measures(traits):
        group, rest, spread = values[inside].mean(), values[~inside].mean(), values.std()
        rows.append((name, group, rest, (group - rest) / spread if spread > 0 else np.nan, is_share))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"gap": float}).dropna(subset="gap")
    return table.sort_values("gap", key=abs, ascending=False, ignore_index=True)


def in_words(table: pd.DataFrame, most: int = 3) -> str:
    """Return the largest clear gaps of a `contrast` as a phrase, or "nothing stands out"."""
    clear = table[table["gap"].abs() >= _CLEAR].head(most)
    return "; ".join(map(_gap_in_words, clear.to_dict("records"))) or "nothing stands out"


def _gap_in_words(row: dict[str, Any]) -> str:
    trait, group, rest = row["trait"], row["group"], row["rest"]
    if row["is_share"]:
        return f"{trait} ({group:.0%} against {rest:.0%})"
    decimals = int(np.clip(1 - np.floor(np.log10(abs(group - rest))), 0, 4))  # just enough to show the difference
    return f"{trait} ({group:,.{decimals}f} against {rest:,.{decimals}f})"


def _measures(traits: pd.DataFrame) -> Iterator[tuple[str, pd.Series, bool]]:
    """Yield each trait's name, its values as numbers, and whether they are shares, as the 0 or 1 of a label is."""
    for column, values in traits.items():
        name = plain(str(column))
        if pd.api.types.is_numeric_dtype(values):
            yield name, values.astype(float), name.startswith("share of ")
        else:
            common = values.value_counts().index
            for label in common[: 1 if len(common) == 2 else _LABELS]:  # of two values, each says it all
                yield f"{name} is {label}", (values == label).astype(float).where(values.notna()), True
