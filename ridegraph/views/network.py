"""Spots and unmet demand on the map, and the rides and neighbourhood of one driver, passenger or spot."""

import pandas as pd

from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.jobs.insights.unserved import NOTHING_UNSERVED, attempts, unserved_in_words, unserved_table
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.areas import area_centres
from ridegraph.workspace.record.rides import became_ride

__all__ = ["NOTHING_UNSERVED", "unserved_in_words"]
_SUGGESTED = 300
_NEAREST = 7  # of each type, in a neighbourhood


@cached_view
def spots(snapshot: Snapshot, from_hour: int, to_hour: int) -> pd.DataFrame:
    """Return the spots that rides used from `from_hour` until just before `to_hour` of the day, busiest first.

    Each has its place, `hours` and size (`km2`), its `pickups`, `drop_offs` and their sum (`visits`), and the
    `mean_rating` and mean `predicted_rating` of the rides that began there. Spots are drawn to have about equally many
    visits, so the busiest are those with the most `visits_per_km2_hour`.
    """
    assert snapshot.record.grid
    rows, rode = snapshot.requests, _rode(snapshot)
    starts, ends = (rows[f"{end}_hour"].between(from_hour, to_hour, inclusive="left") for end in ("start", "end"))
    pickups = rows.loc[starts & rode, ["start_spot", "rating", "predicted_rating"]].groupby("start_spot")
    counts = {"pickups": pickups.size(), "drop_offs": rows.loc[ends & rode, "end_spot"].value_counts()}
    places = snapshot.record.grid.spots
    table = places[["id", "lat", "lon", "km2"]].rename(columns={"id": "spot"})
    table.insert(3, "hours", _clock(places["minute_from"]) + " to " + _clock(places["minute_to"]))
    table = table.assign(**{name: count.reindex(table.index, fill_value=0) for name, count in counts.items()})
    hours = (places["minute_to"].clip(upper=60 * to_hour) - places["minute_from"].clip(lower=60 * from_hour)) / 60
    table["visits"] = table["pickups"] + table["drop_offs"]
    table["visits_per_km2_hour"] = table["visits"] / table["km2"] / hours
    table = table.join(pickups.mean().rename(columns={"rating": "mean_rating"}))
    return table[table["visits"] > 0].sort_values("visits_per_km2_hour", ascending=False)


@cached_view
def busiest_area(snapshot: Snapshot, from_hour: int, to_hour: int) -> tuple[str, int]:
    """Return the area with the most pickups in some hours of the day, and their number. There must be some."""
    in_hours = snapshot.requests["start_hour"].between(from_hour, to_hour, inclusive="left") & _rode(snapshot)
    counts = _attempts(snapshot)["area"].loc[in_hours.index[in_hours]].value_counts()
    return counts.index[0], counts.iloc[0]


@cached_view
def unserved(snapshot: Snapshot, by: str, period: str, from_hour: int, to_hour: int) -> pd.DataFrame:
    """Return the table of `Workspace.unserved` for some hours of the day. An empty `period` is all the data.

    Raises:
        InputError: The period cannot be read.
    """
    chosen = _attempts(snapshot)
    chosen = chosen[chosen["hour"].between(from_hour, to_hour, inclusive="left")]
    return unserved_table(chosen[parse_period(period, "Period").includes(chosen["at"])] if period else chosen, by)


@cached_view
def area_places(snapshot: Snapshot) -> pd.DataFrame:
    """Return where to draw each area in which a ride was wanted, as `lat` and `lon` by name."""
    return area_centres(snapshot.record.table("rides"), _attempts(snapshot)["area"])


@cached_view
def _attempts(snapshot: Snapshot) -> pd.DataFrame:
    return attempts(snapshot.record)


@cached_view
def _rode(snapshot: Snapshot) -> pd.Series:
    return became_ride(snapshot.requests)


@cached_view
def busiest(snapshot: Snapshot, entity: str) -> list[str]:
    """Return the ids of the busiest drivers, passengers or spots, to suggest in a search."""
    if entity == "spot":
        return spots(snapshot, 0, 24)["spot"].head(_SUGGESTED).tolist()
    return snapshot.requests[f"{entity}_id"].value_counts().index[:_SUGGESTED].tolist()


@cached_view
def history(snapshot: Snapshot, entity: str, identity: str) -> pd.DataFrame:
    """Return the requests of one driver, passenger or spot with their scores, latest first."""
    assert snapshot.record.grid
    rows, ids = snapshot.requests.assign(is_ride=_rode(snapshot)), snapshot.record.grid.spots["id"]
    if entity == "spot":
        rows = rows[rows[["start_spot", "end_spot"]].isin(ids.index[ids == identity]).any(axis=1)]
    else:
        rows = rows[rows[f"{entity}_id"] == identity]
    rows = rows.assign(from_spot=rows["start_spot"].map(ids), to_spot=rows["end_spot"].map(ids))
    shown = ["start_at", "ride_id", "passenger_id", "driver_id", "from_spot", "to_spot", "status", "fare", "rating"]
    return rows[[*shown, "predicted_rating", "unhappy_probability", "is_ride"]].iloc[::-1]


def neighbourhood(requests: pd.DataFrame, entity: str, identity: str) -> pd.DataFrame:
    """Return the graph of one driver, passenger or spot and those whom it meets most often.

    Args:
        requests: Its `history`.
        entity: "driver", "passenger" or "spot".
        identity: Its id.

    Returns:
        Edges with `source_type`, `source`, `target_type`, `target` and `weight`, which counts the requests that hold
            both ends. Only nodes of different types are linked.
    """
    kinds = {"passenger_id": "passenger", "driver_id": "driver", "from_spot": "spot", "to_spot": "spot"}
    met = requests[list(kinds)].melt(var_name="type", value_name="id", ignore_index=False).dropna()
    met = met.assign(type=met["type"].map(kinds)).reset_index(names="row").drop_duplicates()
    met = met[(met["type"] != entity) | (met["id"] == identity)]
    often = met[["type", "id"]].value_counts().groupby("type").head(_NEAREST).reset_index()
    met = met.merge(often[["type", "id"]])
    source, target = (met.rename(columns={"type": f"{end}_type", "id": end}) for end in ("source", "target"))
    pairs = source.merge(target, on="row").drop(columns="row").query("source_type < target_type")
    return pairs.value_counts().reset_index(name="weight")


def _clock(minutes: pd.Series) -> pd.Series:
    return (minutes // 60).astype("str").str.zfill(2) + ":" + (minutes % 60).astype("str").str.zfill(2)
