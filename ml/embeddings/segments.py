"""Segments: passengers grouped by how they travel, under names that a marketer can use.

The groups follow fixed rules and use no trained model, so that a name means the same after every retraining, and a
passenger changes segment by travelling differently. `trips` is as in `ml.insights.travel`.
"""

import re

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist
from sklearn.metrics import pairwise_distances_argmin, silhouette_score

from ml.history.distance import on_globe
from ml.insights.travel import area_shares, habits

# A passenger has the first of these habits that fits.
HABITS = {
    "no-requests": "known from another table, with no request for a ride",
    "never-rode": "at least one request, and no ride",
    "one-time-riders": "exactly one ride",
    "night-riders": "five rides or more, at least half of them at 21:00-05:00",
    "weekend-riders": "five rides or more, at least half of them on Saturday or Sunday",
    "commuters": "five rides or more, at least 60% at 05:00-10:00 or 16:00-21:00 and 20% in the morning",
    "long-distance-riders": "a median ride at least twice as long as the city's",
    "daytime-riders": "five rides or more, at least half of them at 10:00-16:00",
    "evening-riders": "five rides or more, at least half of them at 16:00-21:00",
    "all-hours-regulars": "five rides or more, at least one a week, with no part of the day holding half",
    "occasional-riders": "too few rides, or too far apart, to show a habit",
}
_FEWEST_FOR_A_HABIT = 5
_RECENT_DAYS = 180  # before the passenger's own last ride, so that it does not matter how long they have been away
_UNDIVIDED = ("no-requests", "never-rode", "one-time-riders", "occasional-riders")  # too few trips to place anyone
_SAMPLE = 1500
_MOST_TERRITORIES = 4
_FEWEST_IN_A_TERRITORY = 15
_APART_SILHOUETTE, _APART_KM = 0.75, 2.0
_MAIN_PART = 0.75  # a part with this share of a habit keeps its plain name, so that a small outpost renames nobody else


def segment_passengers(trips: pd.DataFrame, passengers: int) -> pd.DataFrame:
    """Return the `habit` and the `segment` of each passenger, by their position.

    The segment is the habit, with an area's name added where those who share it keep to clearly separate parts of the
    city: "commuters-old-town" and "commuters-docks".
    """
    recent = trips[trips["day"] > trips.groupby("owner")["day"].transform("max") - _RECENT_DAYS]
    each = habits(recent).reindex(range(passengers))
    often = each["rides"] >= _FEWEST_FOR_A_HABIT
    rules = {
        "no-requests": each["rides"].isna(),
        "never-rode": each["rides"] == 0,
        "one-time-riders": np.bincount(trips["owner"], minlength=passengers) == 1,
        "night-riders": often & (each["night"] >= 0.5),
        "weekend-riders": often & (each["weekend"] >= 0.5),
        "commuters": often & ((each["morning"] + each["evening"]).round(9) >= 0.6) & (each["morning"] >= 0.2),
        "long-distance-riders": each["km"] >= 2 * trips.loc[trips["rode"] & (trips["km"] > 0), "km"].median(),
        "daytime-riders": often & (each["daytime"] >= 0.5),
        "evening-riders": often & (each["evening"] >= 0.5),
        "all-hours-regulars": often & (each["rides_a_week"] >= 1),
    }
    habit = pd.Series(np.select(list(rules.values()), list(rules), "occasional-riders"), dtype="str")
    segment = habit.copy()
    for name, theirs in recent.groupby(habit.array.take(recent["owner"])):
        if name not in _UNDIVIDED and (endings := _territories(theirs)) is not None:
            segment[endings.index] += endings
    return pd.DataFrame({"habit": habit, "segment": segment})


def typeable(name: str) -> str:
    """Return a name in lower case with hyphens between its words, which needs no quotes in a shell."""
    return re.sub(r"(?:[^\w.]|_)+", "-", name.casefold()).strip("-.")


def _territories(trips: pd.DataFrame) -> pd.Series | None:
    """Return an ending that names each owner's part of the city, or None unless clear gaps lie between parts."""
    points = pd.DataFrame(on_globe(trips[["lat", "lon"]].to_numpy()), trips["owner"]).groupby(level=0).median()
    sample = points.to_numpy()[:: len(points) // _SAMPLE + 1]
    if (most := min(_MOST_TERRITORIES, len(sample) // _FEWEST_IN_A_TERRITORY)) < 2:
        return None
    best, centres, tree = _APART_SILHOUETTE, None, ward(sample)
    for parts in range(2, most + 1):
        part = fcluster(tree, parts, "maxclust") - 1  # fewer, if the points coincide
        middles = pd.DataFrame(sample).groupby(part).median().to_numpy()
        is_possible = (
            np.bincount(part).min() >= _FEWEST_IN_A_TERRITORY and part.any() and pdist(middles).min() >= _APART_KM
        )
        if is_possible and (silhouette := silhouette_score(sample, part)) > best:
            best, centres = silhouette, middles
    if centres is None:
        return None
    territory = pd.Series(pairwise_distances_argmin(points.to_numpy(), centres), points.index)
    shares = pd.DataFrame({part: area_shares(rows) for part, rows in trips.groupby(trips["owner"].map(territory))})
    # Each is named after the area that it uses most beyond any other. Parts that one large area covers become one.
    areas = {part: (shares[part] - shares.drop(columns=part).max(axis=1)).idxmax() for part in shares}
    named = territory.map({part: "-" + typeable(area.removesuffix(" area")) for part, area in areas.items()})
    return named.mask(named.map(named.value_counts(normalize=True)) >= _MAIN_PART, "")
