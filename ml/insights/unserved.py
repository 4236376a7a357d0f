"""Demand that went unmet, counted in attempts to travel and in people, so that one person's retries weigh little."""

import numpy as np
import pandas as pd

from ml.history.asof import by_owner_and_time

RETRY_WINDOW = pd.Timedelta(minutes=30)
_BOOKED_AHEAD = pd.Timedelta(hours=1)  # a pickup that is later than this after its request was asked for that time
_TAIL = 0.025


def wanted_at(requests: pd.DataFrame) -> pd.Series:
    """Return when each request's ride was wanted: when it was asked for, or its start if it was booked ahead."""
    return requests["requested_at"].where(
        requests["start_at"] - requests["requested_at"] <= _BOOKED_AHEAD, requests["start_at"]
    )


def is_unserved_attempt(requests: pd.DataFrame, now: pd.Timestamp | None = None) -> pd.Series:
    """Return whether each request is the first of a run of retries, none of which became a ride.

    A passenger's requests are one run while each comes within 30 minutes of the one before, unless that one was a ride
    which had already ended. A request that names no passenger is a run of its own.

    Args:
        requests: Every request, with `passenger_id`, `requested_at`, `start_at`, `end_at`, and whether it was
            `cancelled` or they `rode`.
        now: If given, a booking for this time or later has not gone unserved, unless it was cancelled.
    """
    person, rode, wanted = pd.factorize(requests["passenger_id"])[0], requests["rode"], wanted_at(requests)
    at, ended = (times.to_numpy("datetime64[us]") for times in (wanted, requests["end_at"].where(rode)))
    order = by_owner_and_time(person, at)
    person, at, ended = person[order], at[order], ended[order]
    begins = person < 0
    begins[:1] = True
    begins[1:] |= (person[1:] != person[:-1]) | (np.diff(at) > RETRY_WINDOW) | (ended[:-1] < at[1:])
    run = np.cumsum(begins) - 1
    unserved = np.empty(len(order), bool)
    unserved[order] = begins & (np.bincount(run, rode.to_numpy(bool)[order]) == 0)[run]
    if now is not None:
        unserved &= (requests["cancelled"] | (wanted < now)).to_numpy()
    return pd.Series(unserved, requests.index)


def unserved_rates(attempts: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Return how often attempts went unserved in each group, such as an area, with intervals clustered by passenger.

    The interval is Korn and Graubard's: Clopper and Pearson's, for the number of independent attempts that would be
    as precise as these. That number comes from leaving out each passenger in turn. It is never less than if each
    passenger's attempts all went the same way, which is assumed where none or all went unserved.

    Args:
        attempts: A row for each attempt, with a number for its `person` and whether it went `unserved`.
        groups: The group of each attempt.

    Returns:
        By group: the `people` who tried, their `attempts`, those that went `unserved`, `unserved_rate` with its 95%
        interval from `rate_low` to `rate_high`, and the `unserved_people`, who went unserved at least once.
        `rate_low_among_all` is the lower end of an interval so wide that those of all the groups hold together.
    """
    from scipy import stats  # it takes a second to import, and every load uses this module

    each = attempts.groupby([groups, "person"])["unserved"].agg(attempts="size", unserved="sum")
    whole = each.groupby(level=0).transform("sum")
    without = (whole["unserved"] - each["unserved"]) / (whole["attempts"] - each["attempts"])
    each = each.assign(
        people=1,
        unserved_people=each["unserved"] > 0,
        squares=each["attempts"] ** 2,
        swing=(without - whole["unserved"] / whole["attempts"]) ** 2,
    )
    table = each.groupby(level=0).sum()
    people, rate = table["people"], table["unserved"] / table["attempts"]
    variance, fewest = table["swing"] * (people - 1) / people, table["attempts"] ** 2 / table["squares"]

    def interval(tail: float) -> tuple[np.ndarray, np.ndarray]:
        for_few_people = (stats.norm.isf(tail) / stats.t.isf(tail, people - 1)) ** 2
        size = (rate * (1 - rate) / variance * for_few_people).fillna(fewest).clip(fewest, table["attempts"])
        lost, kept = size * rate, size * (1 - rate)
        low, high = stats.beta.ppf(tail, lost, kept + 1), stats.beta.isf(tail, lost + 1, kept)
        return np.where(rate > 0, low, 0.0), np.where(rate < 1, high, 1.0)

    low, high = interval(_TAIL)
    return table[["people", "attempts", "unserved"]].assign(
        unserved_rate=rate,
        rate_low=low,
        rate_high=high,
        unserved_people=table["unserved_people"],
        rate_low_among_all=interval(_TAIL / max(len(table), 1))[0],
    )
