"""What is being erased: some people's ids, and the values that nobody else has, which would give them away."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ridegraph.ingest.schema.sheet import among
from ridegraph.ingest.schema.tables import FACTOR, TABLES

Floats = NDArray[np.float64]
BELOW_ALL = -1e30  # within float32
_PERSONAL_FIELDS = ("text", "category", "poi_id", "path")  # the fields of text that can tell who someone is


def attribute_name(column: str) -> str:
    """Return the name that a column shares across the record, a run's tables and a model.

    All latitudes are "lat", and all longitudes "lon".
    """
    name = column.rpartition("/")[2].removeprefix(FACTOR).removesuffix(" (supplied)")
    place = re.search(r"(?:^|_)(lat|lon)(?:g?itude)?$", name)
    return place[1] if place else name


def input_table_of(part: str) -> str | None:
    """Return the input table whose stored, waiting or kept rows a part of the record holds, or None."""
    return next((word for word in part.split("-") if word in TABLES), None)


@dataclass(frozen=True)
class Numbers:
    """One attribute's distinct values, in ascending order.

    Attributes:
        erased: The values that only the erased rows have.
        kept: The values that other people have.
        is_whole: Whether the attribute itself goes, whatever its values.
    """

    erased: Floats = field(default_factory=lambda: np.empty(0))
    kept: Floats = field(default_factory=lambda: np.empty(0))
    is_whole: bool = False

    def includes(self, values: ArrayLike) -> NDArray[np.bool_]:
        """Return whether each value is erased."""
        return np.isin(values, self.erased) | self.is_whole

    def as_float32(self) -> Self:
        """Return the values at the precision at which the linear model and the trees saw them."""
        erased, kept = _as_float32(self.erased), _as_float32(self.kept)
        return replace(self, erased=np.setdiff1d(erased, kept), kept=kept)

    def kept_around(self, value: float) -> list[float]:
        """Return the nearest kept value on each side, where there is one."""
        place = int(np.searchsorted(self.kept, value, side="right"))
        return self.kept[max(place - 1, 0) : place + 1].tolist()

    def moved_cut(self, cut: float) -> float:
        """Return a cut that parts the kept values as `value <= cut` does, but hides where an erased one lay."""
        around = self.kept_around(cut)
        below = max((value for value in around if value <= cut), default=BELOW_ALL)
        above = min((value for value in around if value > cut), default=np.inf)
        between = np.searchsorted(self.erased, above) - np.searchsorted(self.erased, below)
        return below if between or self.is_whole else cut


@dataclass(frozen=True)
class Traces:
    """What one erasure removes: people of one kind, or no people and only columns.

    Attributes:
        entity: "passenger" or "driver", or None if only columns go.
        ids: The people's ids.
        rides: The ids of the rides that go with them.
        numbers: The erased and kept numbers, by `attribute_name`.
        labels: The text values that only the erased rows have, by `attribute_name`.
        columns: The attributes that go whole.
    """

    entity: str | None = None
    ids: list[str] = field(default_factory=list)
    rides: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    numbers: dict[str, Numbers] = field(default_factory=dict)
    labels: dict[str, set[str]] = field(default_factory=dict)
    columns: frozenset[str] = frozenset()

    def is_in(self, rows: pd.DataFrame) -> pd.Series:
        """Return whether each row of any table is about these people, or about a ride that goes with them."""
        found = pd.Series(False, index=rows.index)
        for column, values in ((f"{self.entity}_id", self.ids), ("ride_id", self.rides)):
            if column in rows:
                found |= rows[column].isin(values)
        return found

    def numbers_of(self, column: str) -> Numbers:
        """Return the erased and kept numbers of a column's attribute."""
        name = attribute_name(column)
        return Numbers(is_whole=True) if name in self.columns else self.numbers.get(name, Numbers())

    def has_label(self, column: str, label: str) -> bool:
        """Return whether this text value of a column is erased."""
        name = attribute_name(column)
        return name in self.columns or label in self.labels.get(name, ())

    def with_values(self, erased: Iterable[pd.DataFrame], kept: Iterable[pd.DataFrame]) -> Self:
        """Return the traces with the values added that the `erased` rows have and the `kept` rows do not.

        Columns are compared by their `attribute_name`.
        """
        gone, staying = _by_attribute(erased), _by_attribute(kept)
        numbers, labels = dict(self.numbers), dict(self.labels)
        for (name, is_number), columns in gone.items():
            others = staying[name, is_number]
            if is_number:
                known = numbers.get(name, Numbers())
                remaining = _distinct([known.kept, *others])
                numbers[name] = Numbers(np.setdiff1d(_distinct([known.erased, *columns]), remaining), remaining)
            else:
                values = pd.concat(columns).dropna().drop_duplicates()
                for column in others:
                    values = values[~among(values, column)]
                labels[name] = labels.get(name, set()) | set(values)
        return replace(self, numbers=numbers, labels=labels)


def _by_attribute(tables: Iterable[pd.DataFrame]) -> defaultdict[tuple[str, bool], list[pd.Series]]:
    """Return the columns that describe people, by their attribute and by whether they hold numbers."""
    found: defaultdict[tuple[str, bool], list[pd.Series]] = defaultdict(list)
    for rows in tables:
        for column in rows.select_dtypes("number"):
            found[attribute_name(column), True].append(rows[column])
        for column in rows.select_dtypes("str"):
            if column.startswith(FACTOR) or "/" in column or column in _PERSONAL_FIELDS:
                found[attribute_name(column), False].append(rows[column])
    return found


def _as_float32(values: Floats) -> Floats:
    return np.unique(values.clip(BELOW_ALL, -BELOW_ALL).astype(np.float32)).astype(np.float64)


def _distinct(columns: list[pd.Series | Floats]) -> Floats:
    values = np.unique(np.concatenate([np.asarray(column, dtype=np.float64) for column in columns]))
    return values[~np.isnan(values)]
