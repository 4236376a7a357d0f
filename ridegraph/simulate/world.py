"""The fixed parts of the city: districts, people and weather."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from ridegraph.simulate.shapes import Shape

START = pd.Timestamp("2025-03-03")  # a Monday
CENTRE = np.array([45.0, 10.0])
KM_PER_DEGREE = np.array([111.2, 78.6])

# kind, km north and east of the centre, radius in km, and how much jams there add to a ride at its worst
DISTRICTS = pd.DataFrame(
    [
        ("homes", 5, -6, 1.3, 0.1),
        ("homes", -6, -4, 1.3, 0.0),
        ("homes", 7, 4, 1.3, 0.1),
        ("homes", -4, 7, 1.3, 0.5),
        ("homes", 0, -9, 1.3, 0.0),
        ("offices", 0, 0, 0.8, 0.7),
        ("offices", 3, 8, 0.7, 0.3),
        ("nightlife", -2, 1, 0.5, 0.2),
        ("shops", 2, -3, 0.6, 0.3),
        ("airport", -12, 12, 0.3, 0.1),
    ],
    columns=["kind", "north", "east", "radius", "jams"],
)
HOMES, OFFICES, NIGHTLIFE, SHOPS, AIRPORT = np.arange(5), np.array([5, 6]), 7, 8, 9


@dataclass(frozen=True)
class World:
    """What exists before any ride is requested.

    Attributes:
        drivers: A row for each driver, with their profile and their hidden `activity`, `district` and `manner`.
        passengers: A row for each passenger, with their profile, home, workplace, and hidden `activity`, `leniency` and
            chance of rating a ride (`rates`).
        weather: A row for each hour.
    """

    shape: Shape
    drivers: pd.DataFrame
    passengers: pd.DataFrame
    weather: pd.DataFrame


def make_world(random: Generator, shape: Shape) -> World:
    """Draw the drivers, the passengers and the weather of a city of this shape."""
    drivers, passengers = _drivers(random, shape.drivers), _passengers(random, shape.passengers)
    return World(shape, drivers, passengers, _weather(random, shape.days))


def with_traits(random: Generator, people: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the people with `count` further attributes that affect nothing.

    Of every five, three are counts, one is a decimal and one is a label.
    """
    traits: dict[str, ArrayLike] = {}
    for i in range(count):
        name = f"trait_{i + 1:02}"
        if i % 5 < 3:
            traits[name] = random.lognormal(i % 6, 1, len(people)).astype(np.int32)
        elif i % 5 == 3:
            traits[name] = random.normal(10, 3, len(people)).round(2)
        else:
            labels = numbered("kind", 2 + i // 5)
            traits[name] = pd.Categorical.from_codes(random.integers(len(labels), size=len(people)), labels)
    return people.join(pd.DataFrame(traits, index=people.index))


def points_in(random: Generator, district: NDArray[np.int64]) -> NDArray[np.float64]:
    """Draw a latitude and longitude, [n, 2], in each of n districts, which are positions in `DISTRICTS`."""
    km = DISTRICTS[["north", "east"]].to_numpy()[district]
    return CENTRE + random.normal(km, DISTRICTS["radius"].to_numpy()[district, None]) / KM_PER_DEGREE


def at_minute(minutes: NDArray[np.floating]) -> pd.DatetimeIndex:
    """Return minutes since `START` as timestamps, to the nearest second."""
    return START + pd.to_timedelta(np.round(minutes * 60), unit="s")


def numbered(prefix: str, count: int) -> pd.Series:
    """Return `count` ids of equal length, such as d01 to d12 for the prefix "d"."""
    return prefix + pd.Series(np.arange(1, count + 1)).astype("str").str.zfill(len(str(count)))


def _drivers(random: Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "driver_id": numbered("d", count),
            "activity": random.lognormal(0, 0.8, count),
            "district": np.arange(count) % len(DISTRICTS),
            "manner": random.normal(size=count),
            "car_class": random.choice(["economy", "comfort", "premium"], count, p=[0.6, 0.3, 0.1]),
            "age": random.integers(21, 65, count),
        }
    )


def _passengers(random: Generator, count: int) -> pd.DataFrame:
    coordinates = ["home_lat", "home_lon", "work_lat", "work_lon"]
    home, work = random.choice(HOMES, count), random.choice(OFFICES, count)
    return pd.DataFrame(
        {
            "passenger_id": numbered("p", count),
            "activity": random.lognormal(0, 1.3, count),
            "home": home,
            "work": work,
            "leniency": random.normal(size=count),
            "rates": random.beta(0.6, 3.4, count),
            "plan": random.choice(["basic", "plus", "business"], count, p=[0.7, 0.2, 0.1]),
        }
    ).join(pd.DataFrame(np.hstack([points_in(random, home), points_in(random, work)]), columns=coordinates))


def _weather(random: Generator, days: int) -> pd.DataFrame:
    hour = np.arange(days * 24)
    spells = random.choice(["clear", "cloudy", "rain"], days * 4, p=[0.55, 0.3, 0.15])  # of six hours each
    temperature = 12 + 5 * np.sin((hour % 24 - 9) / 24 * 2 * np.pi) + np.repeat(random.normal(0, 3, days), 24)
    weather = {"area": "city", "condition": np.repeat(spells, 6), "temperature": temperature.round(1)}
    return pd.DataFrame({"at": at_minute(hour * 60.0), **weather})
