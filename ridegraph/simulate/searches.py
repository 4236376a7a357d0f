"""Points of interest, and passengers' map queries and visits."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from ridegraph.simulate.world import DISTRICTS, World, numbered, points_in

PLANNED_SHARE = 0.4  # of requests follow a search
# What people look up before they ride to each kind of district, in this order.
_PLANS = {
    "homes": ("Pharmacy", "Residence"),
    "offices": ("Cafe", "Office"),
    "nightlife": ("Restaurant", "Bar"),
    "shops": ("Cinema", "Mall"),
    "airport": ("Hotel", "Airport"),
}
_UNPLANNED = ("Park", "Bus stop", "Fuel station")
_CATEGORIES = np.concatenate([*_PLANS.values(), _UNPLANNED])
_PER_CATEGORY = 20


def make_pois(random: Generator) -> pd.DataFrame:
    """Return 20 points of interest for each category, so that category i has rows 20 i to 20 i + 19.

    Each lies in a district of the kind that its category belongs to. Categories of no kind lie in any district.
    """
    category = np.repeat(np.arange(len(_CATEGORIES)), _PER_CATEGORY)
    district = random.integers(len(DISTRICTS), size=len(category))
    for i, kind in enumerate(_PLANS):
        district[category // 2 == i] = random.choice(DISTRICTS.index[DISTRICTS["kind"] == kind], 2 * _PER_CATEGORY)
    lat, lon = points_in(random, district).T
    ids = numbered("poi", len(category))
    names = _CATEGORIES[category] + (" " + ids.str.removeprefix("poi"))
    return pd.DataFrame({"poi_id": ids, "name": names, "category": _CATEGORIES[category], "lat": lat, "lon": lon})


def make_queries(random: Generator, world: World, trips: pd.DataFrame, pois: pd.DataFrame) -> pd.DataFrame:
    """Return map queries: two in the 30 hours before some requests, and twice as many that lead nowhere.

    The two name the categories of the destination's kind of district, in order. That is the pattern which the intent
    model should find. `at` is in minutes since the start.
    """
    planned = trips[random.random(len(trips)) < PLANNED_SHARE]
    plan = pd.Index(_PLANS).get_indexer(DISTRICTS["kind"].to_numpy()[planned["destination"]])
    last = planned["requested"].to_numpy() - random.uniform(10, 29 * 60, len(planned))
    idle = 4 * len(planned)
    idle_passenger = random.choice(trips["passenger"].unique(), idle)
    passenger = np.concatenate([planned["passenger"], planned["passenger"], idle_passenger])
    first = last - random.uniform(1, 60, len(planned))
    at = np.concatenate([first, last, random.uniform(0, world.shape.days * 1440, idle)])
    category = np.concatenate([2 * plan, 2 * plan + 1, random.integers(len(_CATEGORIES), size=idle)])
    poi = pois.iloc[category * _PER_CATEGORY + random.integers(_PER_CATEGORY, size=len(category))].reset_index()
    who = world.passengers.iloc[passenger].reset_index()
    queries = pd.DataFrame(
        {
            "passenger_id": who["passenger_id"],
            "at": at,
            "poi_id": poi["poi_id"],
            "category": poi["category"],
            "lat": who["home_lat"],
            "lon": who["home_lon"],
            "dest_lat": poi["lat"],
            "dest_lon": poi["lon"],
        }
    )
    return queries[queries["at"] >= 0].sort_values("at")


def make_visits(world: World, trips: pd.DataFrame) -> pd.DataFrame:
    """Return each passenger's arrivals by category, counted at the end of every week."""
    rides = trips[~trips["cancelled"]]
    arrivals = pd.DataFrame(
        {
            "passenger_id": world.passengers["passenger_id"].to_numpy()[rides["passenger"]],
            "at": (rides["end"] // (7 * 1440) + 1) * 7 * 1440,
            "category": DISTRICTS["kind"].map(lambda kind: _PLANS[kind][1]).to_numpy()[rides["destination"]],
        }
    )
    return arrivals.value_counts().sort_index().reset_index()
