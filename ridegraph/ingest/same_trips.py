"""Recognising a trip that comes again without a ride id, or with one that it did not have before.

A row with no ride id is given a made-up one (see `schema/keys.py`), so one trip can arrive under several ids. Two rows
are one trip if they start at the same time, share a person, and disagree about no person, place, time or cancellation
that both state. Rows of one file are never joined in this way, and nor are two of the export's own ids.
"""

from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from ridegraph.ingest.fields.statuses import is_cancelled
from ridegraph.ingest.schema.keys import PEOPLE, PLACES, TRIP, is_made_up, other_ids, renamed
from ridegraph.ingest.schema.sheet import among

_TIMES = ("requested_at", "end_at")
_SAME_PLACE = """
abs(a.{0} - b.{0}) < 1.1e-5
OR (round(a.{0}, 4) = a.{0} OR round(b.{0}, 4) = b.{0}) AND abs(a.{0} - b.{0}) < 5.1e-5
OR (round(a.{0}, 3) = a.{0} OR round(b.{0}, 3) = b.{0}) AND abs(a.{0} - b.{0}) < 5.1e-4
"""  # one export may have fewer decimals than another
_AGREE = " AND ".join(
    [f"coalesce(a.{name} = b.{name}, true)" for name in (*PEOPLE, *_TIMES, "cancelled")]
    + [f"coalesce({_SAME_PLACE.format(name)}, true)" for name in PLACES]
)
_LIKENESS = " + ".join(
    [f"2 * coalesce(a.{name} = b.{name}, false)::INT" for name in (*PEOPLE, *PLACES, *_TIMES, "fare")]
    + [f"40 * coalesce(a.{name} = b.{name}, true)::INT" for name in (*_TIMES, "fare")]
    + ["(a.ride_id = b.ride_id)::INT * CASE WHEN a.made_up THEN 1 ELSE 1000 END"]
)
_PAIRS = " UNION ".join(
    f"""
    SELECT a.row_position AS earlier, b.row_position AS later, {_LIKENESS} AS likeness
    FROM earlier_trips a JOIN later_trips b USING (start_at, {person})
    WHERE CASE WHEN a.ride_id = b.ride_id THEN coalesce(a.passenger_id = b.passenger_id, true)
        ELSE (a.made_up OR b.made_up) AND {_AGREE} END AND ({{condition}})
    """
    for person in PEOPLE
)
_QUARTER, _HOUR, _DAY = pd.Timedelta(minutes=15), pd.Timedelta(hours=1), pd.Timedelta(days=1)
_BEYOND_CHANCE = 3  # this many trips that all moved alike are no coincidence


@dataclass(frozen=True)
class SameTrips:
    """The ride ids that make the rows of each trip agree.

    Attributes:
        ride_ids: For each new row, its own id or that of the trip that it repeats.
        new_ids: The export's own id for each stored ride that had only a made-up one, indexed by the made-up id.
    """

    ride_ids: pd.Series
    new_ids: pd.Series


def match_trips(stored: pd.DataFrame, rows: pd.DataFrame, files: pd.Series | None = None) -> SameTrips:
    """Give all the rows of each trip, stored and new, the same ride id.

    Args:
        stored: The rides before the load.
        rows: The new rows, in the order of their files.
        files: A label of the file that each new row came from. Without it they all count as one file.
    """
    unchanged = SameTrips(rows["ride_id"], no_new_ids())
    file = np.zeros(len(rows), int) if files is None else files.factorize(use_na_sentinel=False)[0]
    if (stored.empty and not file.any()) or not any(is_made_up(each["ride_id"]).any() for each in (rows, stored)):
        return unchanged
    near = stored.loc[stored["start_at"].isin(rows["start_at"]), [*TRIP]]
    trips = pd.concat([near.assign(file=-1), rows[[*TRIP]].assign(file=file)], ignore_index=True)
    doubtful = _candidate_pairs(trips, trips, "a.file < b.file AND a.ride_id <> b.ride_id")
    if doubtful.empty:
        return unchanged
    ids = trips["ride_id"].copy()
    trips = trips[trips["start_at"].isin(trips["start_at"].iloc[doubtful["later"]])]
    for number in np.unique(trips.loc[trips["file"] >= 0, "file"]):
        is_earlier, is_own = trips["file"] < number, trips["file"] == number
        for_earlier, for_own = _shared_ids(_latest_rows(trips[is_earlier]), _latest_rows(trips[is_own]))
        trips.loc[is_earlier, "ride_id"] = renamed(trips.loc[is_earlier, "ride_id"], for_earlier)
        trips.loc[is_own, "ride_id"] = renamed(trips.loc[is_own, "ride_id"], for_own)
    ids.loc[trips.index] = trips["ride_id"]
    return SameTrips(ids.iloc[len(near) :].set_axis(rows.index), changed_ids(near["ride_id"], ids.iloc[: len(near)]))


