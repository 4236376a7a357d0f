"""Telling which stored scores are out of date.

A ride's score depends only on the run, the ride, and what was known when it began. So scores are stored with a digest
of what became known in each hour, and any that follows the first hour whose digest differs may be stale. Where it is
known which rows changed, `reach` narrows that down.
"""

import hashlib
import json

import numpy as np
import pandas as pd

from ml.history.asof import Ints, Times, as_datetime64, positions
from ml.history.data import RideData
from ml.history.events import rating_known_at
from ridegraph.workspace.manifest import Manifest

HOUR_DIGESTS = "hour-digests"  # the name of their table, which lies beside the scores
INPUT_TABLES = ("rides", "stops", "drivers", "passengers")


def input_version(manifest: Manifest) -> str:
    """Return a name for the files and rules that scores come from. While it stays the same, none is stale."""
    files = [manifest.version(name) for name in (*INPUT_TABLES, "suspect_ratings")]
    return hashlib.sha256(json.dumps([files, *input_rules(manifest)]).encode()).hexdigest()


def input_rules(manifest: Manifest) -> list[object]:
    """Return the reading rules that bear on scores."""
    return [[manifest.rules.columns(name).model_dump_json() for name in INPUT_TABLES], manifest.rules.timezone]


def hour_digests(data: RideData) -> pd.DataFrame:
    """Return each `hour` since 1970 in which anything became known, with a `digest` of all that did.

    A rating counts when it was given, and a waypoint when its ride began. The names and types of the columns count
    before any hour, since they bear on every ride.
    """
    times, hashes = _events(data)
    return _summed(_hours(times), hashes)


def changed_digests(digests: pd.DataFrame, was: RideData, now: RideData) -> pd.DataFrame | None:
    """Return all rides' `hour_digests` after some rows have changed, or None if the columns have changed too."""
    old, new = hour_digests(was), hour_digests(now)
    if not digests.iloc[0].tolist() == old.iloc[0].tolist() == new.iloc[0].tolist():
        return None
    terms = pd.concat([digests, old.assign(digest=-old["digest"]), new])
    return _summed(terms["hour"].to_numpy(), terms["digest"].to_numpy())


def first_change(was: RideData, now: RideData) -> pd.Timestamp | None:
    """Return the first moment at which two sets of rows with the same columns say different things, if there is one."""
    (old_times, old), (new_times, new) = _events(was), _events(now)
    moments = _summed(np.append(old_times, new_times).view(np.int64), np.append(-old, new))["hour"]
    return pd.Timestamp(moments.iloc[0], unit="us", tz="UTC") if len(moments) else None


def follows_a_change(rides: pd.DataFrame, before: pd.DataFrame, now: pd.DataFrame) -> np.ndarray:
    """Return whether each ride began in or after the first hour in which two results of `hour_digests` differ."""
    changed = pd.concat([before, now]).drop_duplicates(keep=False)["hour"]
    return _hours(as_datetime64(rides["began"])) >= changed.min() if len(changed) else np.zeros(len(rides), bool)


def _events(data: RideData) -> tuple[Times, Ints]:
    """Return when each thing became known, and a hash of it."""
    rides, waypoints = data.rides, data.waypoints
    rated = rides.loc[rides["rating"].notna(), ["ride_id", "passenger_id", "rating", "rated_at", "start_at", "end_at"]]
    ride_began = rides["began"].iloc[positions(waypoints["ride_id"], rides["ride_id"])]
    events = [
        (rides.drop(columns=["rating", "rated_at"]), rides["began"]),
        (rated, rating_known_at(rated)),
        (data.cancellations, data.cancellations["start_at"]),
        (waypoints.assign(step=waypoints.groupby("ride_id", sort=False).cumcount()), ride_began),
        *((profile, profile["as_of"]) for profile in data.profiles.values()),
    ]
    columns = pd.Series([str(rows.dtypes.to_dict()) for rows in (rides, *data.profiles.values())])
    times = [np.full(len(columns), "NaT", "datetime64[us]"), *(as_datetime64(times) for _, times in events)]
    hashes = [pd.util.hash_pandas_object(rows, index=False) for rows in (columns, *(rows for rows, _ in events))]
    return np.concatenate(times), np.concatenate(hashes).view(np.int64)


def _summed(hours: Ints, hashes: Ints) -> pd.DataFrame:
    """Return the sum of each hour's hashes, in order, unless they cancel. It wraps around, so it can be undone."""
    distinct, place = np.unique(hours, return_inverse=True)
    digests = np.zeros(len(distinct), np.int64)
    np.add.at(digests, place, hashes)
    return pd.DataFrame({"hour": distinct[digests != 0], "digest": digests[digests != 0]})


def _hours(times: Times) -> Ints:
    return times.astype("datetime64[h]").astype(np.int64)
