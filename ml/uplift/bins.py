"""Turning attributes into the small whole numbers that the trees split on.

The trees never see a raw value. The bins' edges are rounded, and each bin or label is shared by at least 20 people, so
a stored model holds nobody's own value.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_FEWEST_PEOPLE = 20
_MOST_BINS = 48
_MOST_LABELS = 30
_COLUMNS = {"factor": "str", "value": "float64", "label": "str", "column": "int64", "code": "int64"}


@dataclass(frozen=True)
class AttributeBins:
    """How attributes are encoded: one column for each attribute of numbers, and one for each common label.

    Attributes:
        table: A row for each edge or label. Where the attribute `factor` is at least `value`, or equals `label`, the
            encoded `column` holds `code`. It holds 0 where no row applies, and NaN for a missing number.
    """

    table: pd.DataFrame

    @classmethod
    def fit(cls, attributes: pd.DataFrame, person: NDArray[np.intp]) -> Self:
        """Choose the bins. An attribute that does not divide the people into groups of 20 or more gets none."""
        rows: list[tuple[str, float | None, str | None, int, int]] = []
        for name, values in attributes.items():
            column = rows[-1][3] + 1 if rows else 0
            once = pd.DataFrame({"value": values.array, "person": person}).drop_duplicates()["value"]
            if pd.api.types.is_numeric_dtype(values):
                rows += [(name, edge, None, column, code) for code, edge in enumerate(_edges(once), start=1)]
            else:
                rows += [(name, None, label, column + i, 1) for i, label in enumerate(_common_labels(once))]
        return cls(pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS))

    @property
    def names(self) -> list[str]:
        """The attributes that are encoded."""
        return list(self.table["factor"].unique())

    @property
    def numeric(self) -> list[str]:
        """Those of them that hold numbers."""
        return list(self.table.loc[self.table["label"].isna(), "factor"].unique())

    def encode(self, attributes: pd.DataFrame, width: int | None = None) -> NDArray[np.float32]:
        """Return the codes as [rows, width]. The default width is that of the table, from which rows may be erased."""
        codes = np.full((len(attributes), width or self.table["column"].max() + 1), np.nan, np.float32)
        for column, bins in self.table.groupby("column"):
            values, label = attributes[bins["factor"].iloc[0]], bins["label"].iloc[0]
            if pd.notna(label):
                codes[:, column] = values.astype("str") == label
            else:
                numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
                found = np.append(0, bins["code"])[np.searchsorted(bins["value"], numbers, side="right")]
                codes[:, column] = np.where(np.isnan(numbers), np.nan, found)
        return codes


def _edges(values: pd.Series) -> list[float]:
    """Return the ascending lower edges of all bins but the first, each rounded down as far as the one below allows."""
    known = np.sort(values[np.isfinite(values)].to_numpy(float))
    distinct, below = np.unique(known, return_index=True)
    is_new_bin = np.diff(below // max(len(known) / _MOST_BINS, _FEWEST_PEOPLE), prepend=0) > 0
    edges = distinct[is_new_bin & (len(known) - below >= _FEWEST_PEOPLE)]
    if not len(edges):  # all that it can say is whether it is known
        return [np.inf] if min(len(known), len(values) - len(known)) >= _FEWEST_PEOPLE else []
    digits = -np.floor(np.log10(np.diff(edges, prepend=distinct[0])))
    return (np.floor(edges * 10**digits) / 10**digits).tolist()


def _common_labels(values: pd.Series) -> list[str]:
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[counts.between(_FEWEST_PEOPLE, len(values) - _FEWEST_PEOPLE)][:_MOST_LABELS])
