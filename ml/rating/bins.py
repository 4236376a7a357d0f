"""Factors as one-hot positions: quantile bins for numbers, a vocabulary for labels."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

MISSING = 0  # shared by every factor; also stands for a label that training never saw
_MAX_LABELS = 200
_MIN_LABEL_COUNT = 5
_HUGE = 1e30  # within float32


class Bins(BaseModel):
    name: str
    edges: list[float] | None = None
    labels: list[str] | None = None

    @classmethod
    def fit(cls, name: str, values: pd.Series, bins: int) -> Self | None:
        """None for a factor that cannot tell one ride from another."""
        known = values.dropna()
        if pd.api.types.is_numeric_dtype(values):
            if values.nunique(dropna=False) < 2:
                return None
            distinct = np.unique(known)
            if len(distinct) > bins:
                distinct = np.unique(np.quantile(known, np.linspace(0, 1, bins + 1)[1:], method="lower"))
            # Bins are closed above, and a lone upper value still needs an edge below it.
            edges = distinct[:-1] if len(distinct) > 1 else known[known < distinct[0]].nlargest(1).to_numpy()
            return cls(name=name, edges=edges.tolist())
        counts = known.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        labels = counts[counts >= _MIN_LABEL_COUNT].index[:_MAX_LABELS]
        return cls(name=name, labels=list(labels)) if len(labels) and counts.iloc[0] < len(values) else None

    @property
    def size(self) -> int:
        return len(self.labels) if self.labels is not None else len(self.edges or ()) + 1

    def position(self, values: pd.Series) -> NDArray[np.int64]:
        """The bin of each value, or -1."""
        if self.labels is not None:
            return pd.Index(self.labels, dtype="str").get_indexer(values.astype("str"))
        numbers = _as_numbers(values)
        return np.where(np.isnan(numbers), -1, np.searchsorted(self.edges or [], numbers))


class Vocabulary(BaseModel):
    """One entity type's bins in one sequence: MISSING, then those of numbers, then those of labels."""

    factors: list[Bins]

    @classmethod
    def fit(cls, frame: pd.DataFrame, bins: int) -> Self:
        fitted = (Bins.fit(name, frame[name], bins) for name in sorted(frame.columns))
        return cls(factors=sorted(filter(None, fitted), key=lambda factor: factor.labels is not None))

    @property
    def size(self) -> int:
        return 1 + sum(factor.size for factor in self.factors)

    def codes(self, frame: pd.DataFrame) -> NDArray[np.int32]:
        """[rows, factors], with one column at least. A factor that `frame` lacks is missing."""
        codes = np.full((len(frame), max(1, len(self.factors))), MISSING, dtype=np.int32)
        offset = 1
        for i, factor in enumerate(self.factors):
            if factor.name in frame:
                position = factor.position(frame[factor.name])
                codes[:, i] = np.where(position < 0, MISSING, offset + position)
            offset += factor.size
        return codes

    def numbers(self, frame: pd.DataFrame) -> NDArray[np.float32]:
        """[rows, factors]: each number as it is, and each label's position; NaN where missing or unknown."""
        numbers = np.full((len(frame), len(self.factors)), np.nan, dtype=np.float32)
        for i, factor in enumerate(self.factors):
            if factor.name in frame and factor.labels is None:
                numbers[:, i] = _as_numbers(frame[factor.name]).clip(-_HUGE, _HUGE)
            elif factor.name in frame:
                position = factor.position(frame[factor.name])
                numbers[:, i] = np.where(position < 0, np.nan, position)
        return numbers

    def columns(self, names: list[str]) -> list[int]:
        return [i for i, factor in enumerate(self.factors) if factor.name in names]


def _as_numbers(values: pd.Series) -> NDArray[np.float64]:
    return (values if values.dtype == np.float64 else pd.to_numeric(values, errors="coerce")).to_numpy(np.float64)
