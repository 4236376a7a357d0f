"""The labels that a model knows, fixed on its training data so that later data cannot renumber them."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.intent.features.data import IntentData
from ml.intent.features.events import DAY, HOUR, Array

_DAYPARTS = ("night", "morning", "afternoon", "evening")
_CELLS_A_DEGREE = 50  # places are about 2 km across
_AREA = "f_area"


class IntentVocabulary(BaseModel):
    """A sequence's tokens are 0 for no step, each place at each part of the day, each category, and any other query."""

    zone: str
    searches: bool  # whether there were map queries
    categories: list[str]  # commonest first, as are the rest
    places: list[tuple[int, int]]  # of pickups; only where there are no queries to say what a passenger is up to
    visited: list[str]
    conditions: list[str]
    areas: list[str]  # of the weather, where profiles name one too
    numbers: list[str]  # attributes of profiles
    labels: dict[str, list[str]]  # the other attributes, with their values
    sources: list[str]  # those that had rows

    @classmethod
    def fit(cls, data: IntentData) -> Self:
        attributes = data.profiles.filter(regex="^f_").dropna(axis=1, how="all")
        numbers = list(attributes.select_dtypes("number"))
        labels = {name: _commonest(attributes[name], 12, 0.01) for name in attributes.columns.drop(numbers)}
        searches = not data.queries.empty
        return cls(
            zone=str(data.requests["at"].dt.tz),
            searches=searches,
            categories=_commonest(data.queries["category"], 1000),
            places=[] if searches else list(_cells(data.requests).value_counts().index[:7]),
            visited=_commonest(data.visits["category"], 30),
            conditions=_commonest(data.weather["condition"], 8),
            areas=_commonest(data.weather["area"], 1000) if _AREA in labels else [],
            numbers=numbers,
            labels={name: values for name, values in labels.items() if values},
            sources=[name for name, frame in vars(data).items() if len(frame) and name != "outcomes"],
        )

    @property
    def supplied_columns(self) -> set[tuple[str, str]]:
        """The table and name of each attribute that the model reads."""
        return {("passengers", name.removeprefix("f_")) for name in (*self.numbers, *self.labels)}

    @cached_property
    def tokens(self) -> list[str]:
        """What each token stands for."""
        places = [f" near {lat / _CELLS_A_DEGREE:.2f}, {lon / _CELLS_A_DEGREE:.2f}" for lat, lon in self.places]
        requests = [f"({part} request{place})" for place in ("", *places) for part in _DAYPARTS]
        return ["", *requests, *self.categories, "(other query)"]

    @property
    def category_range(self) -> range:
        return range(len(self.tokens) - 1 - len(self.categories), len(self.tokens) - 1)

    def request_tokens(self, requests: pd.DataFrame, clock: Array) -> Array:
        place = pd.MultiIndex.from_tuples(self.places).get_indexer(_cells(requests)) + 1 if self.places else 0
        return 1 + place * len(_DAYPARTS) + clock % DAY // (6 * HOUR)

    def query_token(self, category: str | None) -> int:
        return self._category_tokens.get(category, len(self.tokens) - 1)

    def query_tokens(self, categories: pd.Series) -> Array:
        found, distinct = categories.factorize()
        return np.array([*map(self.query_token, distinct), self.query_token(None)])[found]

    def area_codes(self, profiles: pd.DataFrame) -> Array:
        """1 and up for the areas of the weather; 0, the whole city, for the rest."""
        return codes(profiles.reindex(columns=[_AREA])[_AREA], self.areas) + 1

    @cached_property
    def _category_tokens(self) -> dict[str | None, int]:
        return dict(zip(self.categories, self.category_range, strict=True))


def codes(values: pd.Series, known: list[str] | pd.Index) -> Array:
    """Each value's position among the known ones, or -1."""
    found, distinct = values.astype("str").factorize()
    return np.append(pd.Index(known, dtype="str").get_indexer(distinct), -1)[found]


def _commonest(values: pd.Series, most: int, least_share: float = 0) -> list[str]:
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[counts >= max(3, least_share * counts.sum())][:most])


def _cells(requests: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame((requests[["lat", "lon"]] * _CELLS_A_DEGREE).round().astype("int64"))
