"""Requests, and the rides that most of them become. Times are minutes since the start, until `city` writes them."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from ridegraph.simulate.world import AIRPORT, DISTRICTS, KM_PER_DEGREE, NIGHTLIFE, SHOPS, World, numbered, points_in

CANCELLED_SHARE = 0.07  # further requests for each ride
SHARED_SHARE = 0.08
STOPPING_SHARE = 0.1

# purpose: its share, and the mean and spread of its hour
_PURPOSES = pd.DataFrame(
    {
        "share": [0.28, 0.28, 0.22, 0.16, 0.06],
        "hour": [8.2, 18.0, 13.5, 23.5, 12.0],
        "spread": [0.9, 1.2, 2.8, 1.8, 5.0],
    },
    index=["to work", "home from work", "shopping", "home from a night out", "airport"],
)


def make_trips(random: Generator, world: World) -> pd.DataFrame:
    """Return a row for each passenger of each request, in order of start.

    `passenger` and `driver` are positions in the world's tables, and `origin` and `destination` in `DISTRICTS`.
    """
    rides = world.shape.rides
    count = rides + round(rides * CANCELLED_SHARE)
    trips = _draw_demand(random, world, count).sort_values("requested", ignore_index=True)
    trips["ride_id"] = numbered("r", count)
    trips["cancelled"] = random.permutation(count) >= rides
    trips["driver"] = _dispatch(random, world, trips["origin"].to_numpy())
    trips = _drive(random, world, trips)
    trips["shared"] = ~trips["cancelled"] & (random.random(count) < SHARED_SHARE)
    trips = pd.concat([trips, _companions(random, world, trips[trips["shared"]])])
    return _price(random, trips.sort_values(["start", "ride_id"], ignore_index=True))


def make_stops(random: Generator, trips: pd.DataFrame) -> pd.DataFrame:
    """Return one or two stops on the way for a tenth of the completed rides."""
    rides = trips[~trips["cancelled"]].drop_duplicates("ride_id")
    count = (random.random(len(rides)) < STOPPING_SHARE) * random.integers(1, 3, len(rides))
    rides = rides.loc[rides.index.repeat(count)]
    way = (rides.groupby("ride_id").cumcount() + random.uniform(0.4, 0.9, len(rides))) / 2
    stops = pd.DataFrame({"ride_id": rides["ride_id"], "at": rides["start"] + way * (rides["end"] - rides["start"])})
    for axis in ("lat", "lon"):
        start, end = rides[f"start_{axis}"], rides[f"end_{axis}"]
        stops[axis] = start + way * (end - start) + random.normal(0, 0.003, len(rides))
    return stops


def _draw_demand(random: Generator, world: World, count: int) -> pd.DataFrame:
    """Draw who asks for each ride, when, and between which points, according to the ride's purpose."""
    passenger = _by_activity(random, world.passengers, count)
    if world.shape.is_census:
        _include_everyone(random, passenger, len(world.passengers))
    who = world.passengers.iloc[passenger]
    purpose = random.choice(len(_PURPOSES), count, p=_PURPOSES["share"])
    day = random.integers(world.shape.days, size=count)
    purpose[(day % 7 >= 5) & (purpose < 2) & (random.random(count) < 0.8)] = 2  # few commute at the weekend
    hour = random.normal(_PURPOSES["hour"].to_numpy()[purpose], _PURPOSES["spread"].to_numpy()[purpose]) % 24

    away = np.choose(purpose, [who["work"], who["work"], SHOPS, NIGHTLIFE, AIRPORT])
    away_point = np.where(purpose[:, None] < 2, who[["work_lat", "work_lon"]], points_in(random, away))
    home_point = who[["home_lat", "home_lon"]].to_numpy()
    outward = np.choose(purpose, [1, 0, 0.5, 0, 0.5]) > random.random(count)
    ends = np.where(outward[:, None], np.hstack([home_point, away_point]), np.hstack([away_point, home_point]))
    return pd.DataFrame(
        ends + random.normal(0, 0.0004, ends.shape), columns=["start_lat", "start_lon", "end_lat", "end_lon"]
    ).assign(
        passenger=passenger,
        requested=day * 1440 + hour * 60,
        origin=np.where(outward, who["home"], away),
        destination=np.where(outward, away, who["home"]),
    )


