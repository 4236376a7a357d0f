"""The five sources as events, numbered by a vocabulary."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ml.intent.features.data import IntentData
from ml.intent.features.events import DAY, Array, PassengerEvents, km_between, on_the_clock, seconds
from ml.intent.features.vocabulary import IntentVocabulary, codes

QUERY_PLACES = ["lat", "lon", "dest_lat", "dest_lon"]


@dataclass(frozen=True)
class PassengerTimeline:
    passengers: pd.Index  # sorted ids; a passenger's number is their position
    first_seen: Array
    requests: PassengerEvents
    outcomes: PassengerEvents
    queries: PassengerEvents
    profiles: PassengerEvents
    visits: PassengerEvents
    weather: PassengerEvents  # by area rather than by passenger

    @classmethod
    def of(cls, data: IntentData, vocabulary: IntentVocabulary) -> Self:
        first_seen = data.first_seen()

        def events(frame: pd.DataFrame, **values: Array) -> PassengerEvents:
            return PassengerEvents.of(codes(frame["passenger_id"], first_seen.index), seconds(frame["at"]), **values)

        clock = on_the_clock(seconds(data.requests["at"]), vocabulary.zone).astype(np.int32)
        places = {axis: data.requests[axis].to_numpy(np.float32) for axis in ("lat", "lon")}
        outcomes = data.outcomes.drop(columns=["passenger_id", "at"])
        queries = data.queries if vocabulary.searches else data.queries.iloc[:0]  # it would not know what they mean
        return cls(
            first_seen.index,
            seconds(first_seen),
            events(data.requests, token=vocabulary.request_tokens(data.requests, clock), clock=clock, **places),
            events(data.outcomes, **{name: column.to_numpy(np.float32) for name, column in outcomes.items()}),
            query_events(
                codes(queries["passenger_id"], first_seen.index),
                seconds(queries["at"]),
                vocabulary.query_tokens(queries["category"]),
                queries[QUERY_PLACES].to_numpy(float),
            ),
            events(data.profiles, **_attributes(data.profiles, vocabulary)),
            _visits(codes(data.visits["passenger_id"], first_seen.index), data.visits, vocabulary),
            _weather(data.weather, vocabulary),
        )

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        """From the timelines of different passengers."""
        firsts = np.cumsum([0, *(len(part.passengers) for part in parts[:-1])])
        personal = ("requests", "outcomes", "queries", "profiles", "visits")
        return cls(
            passengers=parts[0].passengers.append([part.passengers for part in parts[1:]]),
            first_seen=np.concatenate([part.first_seen for part in parts]),
            weather=parts[0].weather,
            **{name: PassengerEvents.stacked([getattr(part, name) for part in parts], firsts) for name in personal},
        )


def query_events(who: Array, second: Array, token: Array, places: Array) -> PassengerEvents:
    """`places` is [queries, QUERY_PLACES]."""
    lat, lon, km = (column.astype(np.float32) for column in (*places.T[:2], km_between(*places.T)))
    return PassengerEvents.of(who, second, token=token.astype(np.int16), lat=lat, lon=lon, km=km).distinct()


def _attributes(profiles: pd.DataFrame, vocabulary: IntentVocabulary) -> dict[str, Array]:
    """Each attribute as last stated. A column of numbers may have turned to text since training, or be ignored."""
    stated = profiles.groupby("passenger_id", sort=False).ffill()
    known = stated.reindex(columns=[*vocabulary.numbers, *vocabulary.labels])
    numbers = {name: pd.to_numeric(known[name], errors="coerce").clip(-1e30, 1e30) for name in vocabulary.numbers}
    return (
        {name: column.to_numpy(np.float32) for name, column in numbers.items()}
        | {name: codes(known[name], values).astype(np.int8) for name, values in vocabulary.labels.items()}
        | {"area": vocabulary.area_codes(stated)}
    )


def _visits(who: Array, visits: pd.DataFrame, vocabulary: IntentVocabulary) -> PassengerEvents:
    # A count dated by its day alone may hold arrivals from any hour of that day, so it is known once the day is over.
    second = seconds(visits["at"])
    known = second + DAY * (on_the_clock(second, vocabulary.zone) % DAY == 0)
    count = visits["count"].fillna(1).clip(0, 1e6).to_numpy()
    return PassengerEvents.of(who, known, category=codes(visits["category"], vocabulary.visited), count=count)


def _weather(weather: pd.DataFrame, vocabulary: IntentVocabulary) -> PassengerEvents:
    """Each known area's readings, and as area 0 the city's: the mean temperature and the commonest condition."""
    counts = weather.groupby(["at", "condition"]).size().sort_values(kind="stable").reset_index()
    city = weather.groupby("at")[["temperature"]].mean().join(counts.groupby("at")["condition"].last()).reset_index()
    local = weather.assign(area=codes(weather["area"], vocabulary.areas) + 1)
    readings = pd.concat([city.assign(area=0), local[local["area"] > 0]])
    return PassengerEvents.of(
        readings["area"].to_numpy(),
        seconds(readings["at"]),
        condition=codes(readings["condition"], vocabulary.conditions),
        temperature=readings["temperature"].clip(-1e3, 1e3).to_numpy(),
    )
