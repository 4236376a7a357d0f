"""The labels that a model knows, fixed on its training data so that later data cannot renumber them."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ml.history.asof import positions
from ml.history.clock import DAY, HOUR
from ml.intent.features.data import IntentData
from ml.intent.features.events import Array

_DAYPARTS = ("night", "morning", "afternoon", "evening")
_CELLS_PER_DEGREE = 50  # places are about 2 km across
_AREA = "f_area"


class IntentVocabulary(BaseModel):
    """The labels that a model knows, and the tokens that its sequences are written in.

    Token 0 is padding. Then comes a token for a request in each part of the day, first at any other place and then at
    each of `places`. Then comes one for each of `categories`, and the last is for any other query. Lists of labels have
    the commonest first.

    Attributes:
        zone: The city's time zone.
        searches: Whether there were map queries.
        categories: The categories of the queries.
        places: The grid cells with the most pickups. They are used only where there are no queries to say what a
            passenger is up to.
        visited: The categories of the visits.
        conditions: The weather conditions.
        areas: The weather's areas, if the profiles name an area too.
        numbers: The profiles' numeric attributes.
        labels: Their other attributes, each with its common values.
        sources: The tables of `IntentData` that had rows, apart from `outcomes`.
    """

    zone: str
    searches: bool
    categories: list[str]
    places: list[tuple[int, int]]
    visited: list[str]
    conditions: list[str]
    areas: list[str]
    numbers: list[str]
    labels: dict[str, list[str]]
    sources: list[str]

    @classmethod
    def fit(cls, data: IntentData) -> Self:
        """Collect the common labels of the training data."""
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
        """The name of each token, such as "Hotel" or "(morning request)"."""
        places = [f" near {lat / _CELLS_PER_DEGREE:.2f}, {lon / _CELLS_PER_DEGREE:.2f}" for lat, lon in self.places]
        requests = [f"({part} request{place})" for place in ("", *places) for part in _DAYPARTS]
        return ["", *requests, *self.categories, "(other query)"]

    @property
    def category_range(self) -> range:
        """The tokens that stand for `categories`."""
        return range(len(self.tokens) - 1 - len(self.categories), len(self.tokens) - 1)

    def request_tokens(self, requests: pd.DataFrame, clock: Array) -> Array:
        """Return each request's token, from its pickup and from `clock`, its local second of the week."""
        place = pd.MultiIndex.from_tuples(self.places).get_indexer(_cells(requests)) + 1 if self.places else 0
        return 1 + place * len(_DAYPARTS) + clock % DAY // (6 * HOUR)

    def query_token(self, category: str | None) -> int:
        """Return the token of a query's category. An unknown or missing category gets the last token."""
        return self._category_tokens.get(category, len(self.tokens) - 1)

    def query_tokens(self, categories: pd.Series) -> Array:
        """Return `query_token` of each category, looking up each distinct one once."""
        found, distinct = categories.factorize()
        return np.array([*map(self.query_token, distinct), self.query_token(None)])[found]

    def area_codes(self, profiles: pd.DataFrame) -> Array:
        """Return each profile's weather area: 1 and up for those in `areas`, and 0, the whole city, for the rest."""
        return positions(profiles.reindex(columns=[_AREA])[_AREA], self.areas) + 1

    @cached_property
    def _category_tokens(self) -> dict[str | None, int]:
        return dict(zip(self.categories, self.category_range, strict=True))


def _commonest(values: pd.Series, most: int, least_share: float = 0) -> list[str]:
    """Return up to `most` values, commonest first, that occur at least three times and in `least_share` of all."""
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[counts >= max(3, least_share * counts.sum())][:most])


def _cells(requests: pd.DataFrame) -> pd.MultiIndex:
    """Return the grid cell of each pickup."""
    return pd.MultiIndex.from_frame((requests[["lat", "lon"]] * _CELLS_PER_DEGREE).round().astype("int64"))
