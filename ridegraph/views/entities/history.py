"""The requests of one driver, passenger, spot or ride, and what they add up to."""

import numpy as np
import pandas as pd

from ridegraph.views import network
from ridegraph.views.snapshot import Snapshot, cached_view

ENTITIES = ("passenger", "driver", "spot", "ride")
_SHOWN = ["start_at", "ride_id", "passenger_id", "driver_id", "rating", "predicted_rating", "unhappy_probability"]


def with_id(snapshot: Snapshot, identity: str) -> list[str]:
    """Return those of `ENTITIES` of which one has this id. An export may number drivers and passengers alike."""
    assert snapshot.record.grid
    ids = {entity: snapshot.requests.get(f"{entity}_id", snapshot.record.grid.spots["id"]) for entity in ENTITIES}
    return [entity for entity in ENTITIES if (ids[entity] == identity).any()]


@cached_view
def requests_of(snapshot: Snapshot, entity: str, identity: str) -> pd.DataFrame:
    """Return the requests of one of `ENTITIES`, latest first. Those of a spot begin or end there.

    Each has its ids, its scores, `from_spot`, `to_spot`, `fare`, `status`, and whether its passenger `rode`.
    """
    assert snapshot.record.grid
    rows, ids = snapshot.requests, snapshot.record.grid.spots["id"]
    if entity == "spot":
        rows = rows[np.isin(rows[["start_spot", "end_spot"]], ids.index[ids == identity]).any(axis=1)]
    else:
        rows = rows[rows[f"{entity}_id"] == identity]
    rows = rows.assign(from_spot=rows["start_spot"].map(ids), to_spot=rows["end_spot"].map(ids))
    return rows[[*_SHOWN, "from_spot", "to_spot", "fare", "status", "rode"]].iloc[::-1]


def totals(requests: pd.DataFrame, owner: str) -> pd.DataFrame:
    """Return `rides`, `ratings` and the plain `mean_rating`, by the ids in the column `owner` of some requests.

    A shared ride counts once. Those with no ride are left out.
    """
    rides = requests.loc[requests["rode"], [owner, "ride_id", "rating"]]
    rides["is_first"] = ~rides["ride_id"].duplicated() if owner == "driver_id" else True
    counts = {"rides": ("is_first", "sum"), "ratings": ("rating", "count"), "mean_rating": ("rating", "mean")}
    return rides.groupby(owner, sort=False).agg(**counts)


@cached_view
def everyone(snapshot: Snapshot, entity: str) -> pd.DataFrame:
    """Return the `totals` of every "driver" or "passenger", those with the most rides first."""
    return totals(snapshot.requests, f"{entity}_id").sort_values("rides", ascending=False, kind="stable")


def regulars(requests: pd.DataFrame, entity: str) -> pd.DataFrame:
    """Return the `totals` of each "driver" or "passenger" within some requests, those with the most rides first."""
    return totals(requests, f"{entity}_id").sort_values("rides", ascending=False, kind="stable").reset_index()


def places(snapshot: Snapshot, requests: pd.DataFrame) -> pd.DataFrame:
    """Return each `spot` of some requests with its `name`, `lat`, `lon`, and its counts of `starts` and `ends`."""
    counts = {"starts": requests["from_spot"].value_counts(), "ends": requests["to_spot"].value_counts()}
    table = pd.DataFrame(counts).fillna(0).astype("int64").rename_axis("spot")
    return table.join(network.spot_places(snapshot)[["name", "lat", "lon"]]).reset_index()
