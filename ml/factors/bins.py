"""Factors as one-hot positions: quantile bins for numbers, a vocabulary for labels."""

from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ml.history.asof import positions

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
        if pd.api.types.is_numeric_dtype(values):
            known = np.sort(values.dropna())
            distinct = known[np.append(True, known[1:] != known[:-1])[: len(known)]]
            if len(distinct) + (len(known) < len(values)) < 2:
                return None
            if len(distinct) > bins:
                distinct = np.unique(np.quantile(known, np.linspace(0, 1, bins + 1)[1:], method="lower"))
            # Bins are closed above, and a lone upper value still needs an edge below it.
            edges = distinct[:-1] if len(distinct) > 1 else known[known < distinct[0]][-1:]
            return cls(name=name, edges=edges.tolist())
        counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        labels = counts[counts >= _MIN_LABEL_COUNT].index[:_MAX_LABELS]
        return cls(name=name, labels=list(labels)) if len(labels) and counts.iloc[0] < len(values) else None

    @property
    def size(self) -> int:
        return len(self.labels) if self.labels is not None else len(self.edges or ()) + 1

    def position(self, values: pd.Series) -> NDArray[np.int64]:
        """The bin of each value, or -1."""
        if self.labels is not None:
            return positions(values, self.labels)
        numbers = np.ascontiguousarray(_as_numbers(values))
        passed = np.zeros(len(numbers), np.int8)
        for edge in self.edges or ():  # for so few, counting beats searching
            passed += numbers > edge
        return passed.astype(np.int64) - np.isnan(numbers)

    def numbers(self, values: pd.Series) -> NDArray[np.float64]:
        """A number as it is, and a label's position; NaN where missing or unknown."""
        if self.labels is None:
            return _as_numbers(values).clip(-_HUGE, _HUGE)
        position = self.position(values)
        return np.where(position < 0, np.nan, position)


class FactorVocabulary(BaseModel):
    """One entity type's bins in one sequence: MISSING, then those of numbers, then those of labels."""

    factors: list[Bins]

    @classmethod
    def fit(cls, frame: pd.DataFrame, bins: int) -> Self:
        fitted = (Bins.fit(name, frame[name], bins) for name in sorted(frame.columns))
        return cls(factors=sorted(filter(None, fitted), key=lambda factor: factor.labels is not None))

    @property
    def size(self) -> int:
        return self._offsets[-1]

    def codes(self, frame: pd.DataFrame) -> NDArray[np.integer]:
        """[rows, factors], with one column at least. A factor that `frame` lacks is missing."""
        codes = np.full((max(1, len(self.factors)), len(frame)), MISSING, np.int16 if self.size < 2**15 else np.int32)
        for i, factor in enumerate(self.factors):
            if factor.name in frame:
                codes[i] = self.code(i, frame[factor.name])
        return np.ascontiguousarray(codes.T)

    def code(self, place: int, values: pd.Series) -> NDArray[np.int64]:
        position = self.factors[place].position(values)
        return np.where(position < 0, MISSING, self._offsets[place] + position)

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((factor.size for factor in self.factors), initial=1))

    def columns(self, names: list[str]) -> list[int]:
        return [i for i, factor in enumerate(self.factors) if factor.name in names]


def _as_numbers(values: pd.Series) -> NDArray[np.float64]:
    return (values if values.dtype == np.float64 else pd.to_numeric(values, errors="coerce")).to_numpy(np.float64)