def no_new_ids() -> pd.Series:
    """Return an empty mapping from old ride ids to new ones."""
    return pd.Series(index=pd.Index([], dtype="str"), dtype="str")


def changed_ids(old: pd.Series, new: pd.Series) -> pd.Series:
    """Return the new id by the old one, from two columns of the same rides. An id that was split is left out."""
    pairs = pd.DataFrame({"old": old.array, "new": new.array}).dropna().drop_duplicates()
    pairs = pairs[~pairs["old"].duplicated(keep=False) & (pairs["old"] != pairs["new"])]
    return pairs.set_index("old")["new"]


def stored_twice(stored: pd.DataFrame) -> pd.Series:
    """Return, by the made-up id of each ride that repeats another stored ride, the id of that other.

    The one to stay has the export's own id, or else more of the people and places. Two that differ only in their fare
    are two trips, as they are within one file.
    """
    made_up = is_made_up(stored["ride_id"])
    if not made_up.any():
        return no_new_ids()
    fullness = stored[[*PEOPLE, *PLACES]].count(axis=1).where(made_up, 100)
    trips = stored[[*TRIP]].assign(fullness=fullness)[stored["start_at"].duplicated(keep=False)]
    pairs = _candidate_pairs(trips, trips, "a.fullness < b.fullness AND coalesce(a.fare = b.fare, true)")
    pairs = pairs.assign(fullness=trips["fullness"].to_numpy()[pairs["later"]])
    best = pairs.sort_values(["fullness", "likeness"], ascending=False, kind="stable").drop_duplicates("earlier")
    # Two equally bare requests in one minute cannot both be the same fuller trip.
    best = best.assign(own=trips["fullness"].to_numpy()[best["earlier"]]).drop_duplicates(["later", "own"])
    return changed_ids(trips["ride_id"].iloc[best["earlier"]], trips["ride_id"].iloc[best["later"]])


def shifted_trips(stored: pd.DataFrame, rows: pd.DataFrame, *, states_offsets: bool = False) -> pd.DataFrame:
    """Return the rows that repeat stored trips at another time, if the whole of their overlap has moved alike.

    That is what another time zone or date order does. Each has the `stored_at` and `stored_id` of its twin. A single
    twin is enough where the times state their offset from UTC.
    """
    none = rows.iloc[:0].assign(stored_at=None, stored_id=None)
    if stored.empty or rows.empty or not any(is_made_up(each["ride_id"]).any() for each in (rows, stored)):
        return none
    alike = [name for name in (*PEOPLE, *PLACES) if stored[name].count() and rows[name].count()]
    if not set(alike) & set(PEOPLE) or "start_lat" not in alike:
        return none
    # A journey that someone makes again and again proves nothing.
    old, new = (
        each.loc[each["start_at"].notna(), ["ride_id", "start_at", *alike]]
        .round(dict.fromkeys(PLACES, 5))
        .drop_duplicates(alike, keep=False)
        for each in (stored[stored["start_lat"].round(5).isin(rows["start_lat"].round(5))], rows)
    )
    old = old.rename(columns={"ride_id": "stored_id", "start_at": "stored_at"})
    twins = new.reset_index(names="row").merge(old, on=alike).set_index("row")
    twins = twins[is_made_up(twins["ride_id"]) | is_made_up(twins["stored_id"])]
    now, then = twins["start_at"].dt, twins["stored_at"].dt
    shift = twins["start_at"] - twins["stored_at"]
    is_offset = (shift % _QUARTER == pd.Timedelta(0)) & shift.abs().between(_QUARTER, 14 * _HOUR)  # as time zones are
    is_swapped = (now.day == then.month) & (now.month == then.day) & (shift % _DAY == pd.Timedelta(0))
    swapped = twins[is_swapped & (now.day != now.month)]
    if swapped["start_at"].nunique() >= _BEYOND_CHANCE:
        return swapped
    if not is_offset.any():
        return none
    usual = shift[is_offset].mode().iloc[0]
    twins = twins[is_offset & ((shift - usual).abs() <= _HOUR)]  # an hour more or less, for daylight saving
    if (shift == usual).sum() >= _BEYOND_CHANCE:
        overlap = new["start_at"].between(twins["start_at"].min(), twins["start_at"].max())
        return twins if 2 * len(twins) > overlap.sum() else none
    overlap = (new["start_at"] - usual).between(stored["start_at"].min(), stored["start_at"].max())
    return twins if states_offsets and len(twins) >= overlap.sum() else none


