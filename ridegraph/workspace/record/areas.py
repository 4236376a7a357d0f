"""Areas: places that a person can name, the same in every command and page.

A place's area is the first of these that it has:

1. The zone that its own row of the export gives, in a column such as `pickup_zone` or `destination_district`.
2. The zone of the nearest place for which any row gives one, within 2 km. Exports often name zones only for the
   requests that were served, and the others must be counted with them.
3. Its cell of a grid that is fixed on the globe, named after a place of interest in it, or else after its centre.
"""

import re
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ml.history.distance import great_circle_km, on_globe
from ridegraph.ingest.fields.numbers.spellings import numbers_as_text
from ridegraph.ingest.schema.rules import letters
from ridegraph.ingest.schema.tables import END, FACTOR, START, TABLES
from ridegraph.workspace.record.record import Record, once_per_record
from ridegraph.workspace.record.usable_columns import usable_columns

CELL_DEGREES = 0.02  # 2.2 km from south to north
_BLOCK_DEGREES = 0.001  # the zones' borders are learned to about 110 m
_ZONE_REACH_KM = 2.0
_ENDS = {"start": f"(?:{START})?", "end": f"(?:{END})"}  # a column called only `zone` is the pickup's
_PLACES = ["start_lat", "start_lon", "end_lat", "end_lon"]

# What a header may call a zone, the most wanted first. Addresses and postcodes can name one door, so are not here.
_ZONE_WORDS = (
    "zone|zona|区域",
    "(?:community)?area",
    "district|distrito|comuna|bezirk|城区|行政区",
    "neighbou?rhood|barrio|bairro|colonia|quartier|stadtteil|suburb|locality|ward",
    "borough",
    "location(?=id)",
)
_HOMES = r"home\b|house\b|residen|apartment|private"


def area_names(record: Record, rows: pd.DataFrame, end: Literal["start", "end"] = "start") -> pd.Series:
    """Return the area in which each of some rows of the rides table starts or ends, with the index of `rows`.

    The name is missing only where the row has neither a zone nor a position, as many have no drop-off.
    """
    columns = _zone_columns(record)
    names = _own_zones(_with_columns(record, rows, columns[end]), columns[end]).reset_index(drop=True)
    places = rows[[f"{end}_lat", f"{end}_lon"]].to_numpy(np.float64)
    is_placed = ~np.isnan(places).any(axis=1)
    if any(columns.values()) and (lacking := names.isna().to_numpy() & is_placed).any():
        names[lacking] = _nearest_zones(record, columns, places[lacking])
    if (lacking := names.isna().to_numpy() & is_placed).any():
        names[lacking] = _cell_names(record.table("pois"), places[lacking])
    return names.set_axis(rows.index).rename("area")


def placed_requests(record: Record, *more: str) -> pd.DataFrame:
    """Return every row of the rides table with the columns that `area_names` reads, and `more`."""
    zones = _zone_columns(record)
    return record.columns("rides", list(dict.fromkeys([*more, *_PLACES, *zones["start"], *zones["end"]])))


def area_centres(rows: pd.DataFrame, areas: pd.Series) -> pd.DataFrame:
    """Return `lat` and `lon` by area, for a map: the middle of its pickups in `rows`, too rounded to be a door."""
    middles = rows[["start_lat", "start_lon"]].groupby(areas).median()
    return middles.round(2).set_axis(["lat", "lon"], axis=1)


@once_per_record
def _zone_columns(record: Record) -> dict[str, list[str]]:
    """Return the columns that give the zone of the "start" and of the "end". Both are of one kind, so they agree."""
    names = record.column_names("rides")
    for suffix in ("(?:name|nombre|nome)?", "(?:id|code|no|number)"):
        for word in _ZONE_WORDS:
            found = {}
            for end, side in _ENDS.items():
                zone = f"(?:{word}){suffix}"
                header = re.compile(f"{side}{zone}|{zone}(?:de|of)?{side}")
                named = [name for name in names if header.fullmatch(letters(name.removeprefix(FACTOR)))]
                found[end] = sorted(usable_columns(record, "rides", record.columns("rides", named))) if named else []
            if any(found.values()):
                return found
    return {"start": [], "end": []}


