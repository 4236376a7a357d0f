"""Column and factor names in the words that the pages use."""

import re

from ml.factors.ride_factors import Factor, owned_name

_OF_A_PERSON = {
    "prior_rides": "number of rides",
    "prior_ratings": "number of ratings",
    "prior_cancels": "number of cancellations",
    "mean_rating": "mean rating",
    "recent_rating": "last three ratings",
    "unhappy_share": "share of low ratings",
    "five_star_share": "share of five stars",
    "rated_share": "share of rides rated",
}
_NAMES = {
    "start_lat": "pickup latitude",
    "start_lon": "pickup longitude",
    "end_lat": "drop-off latitude",
    "end_lon": "drop-off longitude",
    "start_time": "time of day",
    "duration_minutes": "minutes on the ride",
    "wait_minutes": "minutes of waiting",
    "pair_prior_rides": "earlier rides together",
    "pair_recent_rating": "recent rating together",
} | {f"{who}_{name}": f"{who}'s {words}" for who in ("driver", "passenger") for name, words in _OF_A_PERSON.items()}


def plain(name: str) -> str:
    """Return a column's name in words, such as "pickup latitude" for `start_lat`."""
    return _NAMES.get(name) or name.replace("_", " ")


def factor_name(factor: Factor) -> str:
    """Return a factor's name in words, such as "driver's mean rating"."""
    return plain(owned_name(factor))


def group_name(factor: Factor, group: str) -> str:
    """Return the name of a ranking's row in words, from its first factor and its `group`."""
    if group.startswith(factor[1]):
        return factor_name(factor) + re.sub(r"\w+", lambda word: plain(word[0]), group.removeprefix(factor[1]))
    return group
