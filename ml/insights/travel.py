"""How a group of passengers, drivers or spots travels, in figures and in words.

Throughout, `trips` has a row for each ride, and for each attempt of a passenger who never got one. Its columns are
`owner` (the position of its passenger, driver or spot among them all), `day` (a number of days), `hour`, `weekend`,
`km`, `lat` and `lon` (the middle of the trip), `from_area` and `to_area` (with the same categories), `fare` and `rode`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_DAY_PARTS = {"morning": (5, 10), "daytime": (10, 16), "evening": (16, 21)}  # the other hours are the night
_USUAL_ROUTE = 0.1  # of trips; a rarer route says less than the areas do
_FEWEST_FOR_A_RATE = 3


def day_part(hours: pd.Series) -> pd.Series:
    """Return "morning", "daytime", "evening" or "night" for each hour of the day."""
    parts = np.full(24, len(_DAY_PARTS))
    for code, (first, end) in enumerate(_DAY_PARTS.values()):
        parts[first:end] = code
    return pd.Series(pd.Categorical.from_codes(parts[hours], [*_DAY_PARTS, "night"]), hours.index)


def habits(trips: pd.DataFrame) -> pd.DataFrame:
    """Return how each owner of some trips travels.

    Returns:
        By owner: the number of `rides`, `rides_a_week` from their first to their last (if they have three), the median
        `km`, and the share of their trips at the `weekend` and in each `day_part`.
    """
    theirs = trips.groupby("owner")
    rides, weeks = theirs["rode"].sum(), (theirs["day"].max() - theirs["day"].min() + 1).clip(lower=7) / 7
    table = pd.DataFrame({"rides": rides, "rides_a_week": (rides / weeks).where(rides >= _FEWEST_FOR_A_RATE)})
    shares = pd.get_dummies(day_part(trips["hour"])).assign(weekend=trips["weekend"]).groupby(trips["owner"]).mean()
    return table.assign(km=theirs["km"].median()).join(shares.rename(columns=str))


def usual_areas(trips: pd.DataFrame) -> pd.Series:
    """Return the area in which each owner's trips most often begin. A tie goes to the area that they used first."""
    counts = trips.groupby(["owner", "from_area"], sort=False).size().sort_values(ascending=False, kind="stable")
    return counts.index.to_frame().drop_duplicates("owner").set_index("owner")["from_area"].astype("str")


def area_shares(trips: pd.DataFrame) -> pd.Series:
    """Return the share of an average owner's trips that begin or end in each area."""
    weight, onward = _weights(trips), trips["to_area"] != trips["from_area"]
    begin = weight.groupby(trips["from_area"], observed=False).sum()
    return begin + (weight * onward).groupby(trips["to_area"], observed=False).sum()


@dataclass(frozen=True)
class GroupTravel:
    """How a group travels, in phrases. Each member counts once, however much they ride.

    A phrase is empty where the data cannot say.

    Attributes:
        ride_share: Its share of all rides.
        spend_share: Its share of all fares, or NaN if there are none.
        when: Such as "mostly on weekdays (91%), at 07:00-09:00 and 17:00-19:00 (74%)".
        how_often: Such as "typically 14 rides each, 1.2 a week".
        how_far: Such as "trips of about 4.2 km".
        where: The commonest pair of areas, and an area that the group uses far more than everyone does.
    """

    ride_share: float
    spend_share: float
    when: str
    how_often: str
    how_far: str
    where: str

    def __str__(self) -> str:
        shares = shares_in_words(self.ride_share, self.spend_share)
        return "; ".join(filter(None, [self.when, self.how_often, self.how_far, self.where, shares]))


def describe_travel(trips: pd.DataFrame, chosen: np.ndarray, usual: pd.Series) -> GroupTravel:
    """Describe the owners whose trips are `chosen`, by a mask. `usual` is the `area_shares` of all the trips."""
    theirs = trips[chosen]
    rides, spend = (theirs[name].sum() / total if (total := trips[name].sum()) else np.nan for name in ("rode", "fare"))
    if theirs.empty:
        return GroupTravel(rides, spend, "", "no rides", "", "")
    each, weight = habits(theirs), _weights(theirs)
    km = each["km"].median()
    how_far = "" if np.isnan(km) else f"trips of about {km:,.1f} km"
    return GroupTravel(rides, spend, _when(theirs, weight), _how_often(each), how_far, _where(theirs, weight, usual))


