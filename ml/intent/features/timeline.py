"""The intent model's sources as sorted events, with passengers and labels turned into numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ml.history.asof import positions
from ml.history.clock import DAY, epoch_seconds, second_of_week
from ml.history.distance import flat_km
from ml.intent.features.data import IntentData
from ml.intent.features.events import Array, PassengerEvents
from ml.intent.features.vocabulary import IntentVocabulary

QUERY_PLACES = ["lat", "lon", "dest_lat", "dest_lon"]


@dataclass(frozen=True)
class PassengerTimeline:
    """Every passenger's events, in a form that gives their past at any moment.

    Attributes:
        passengers: The sorted ids. A passenger's number is their position here.
        first_seen: The second at which each first appears in any source.
        requests: Events with a `token`, a `clock` (the local second of the week), a `lat` and a `lon`.
        outcomes: Events with the numbers of `IntentData.outcomes`.
        queries: Events with a `token`, a `lat`, a `lon`, and the `km` to the place that was searched for.
        profiles: Events with each attribute as last stated, and the weather `area`.
        visits: Events with a `category` and a `count`.
        weather: Events with a `condition` and a `temperature`, keyed by area rather than by passenger.
    """

    passengers: pd.Index
    first_seen: Array
    requests: PassengerEvents
    outcomes: PassengerEvents
    queries: PassengerEvents
    profiles: PassengerEvents
    visits: PassengerEvents
    weather: PassengerEvents

    @classmethod
    def of(cls, data: IntentData, vocabulary: IntentVocabulary) -> Self:
        """Encode the data with a model's vocabulary.

        If the model was trained without queries, they are left out, since it would not know what they mean.
        """
        first_seen = data.first_seen()

        def who(frame: pd.DataFrame) -> Array:
            return positions(frame["passenger_id"], first_seen.index)

        def events(frame: pd.DataFrame, **values: Array) -> PassengerEvents:
            return PassengerEvents.of(who(frame), epoch_seconds(frame["at"]), **values)

        clock = second_of_week(epoch_seconds(data.requests["at"]), vocabulary.zone).astype(np.int32)
        places = {axis: data.requests[axis].to_numpy(np.float32) for axis in ("lat", "lon")}
        outcomes = data.outcomes.drop(columns=["passenger_id", "at"])
        queries = data.queries if vocabulary.searches else data.queries.iloc[:0]
        tokens = vocabulary.query_tokens(queries["category"])
        return cls(
            first_seen.index,
            epoch_seconds(first_seen),
            events(data.requests, token=vocabulary.request_tokens(data.requests, clock), clock=clock, **places),
            events(data.outcomes, **{name: column.to_numpy(np.float32) for name, column in outcomes.items()}),
            query_events(who(queries), epoch_seconds(queries["at"]), tokens, queries[QUERY_PLACES].to_numpy(float)),
            events(data.profiles, **_attributes(data.profiles, vocabulary)),
            _visits(who(data.visits), data.visits, vocabulary),
            _weather(data.weather, vocabulary),
        )


def query_events(who: Array, second: Array, token: Array, places: Array) -> PassengerEvents:
    """Return queries as sorted events without repeats. `places` has a row for each, and the columns `QUERY_PLACES`."""
    lat, lon, km = (column.astype(np.float32) for column in (*places.T[:2], flat_km(*places.T)))
    return PassengerEvents.of(who, second, token=token.astype(np.int16), lat=lat, lon=lon, km=km).distinct()


def _attributes(profiles: pd.DataFrame, vocabulary: IntentVocabulary) -> dict[str, Array]:
    """Encode each attribute as last stated. A numeric column may have turned to text since training, or be ignored."""
    stated = profiles.groupby("passenger_id", sort=False).ffill()
    known = stated.reindex(columns=[*vocabulary.numbers, *vocabulary.labels])
    numbers = {name: pd.to_numeric(known[name], errors="coerce").clip(-1e30, 1e30) for name in vocabulary.numbers}
    return (
        {name: column.to_numpy(np.float32) for name, column in numbers.items()}
        | {name: positions(known[name], values).astype(np.int8) for name, values in vocabulary.labels.items()}
        | {"area": vocabulary.area_codes(stated)}
    )


def _visits(who: Array, visits: pd.DataFrame, vocabulary: IntentVocabulary) -> PassengerEvents:
    # A count dated by its day alone may hold arrivals from any hour of that day, so it is known once the day is over.
    second = epoch_seconds(visits["at"])
    known = second + DAY * (second_of_week(second, vocabulary.zone) % DAY == 0)
    count = visits["count"].fillna(1).clip(0, 1e6).to_numpy()
    return PassengerEvents.of(who, known, category=positions(visits["category"], vocabulary.visited), count=count)


def _weather(weather: pd.DataFrame, vocabulary: IntentVocabulary) -> PassengerEvents:
    """Return each known area's readings, and as area 0 the city's: the mean temperature and commonest condition."""
    counts = weather.groupby(["at", "condition"]).size().sort_values(kind="stable").reset_index()
    city = weather.groupby("at")[["temperature"]].mean().join(counts.groupby("at")["condition"].last()).reset_index()
    local = weather.assign(area=positions(weather["area"], vocabulary.areas) + 1)
    readings = pd.concat([city.assign(area=0), local[local["area"] > 0]])
    return PassengerEvents.of(
        readings["area"].to_numpy(),
        epoch_seconds(readings["at"]),
        condition=positions(readings["condition"], vocabulary.conditions),
        temperature=readings["temperature"].clip(-1e3, 1e3).to_numpy(),
    )
