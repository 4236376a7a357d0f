"""What sets one group apart from the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ridegraph.views.names import plain

_LABELS = 12
_CLEAR = 0.3  # standard deviations
_COMPASS = {"latitude": ("south", "north"), "longitude": ("west", "east")}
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
    said = map(_said, table[table["gap"].abs() >= _CLEAR].head(most).to_dict("records"))
    return "; ".join(said) or "nothing stands out"


def _said(row: dict[str, Any]) -> str:
    trait, group, rest = row["trait"], row["group"], row["rest"]
    if row["is_share"]:
        return f"{trait} ({group:.0%} against {rest:.0%})"
    if directions := _COMPASS.get(trait.removeprefix("usual pickup ")):
        return f"{'pickups ' * trait.startswith('usual')}further {directions[group > rest]}"
    decimals = int(np.clip(1 - np.floor(np.log10(abs(group - rest))), 0, 4))  # just enough to show the difference
    return f"{trait} ({group:,.{decimals}f} against {rest:,.{decimals}f})"


def _measures(traits: pd.DataFrame) -> Iterator[tuple[str, pd.Series, bool]]:
    for column, values in traits.items():
        name = plain(str(column))
        if pd.api.types.is_numeric_dtype(values):
            yield name, values.astype(float), False
        else:
            common = values.value_counts().index
            for label in common[: 1 if len(common) == 2 else _LABELS]:  # of two values, each says it all
                yield f"{name} is {label}", (values == label).astype(float).where(values.notna()), True