def _latest_rows(trips: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each ride and passenger, with the latest value of every column."""
    key = ["ride_id", "passenger_id"]
    if not trips.duplicated(key).any():
        return trips
    return trips.groupby(key, dropna=False, sort=False, as_index=False).last()


def _shared_ids(earlier: pd.DataFrame, later: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the id changes, old to new, that join the same trips: those of `earlier`, then those of `later`.

    A made-up id gives way to the export's own, or else to an earlier made-up one. A later trip whose made-up id belongs
    to a different earlier trip gets another.
    """
    pairs = _one_to_one(_candidate_pairs(earlier, later, "true"))
    old, new = (rows["ride_id"].iloc[pairs[side]] for side, rows in (("earlier", earlier), ("later", later)))
    adopts = is_made_up(new).to_numpy()
    gives_way = is_made_up(old).to_numpy() & ~adopts
    taken = later[is_made_up(later["ride_id"]) & ~among(later["ride_id"], new) & among(later["ride_id"], old)]
    for_later = pd.concat([changed_ids(new[adopts], old[adopts]), changed_ids(taken["ride_id"], other_ids(taken))])
    return changed_ids(old[gives_way], new[gives_way]), for_later


def _one_to_one(pairs: pd.DataFrame) -> pd.DataFrame:
    """Choose pairs greedily, the most alike first, so that no row is used twice."""
    left, chosen = pairs.sort_values("likeness", ascending=False, kind="stable"), [pairs.iloc[:0]]
    while len(left):
        best = left[~left["earlier"].duplicated() & ~left["later"].duplicated()]
        chosen.append(best)
        left = left[~left["earlier"].isin(best["earlier"]) & ~left["later"].isin(best["later"])]
    return pd.concat(chosen)


def _candidate_pairs(earlier: pd.DataFrame, later: pd.DataFrame, condition: str) -> pd.DataFrame:
    """Return the positions (`earlier`, `later`) of the rows that could be one trip, with their `likeness`.

    `condition` is SQL that a pair must also meet, in which `a` is the earlier row and `b` the later.
    """
    with duckdb.connect() as sql:
        first = _for_sql(earlier)
        sql.register("earlier_trips", first)
        sql.register("later_trips", first if later is earlier else _for_sql(later))
        return sql.sql(_PAIRS.format(condition=condition) + " ORDER BY earlier, later").df()


def _for_sql(trips: pd.DataFrame) -> pa.Table:
    """Return the trips with times in UTC, and with the added columns that `_PAIRS` compares."""
    rows = trips.assign(
        **{name: trips[name].dt.tz_convert(None) for name in ("start_at", *_TIMES)},
        row_position=np.arange(len(trips)),
        made_up=is_made_up(trips["ride_id"]),
        cancelled=is_cancelled(trips).astype("boolean").where(trips["status"].notna()),
    )
    return pa.Table.from_pandas(rows, preserve_index=False)