def _by_activity(random: Generator, people: pd.DataFrame, count: int) -> NDArray[np.int64]:
    """Draw `count` people with replacement, each in proportion to their activity."""
    return random.choice(people.index, count, p=people["activity"] / people["activity"].sum())


def _include_everyone(random: Generator, drawn: NDArray[np.int64], people: int) -> None:
    """Overwrite random entries of `drawn` in place, so that each of the people occurs at least once."""
    drawn[random.choice(len(drawn), people, replace=False)] = np.arange(people)


def _dispatch(random: Generator, world: World, origin: NDArray[np.int64]) -> NDArray[np.int64]:
    """Draw a driver for each pickup. Most go to a driver who works in that district."""
    driver = _by_activity(random, world.drivers, len(origin))
    local = random.random(len(origin)) < 0.7
    for district, drivers in world.drivers.groupby("district"):
        chosen = local & (origin == district)
        driver[chosen] = _by_activity(random, drivers, chosen.sum())
    if world.shape.is_census:
        _include_everyone(random, driver, len(world.drivers))
    return driver


def _drive(random: Generator, world: World, trips: pd.DataFrame) -> pd.DataFrame:
    """Add each trip's distance, wait, start and end, and its `delay`: its duration as a multiple of a clear run's."""
    count, hour = len(trips), trips["requested"] % 1440 / 60
    rush = np.exp(-(((hour - 8.3) / 1.2) ** 2)) + np.exp(-(((hour - 18) / 1.5) ** 2))
    rain = world.weather["condition"].to_numpy()[(trips["requested"] // 60).astype(int)] == "rain"
    jams = DISTRICTS["jams"].to_numpy()
    usual_delay = 1 + rush * (jams[trips["origin"]] + jams[trips["destination"]]) + 0.15 * rain
    delay = usual_delay * random.lognormal(0, 0.2, count)
    span = (trips[["end_lat", "end_lon"]].to_numpy() - trips[["start_lat", "start_lon"]].to_numpy()) * KM_PER_DEGREE
    km = 1.3 * np.hypot(*span.T)
    wait = random.gamma(3, 1.5, count) * (1 + 0.5 * rush + 0.4 * rain)
    start = trips["requested"] + wait
    return trips.assign(km=km, delay=delay, wait=wait, start=start, end=start + (3 + km * 1.7) * delay)


def _companions(random: Generator, world: World, first: pd.DataFrame) -> pd.DataFrame:
    """Return a second passenger for each ride, who is picked up nearby a little later and dropped off later."""
    count, everyone = len(first), len(world.passengers)
    passenger = _by_activity(random, world.passengers, count)
    ends = first[["start_lat", "start_lon", "end_lat", "end_lon"]] + random.normal(0, 0.003, (count, 4))
    later = np.minimum(random.uniform(1, 4, count), (first["end"] - first["start"]) / 2)
    return first.assign(
        **ends,
        passenger=np.where(passenger == first["passenger"], (passenger + 1) % everyone, passenger),
        requested=first["requested"] + later,
        start=first["start"] + later,
        end=first["end"] + later,
    )


def _price(random: Generator, trips: pd.DataFrame) -> pd.DataFrame:
    count = len(trips)
    surge = random.choice([1.0, 1.3, 1.8], count, p=[0.8, 0.14, 0.06])
    fare = (2.5 + 0.9 * trips["km"] + 0.2 * (trips["end"] - trips["start"])) * surge * np.where(trips["shared"], 0.7, 1)
    return trips.assign(
        surge=surge,
        fare=fare.round(2),
        discount=(fare * random.choice([0, 0.2], count, p=[0.85, 0.15])).round(2),
        payment=random.choice(["card", "cash", "wallet"], count),
        battery_level=random.integers(5, 101, count),
    )
