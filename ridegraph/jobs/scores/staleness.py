"""Telling which stored scores are out of date.

A ride's score depends only on the run, the ride, and what was known when it began. So scores are stored with a digest
of what became known in each hour, and all that follow the first hour whose digest differs are stale. Less would not do:
a rating moves its rater's habit, and through that the mean of every driver whom they rate later.
"""

import hashlib
import json

import numpy as np
import pandas as pd

from ml.history.asof import Ints, as_datetime64, positions
from ml.history.data import RideData
from ml.history.events import rating_known_at
from ridegraph.workspace.manifest import Manifest

HOUR_DIGESTS = "hour-digests"  # the name of their table, which lies beside the scores
_INPUT_TABLES = ("rides", "stops", "drivers", "passengers")
_BEFORE_ALL = np.iinfo(np.int64).min  # also the hour of a missing time


def input_version(manifest: Manifest) -> str:
    """Return a name for the files and rules that scores come from. While it stays the same, none is stale."""
    files = [manifest.record.get(name) for name in (*_INPUT_TABLES, "suspect_ratings")]
    rules = [manifest.rules.columns(name).model_dump_json() for name in _INPUT_TABLES]
    return hashlib.sha256(json.dumps([files, rules, manifest.rules.timezone]).encode()).hexdigest()


def hour_digests(data: RideData) -> pd.DataFrame:
    """Return each `hour` since 1970 in which anything became known, with a `digest` of all that did.

    A rating counts when it was given, and a waypoint when its ride began. The names and types of the columns count
    before any hour, since they bear on every ride.
    """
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
    hours = np.concatenate([np.full(len(columns), _BEFORE_ALL), *(_hours(times) for _, times in events)])
    hashes = [pd.util.hash_pandas_object(rows, index=False) for rows in (columns, *(rows for rows, _ in events))]
    distinct, place = np.unique(hours, return_inverse=True)
    digests = np.zeros(len(distinct), np.int64)
    np.add.at(digests, place, np.concatenate(hashes).view(np.int64))  # wraps around, and ignores the rows' order
    return pd.DataFrame({"hour": distinct, "digest": digests})


def follows_a_change(rides: pd.DataFrame, before: pd.DataFrame, now: pd.DataFrame) -> np.ndarray:
    """Return whether each ride began in or after the first hour in which two results of `hour_digests` differ."""
    changed = pd.concat([before, now]).drop_duplicates(keep=False)["hour"]
    return _hours(rides["began"]) >= changed.min() if len(changed) else np.zeros(len(rides), bool)


def _hours(times: pd.Series) -> Ints:
    return as_datetime64(times).astype("datetime64[h]").astype(np.int64)
