"""Spots and unmet demand on the map."""

import pandas as pd

from ridegraph.ingest.fields.times.periods import parse_period
from ridegraph.jobs.insights.unserved import NOTHING_UNSERVED, attempts, unserved_in_words, unserved_table
from ridegraph.views.snapshot import Snapshot, cached_view
from ridegraph.workspace.record.areas import area_centres, area_names, placed_requests

__all__ = ["NOTHING_UNSERVED", "unserved_in_words"]
_SUGGESTED = 300


@cached_view
def spot_places(snapshot: Snapshot) -> pd.DataFrame:
    """Return each spot's `name`, `area`, `lat`, `lon` and `km2`, by id and in the grid's order.

    The name is the area of its centre and its hours, such as "Old Town, 07:00-09:30". Two spots may share one.
    """
    assert snapshot.record.grid
    places = snapshot.record.grid.spots
    centres = placed_requests(snapshot.record).iloc[:0].reindex(places.index)
    area = area_names(snapshot.record, centres.assign(start_lat=places["lat"], start_lon=places["lon"]))
    hours = (_clock(places["minute_from"]) + "-" + _clock(places["minute_to"])).replace("00:00-24:00", "all day")
    table = places.assign(name=area + ", " + hours, area=area).rename(columns={"id": "spot"})
    return table.set_index("spot")[["name", "area", "lat", "lon", "km2"]]


@cached_view
def spots(snapshot: Snapshot, from_hour: int, to_hour: int) -> pd.DataFrame:
    """Return the spots that rides used from `from_hour` until just before `to_hour` of the day, busiest first.

    Each has its `spot_name`, place and size (`km2`), its `pickups`, `drop_offs` and their sum (`visits`), and the
    `mean_rating` and mean `predicted_rating` of the rides that began there. Spots are drawn to have about equally many
    visits, so the busiest are those with the most `visits_per_km2_hour`.
    """
    assert snapshot.record.grid
    rows, rode = snapshot.requests, snapshot.requests["rode"]
    starts, ends = (rows[f"{end}_hour"].between(from_hour, to_hour, inclusive="left") for end in ("start", "end"))
    pickups = rows.loc[starts & rode, ["start_spot", "rating", "predicted_rating"]].groupby("start_spot")
    counts = {"pickups": pickups.size(), "drop_offs": rows.loc[ends & rode, "end_spot"].value_counts()}
    places = snapshot.record.grid.spots
    table = spot_places(snapshot).drop(columns="area").rename(columns={"name": "spot_name"}).reset_index()
    table = table.assign(**{name: count.reindex(table.index, fill_value=0) for name, count in counts.items()})
    hours = (places["minute_to"].clip(upper=60 * to_hour) - places["minute_from"].clip(lower=60 * from_hour)) / 60
    table["visits"] = table["pickups"] + table["drop_offs"]
    table["visits_per_km2_hour"] = table["visits"] / table["km2"] / hours
    table = table.join(pickups.mean().rename(columns={"rating": "mean_rating"}))
    return table[table["visits"] > 0].sort_values("visits_per_km2_hour", ascending=False)


@cached_view
def busiest_area(snapshot: Snapshot, from_hour: int, to_hour: int) -> tuple[str, int]:
    """Return the area with the most pickups in some hours of the day, and their number. There must be some."""
    in_hours = snapshot.requests["start_hour"].between(from_hour, to_hour, inclusive="left") & snapshot.requests["rode"]
    counts = attempts(snapshot.record)["area"].loc[in_hours.index[in_hours]].value_counts()
    return counts.index[0], counts.iloc[0]


@cached_view
def unserved(snapshot: Snapshot, by: str, period: str, from_hour: int, to_hour: int) -> pd.DataFrame:
    """Return the table of `Workspace.unserved` for some hours of the day. An empty `period` is all the data.

    Raises:
        InputError: The period cannot be read.
    """
    chosen = attempts(snapshot.record)
    chosen = chosen[chosen["hour"].between(from_hour, to_hour, inclusive="left")]
    return unserved_table(chosen[parse_period(period, "Period").includes(chosen["at"])] if period else chosen, by)


@cached_view
def area_places(snapshot: Snapshot) -> pd.DataFrame:
    """Return where to draw each area in which a ride was wanted, as `lat` and `lon` by name."""
    return area_centres(placed_requests(snapshot.record), attempts(snapshot.record)["area"])


@cached_view
def busiest(snapshot: Snapshot, entity: str) -> list[str]:
    """Return the ids of the busiest drivers, passengers or spots, to suggest in a search."""
    if entity == "spot":
        return spots(snapshot, 0, 24)["spot"].head(_SUGGESTED).tolist()
    return snapshot.record.columns("rides", [f"{entity}_id"]).iloc[:, 0].value_counts().index[:_SUGGESTED].tolist()


def _clock(minutes: pd.Series) -> pd.Series:
    return (minutes // 60).astype("str").str.zfill(2) + ":" + (minutes % 60).astype("str").str.zfill(2)