def _with_columns(record: Record, rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return the rows, or just these columns of them from the record if the caller has dropped any."""
    if set(columns) <= set(rows):
        return rows
    key = list(TABLES["rides"].key)
    return rows[key].merge(record.columns("rides", key + columns).drop_duplicates(key), on=key, how="left")


def _own_zones(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Return the zone that each row gives, as the export spells it. A bare number becomes "zone 12"."""
    zones = pd.Series(index=rows.index, dtype="str")
    for column in columns:
        codes, values = rows[column].factorize()
        text = numbers_as_text(pd.Series(values)).astype("str").str.strip()
        text = text.mask(text.str.fullmatch(r"[0-9]+"), "zone " + text).mask(text == "")
        zones = zones.where(zones.notna(), text.array.take(codes, allow_fill=True))
    return zones


def _nearest_zones(record: Record, columns: dict[str, list[str]], places: NDArray) -> NDArray[np.object_]:
    """Return the usual zone of the nearest block that has one, or None where that is out of reach."""
    rides, seen = placed_requests(record), []
    for end, own in columns.items():
        blocks = (rides[[f"{end}_lat", f"{end}_lon"]] / _BLOCK_DEGREES).round().set_axis(["lat", "lon"], axis=1)
        seen.append(blocks.assign(zone=_own_zones(rides, own)).dropna())
    counts = pd.concat(seen).groupby(["lat", "lon", "zone"]).size().sort_values(ascending=False, kind="stable")
    known = counts.index.to_frame(index=False).drop_duplicates(["lat", "lon"])
    block, centres = _squares(places, _BLOCK_DEGREES)
    tree = KDTree(on_globe(known[["lat", "lon"]].to_numpy() * _BLOCK_DEGREES))
    _, nearest = tree.query(on_globe(centres), distance_upper_bound=_ZONE_REACH_KM)
    return np.append(known["zone"].to_numpy(object), [None])[nearest][block]  # out of reach is one past the end


def _cell_names(pois: pd.DataFrame, places: NDArray) -> NDArray[np.object_]:
    """Return the name of each place's cell. It depends on the places of interest, and on no ride."""
    cell, centres = _squares(places, CELL_DEGREES)
    positions = _positions(centres)
    return positions.map(_landmarks(pois)).astype("str").fillna(positions).to_numpy(object)[cell]


def _landmarks(pois: pd.DataFrame) -> pd.Series:
    """Return names for cells, by position, from the public place of interest that is nearest the middle of each."""
    pois = pois.dropna(subset=["name", "lat", "lon"])
    pois = pois[~pois["category"].str.contains(_HOMES, case=False)]
    cell, centres = _squares(pois[["lat", "lon"]].to_numpy(np.float64), CELL_DEGREES)
    km = great_circle_km(pois["lat"], pois["lon"], *centres[cell].T)
    pois = pois.assign(km=km, position=_positions(centres).array.take(cell))
    chosen = pois.sort_values(["km", "name"]).drop_duplicates("position").set_index("position", drop=False)
    names = chosen["name"] + " area"
    return names.mask(names.duplicated(keep=False), names + " (" + chosen["position"] + ")")


def _squares(places: NDArray, degrees: float) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return which square of a fixed grid each place is in, and the latitude and longitude of those squares."""
    steps = np.rint(places / degrees).astype(np.int64)
    square, keys = pd.factorize((steps[:, 0] << 32) + steps[:, 1])
    centres = np.empty((len(keys), 2))
    centres[square] = steps * degrees
    return square, centres


def _positions(centres: NDArray) -> pd.Series:
    """Write positions as a map's search box reads them: "12.10S 77.04W"."""
    written = [f"{abs(lat):.2f}{'NS'[lat < 0]} {abs(lon):.2f}{'EW'[lon < 0]}" for lat, lon in centres.tolist()]
    return pd.Series(written, dtype="str")