def shares_in_words(rides: float, spend: float) -> str:
    """Return a group's shares as "22% of rides and 19% of spend", without one that is zero or unknown."""
    shares = {"rides": rides, "spend": spend}
    return " and ".join(f"{percent(share)} of {name}" for name, share in shares.items() if share > 0)


def percent(share: float) -> str:
    """Return a share as a whole percentage, without rounding a few to none."""
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def _weights(trips: pd.DataFrame) -> pd.Series:
    """Return weights that sum to 1, of which each owner's trips have an equal part."""
    counts = np.bincount(trips["owner"])
    return pd.Series(1 / (counts[trips["owner"]] * np.count_nonzero(counts)), trips.index)


def _when(trips: pd.DataFrame, weight: pd.Series) -> str:
    weekend = weight[trips["weekend"]].sum()
    days = "on any day"
    if weekend >= 0.5:
        days = f"mostly at weekends ({weekend:.0%})"
    elif weekend <= 0.2:
        days = f"mostly on weekdays ({1 - weekend:.0%})"
    by_hour = np.bincount(trips["hour"], weight, minlength=24)
    usual = by_hour >= max(0.4 * by_hour.max(), 1.2 / 24)
    usual |= np.roll(usual, 1) & np.roll(usual, -1)  # one quieter hour does not end a span
    around_midnight = np.roll(np.arange(24), -usual.argmin())  # so that no span is cut in two
    spans = np.split(around_midnight, np.flatnonzero(np.diff(usual[around_midnight])) + 1)[1::2]
    spans = sorted(sorted(spans, key=lambda hours: -by_hour[hours].sum())[:2], key=lambda hours: hours[0])
    share, part_of_day = sum(by_hour[hours].sum() for hours in spans), sum(map(len, spans)) / 24
    if share < max(0.4, 1.6 * part_of_day):
        return f"{days}, at all hours"
    clock = " and ".join(f"{hours[0]:02}:00-{hours[-1] + 1:02}:00" for hours in spans)
    return f"{days}, at {clock} ({share:.0%})"


def _how_often(each: pd.DataFrame) -> str:
    if not each["rides"].any():
        return "asked, but never rode"
    rides = int(each["rides"].quantile(0.5, interpolation="higher"))
    words = f"typically {rides:,} ride{'' if rides == 1 else 's'} each"
    if rides < _FEWEST_FOR_A_RATE:
        return words
    rate = each["rides_a_week"].median()
    return f"{words}, {rate:,.1f} a week" if rate >= 0.5 else f"{words}, one every {1 / rate:.0f} weeks"


def _where(trips: pd.DataFrame, weight: pd.Series, usual: pd.Series) -> str:
    own, areas = area_shares(trips), trips["from_area"].cat.categories
    start, end = (trips[side].cat.codes.astype(np.int64) for side in ("from_area", "to_area"))
    pair = (np.minimum(start, end) * len(areas) + np.maximum(start, end))[end >= 0]
    routes = weight[pair.index].groupby(pair).sum()
    if routes.max() >= _USUAL_ROUTE:
        one, other = divmod(routes.idxmax(), len(areas))
        onward = weight[(start == one) & (end == other)].sum() / routes.max()
        named = [areas[one], areas[other]] if onward > 0.49 else [areas[other], areas[one]]
        route = ("from {} to {}" if abs(onward - 0.5) >= 0.3 else "between {} and {}").format(*named)
        words = f"most often {f'within {named[0]}' if one == other else route} ({percent(routes.max())})"
    else:
        named = list(own[own > 0].nlargest(2).index)
        listed = " and ".join(f"{area} ({percent(own[area])})" for area in named)
        words = f"most often {'to or from' if len(routes) else 'from'} {listed}"
    marked = (own - usual)[(own >= 2 * usual) & (own >= 0.15)].drop(named, errors="ignore")
    if marked.empty:
        return words
    area = marked.idxmax()
    return f"{words}, and unusually often {area} ({own[area]:.0%}, against {percent(usual[area])} for all)"
