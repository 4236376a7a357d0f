"""The inputs that are not a sequence, with a function for each source (F_non-sq in equation 14).

Each function returns named columns with a value for each moment, and sees only the events before that moment.
"""

import numpy as np

from ml.history.clock import DAY, HOUR, WEEK, second_of_week
from ml.history.distance import flat_km
from ml.intent.features.events import Array, Moments, Window
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary

Columns = dict[str, Array]

_NEVER = 100_000.0 * HOUR  # the age given to an event that has not happened
_MOST_EVENTS = 100  # of one source that are read for a moment


def habit(timeline: PassengerTimeline, moments: Moments) -> Columns:
    """Return the few inputs that are cheap enough for the coarse filter, each as log(1 + x). The first is recency."""
    last_request, last_query = (events.window(moments, 1) for events in (timeline.requests, timeline.queries))
    columns = {
        "hours_since_request": last_request.nth(last_request.age, missing=_NEVER) / HOUR,
        "hours_since_query": last_query.nth(last_query.age, missing=_NEVER) / HOUR,
        "requests": timeline.requests.count(moments),
        "requests_in_4_weeks": timeline.requests.count(moments, 4 * WEEK),
        "days_since_first_request": timeline.requests.age_of_first(moments) / DAY,
    }
    return {name: np.log1p(column) for name, column in columns.items()}


def requests(timeline: PassengerTimeline, moments: Moments, horizon: int) -> Columns:
    """Return how often, how lately and at what times of the week each passenger asks, and how their rides went.

    `horizon` is in seconds. The `same_days` and `same_hours` columns look at that span in earlier weeks and days.
    """
    events = timeline.requests
    past, tenure = events.window(moments, _MOST_EVENTS), events.age_of_first(moments)
    columns = {f"hours_since_{n + 1}": past.nth(past.age, n, _NEVER) / HOUR for n in (0, 1, 2, 4)}
    columns |= {f"in_{days}_days": events.count(moments, days * DAY) for days in (1, 3, 7, 14, 28, 90)}
    columns |= {"in_all": events.count(moments), "days_since_first": tenure / DAY}

    # Retries come in bursts, so days with a request say more than requests do.
    new_day = _is_newest_in(past, past.age // DAY)
    for days in (3, 10, 30, 90):
        active = past.total(new_day * np.exp(-past.age / (days * DAY)))
        columns[f"active_days_{days}"] = active
        columns[f"active_share_{days}"] = active / (2 + days * (1 - np.exp(-tenure / (days * DAY))))

    # The coming horizon, as it was in earlier weeks; and its first hours, as they were on earlier days.
    fading = np.exp(-past.age / (8 * WEEK))
    same_days = -past.age % WEEK < horizon
    columns["same_days_last_week"] = past.total(same_days & (past.age <= WEEK))
    once_a_week = same_days & _is_newest_in(past, (past.age - 1) // WEEK * 2 + same_days)
    columns["same_days_weeks"] = past.total(fading * once_a_week)
    columns["same_days_rate"] = columns["same_days_weeks"] / (1 + 8 * (1 - np.exp(-tenure / (8 * WEEK))))
    weight = past.total(fading) + 2
    columns["same_days_share"] = (past.total(fading * same_days) + 2 * horizon / WEEK) / weight
    columns["same_hours_share"] = (past.total(fading * (-past.age % DAY < horizon % DAY)) + 1) / weight
    clock = events.values["clock"][past.event]
    columns["weekend_share"] = (past.total(fading * (clock >= 5 * DAY)) + 0.5) / weight
    columns["last_hour"] = past.nth(clock % DAY / HOUR)

    done = timeline.outcomes.window(moments, 10)
    outcome = {name: column[done.event] for name, column in timeline.outcomes.values.items()}
    columns |= {f"mean_{name}": done.mean(outcome[name]) for name in ("cancelled", "fare", "discount", "minutes", "km")}
    columns |= {f"last_{name}": done.nth(outcome[name]) for name in ("cancelled", "km")}
    usual = (past.mean(events.values[axis][past.event]) for axis in ("lat", "lon"))
    columns["left_km_away"] = flat_km(done.nth(outcome["end_lat"]), done.nth(outcome["end_lon"]), *usual)
    return columns


def profile(timeline: PassengerTimeline, moments: Moments, vocabulary: IntentVocabulary) -> Columns:
    """Return each passenger's latest attributes: numbers as they are, and labels one-hot."""
    latest = timeline.profiles.window(moments, 1)
    stated = {name: latest.nth(column[latest.event]) for name, column in timeline.profiles.values.items()}
    return {name: stated[name] for name in vocabulary.numbers} | {
        f"{name}={value}": stated[name] == code
        for name, values in vocabulary.labels.items()
        for code, value in enumerate(values)
    }


def visits(timeline: PassengerTimeline, moments: Moments, vocabulary: IntentVocabulary) -> Columns:
    """Return the arrivals of the last 31 days, in all and by category. That always holds a row of a monthly export."""
    if "visits" not in vocabulary.sources:
        return {}
    month = timeline.visits.window(moments, 10 * _MOST_EVENTS, 31 * DAY)
    count, category = (timeline.visits.values[name][month.event] for name in ("count", "category"))
    totals = month.totals_by_code(category, len(vocabulary.visited), count)
    return {"all": month.total(count)} | {f"to {name}": totals[:, i] for i, name in enumerate(vocabulary.visited)}


def context(timeline: PassengerTimeline, moments: Moments, vocabulary: IntentVocabulary) -> Columns:
    """Return the time, and the last day's latest weather: in the passenger's area if it has any, else in the city."""
    clock = second_of_week(moments.now, vocabulary.zone)
    columns = {"hour": clock % DAY / HOUR, "day_of_week": clock / DAY}
    for wave in (np.sin, np.cos):
        columns[f"week_{wave.__name__}"] = wave(2 * np.pi * clock / WEEK)
    if "weather" not in vocabulary.sources:
        return columns
    stated = timeline.profiles.window(moments, 1)
    area = stated.nth(timeline.profiles.values["area"][stated.event], missing=0).astype(np.int64)
    area[timeline.weather.count(Moments(area, moments.now), DAY) == 0] = 0  # the whole city
    latest = timeline.weather.window(Moments(area, moments.now), 1, DAY)
    reading = {name: latest.nth(column[latest.event]) for name, column in timeline.weather.values.items()}
    conditions = {f"is {name}": reading["condition"] == code for code, name in enumerate(vocabulary.conditions)}
    return columns | conditions | {"temperature": reading["temperature"]}


def searching(timeline: PassengerTimeline, moments: Moments, vocabulary: IntentVocabulary) -> Columns:
    """Return how much and how lately each passenger searched, where they last did, and how far away they looked."""
    if not vocabulary.searches:
        return {}
    events = timeline.queries
    last = events.window(moments, 2)
    return (
        {f"hours_since_{n + 1}": last.nth(last.age, n, _NEVER) / HOUR for n in (0, 1)}
        | {f"in_{hours}_hours": events.count(moments, hours * HOUR) for hours in (2, 24, 168, 672)}
        | {f"last_{name}": last.nth(events.values[name][last.event]) for name in ("lat", "lon", "km")}
    )


def _is_newest_in(window: Window, period: Array) -> Array:
    """Return whether each event is its moment's newest in its period. `period` numbers the period of each."""
    return (window.back == 0) | (period != np.roll(period, 1))
