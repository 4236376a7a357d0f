"""Reading the places of a sheet, and checking them against the workspace's city.

A place at 0, 0 is unknown, swapped coordinates are swapped back, and a stray is a place far from the city.
"""

import re

import numpy as np
import pandas as pd

from ml.history.distance import great_circle_km
from ridegraph.errors import InputError
from ridegraph.ingest.fields.places.paths import NO_FIX, parse_paths, path_points, swap_axes
from ridegraph.ingest.fields.places.points import parse_degrees, parse_points
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import PointOrder, letters
from ridegraph.ingest.schema.tables import Table

Point = tuple[float, float]  # latitude and longitude
_NEAR_KM, _FAR_KM = 150, 500
_SAMPLE = 20_000
_SOME = 0.05  # of a file's places must be near the city
_SWAPPED = "had latitude and longitude the wrong way round, so they were swapped back in {place}"


def centre_of(lat: pd.Series, lon: pd.Series, *, trusted: bool) -> Point | None:
    """Return the mean of the places in the busiest square degree, or None if there is no usable place.

    Neither strays nor a share of swapped points can move it. Unless the order of the coordinates is `trusted`, a point
    in polar ice is taken to be swapped.
    """
    points = np.column_stack([lat, lon])
    points = points[(np.abs(points) <= 180).all(axis=1) & points.any(axis=1)]
    points = points[:: len(points) // _SAMPLE + 1]
    polar = ~_is_inhabited(points[:, :1]) & _is_inhabited(points[:, 1:]) & (not trusted)
    points = np.where((np.abs(points[:, :1]) > 90) | polar, points[:, ::-1], points)
    points = points[np.abs(points[:, 0]) <= 90]
    if not len(points):
        return None
    _, first, square, counts = np.unique_all(np.round(points) @ [1000, 1])  # one number for each square degree
    north, east = points[square == np.lexsort((first, -counts))[0]].mean(axis=0)
    return north, east


def read_places(typed: TypedSheet, table: Table, city: Point | None) -> Point | None:
    """Store the sheet's coordinates and paths. A path supplies the start and end of a row that lacks them.

    Args:
        typed: The sheet.
        table: The table that it fills.
        city: The centre of the workspace's city, if that is known yet.

    Returns:
        The centre that the places were checked against: the city's, or else the file's own. None if there was none.

    Raises:
        InputError: The file is about another city, or either number of its points may be the latitude.
    """
    centre = None
    for lat, lon in table.places:
        if lat in typed.layout.fields or lon in typed.layout.fields:
            _read_pair(typed, lat, lon, centre or city)
            if (lat, lon) != table.places[0]:  # destinations alone do not say which city a file is about
                centre = centre or city
            centre = centre or _centre(typed, typed.rows[lat], typed.rows[lon], city)
            _check_pair(typed, lat, lon, centre)
    if "path" in typed.layout.fields:
        centre = _read_path(typed, centre, city)
    return centre


def check_strays(typed: TypedSheet, table: Table, centre: Point) -> None:
    """Warn of first places far from `centre`, and leave out destinations far from both it and their row's start.

    A far destination is a geocoder's guess. A row needs its first place, so that stays.
    """
    rows, (here, *others) = typed.rows, table.places
    start = rows[here[0]], rows[here[1]]
    far = great_circle_km(*start, *centre) > _FAR_KM
    typed.remark(here[0], far, f"kept {{place}} over {_FAR_KM} km from the others")
    for lat, lon in others:
        end = rows[lat], rows[lon]
        far = (great_circle_km(*end, *centre) > _FAR_KM) & ~(great_circle_km(*end, *start) <= _FAR_KM)
        typed.drop(lat, far, f"puts the place over {_FAR_KM} km from both the city and the row's own start")
        rows[lon] = rows[lon].mask(far)


def _centre(typed: TypedSheet, lat: pd.Series, lon: pd.Series, city: Point | None) -> Point | None:
    """Return the city's centre, or else the file's own. Raise for a file that has hardly a place in the city."""
    own = centre_of(lat, lon, trusted=bool(typed.rules.point_order))
    if own is None or city is None:
        return own
    north, east = own
    km = great_circle_km(north, east, *city)
    is_in_city = km <= _FAR_KM or great_circle_km(east, north, *city) <= _FAR_KM
    if is_in_city or (great_circle_km(lat, lon, *city) <= _FAR_KM).sum() > _SOME * lat.count():
        return city
    mirrored = {"latitudes": (-north, east), "longitudes": (north, -east), "latitudes and longitudes": (-north, -east)}
    wrong = [axes for axes, point in mirrored.items() if great_circle_km(*point, *city) < _NEAR_KM]
    remedy = f"Its {wrong[0]} seem to have the wrong sign: correct them, or load" if wrong else "Load"
    raise InputError(
        f"{typed.sheet.path}: its places lie around {north:.2f}, {east:.2f}, which is {km:,.0f} km "
        f"from the others, at {city[0]:.2f}, {city[1]:.2f}. A workspace is for one city. {remedy} the file into "
        "another --workspace."
    )


def _read_pair(typed: TypedSheet, lat: str, lon: str, centre: Point | None) -> None:
    """Store a latitude field and its longitude, from a column each or from one column of points."""
    fields = typed.layout.fields
    if fields.get(lat) != fields.get(lon):
        for name, axis, word in ((lat, "lat", "latitude"), (lon, "lon", "longitude")):
            if name in fields:
                typed.put(name, parse_degrees(typed.cells(name), axis), f"is not a {word} in degrees")
        return
    points = parse_points(typed.text(lat))
    lon_first = points["lon_first"]
    if (bare := points["first"].notna() & ~lon_first).any():
        order = typed.rules.point_order or _pair_order(typed, lat, points[bare], centre)
        lon_first = lon_first | (order == "lon-lat")
    typed.put(lat, points["first"].mask(lon_first, points["second"]), "is not a point, such as POINT (-77.03 -12.05)")
    typed.rows[lon] = points["second"].mask(lon_first, points["first"])


def _pair_order(typed: TypedSheet, name: str, points: pd.DataFrame, centre: Point | None) -> PointOrder:
    """Return the order of two bare numbers: as the header says, or as puts them in the city, or outside polar ice."""
    if said := re.search("(lat)(itude)?(lon|lng)|(lon|lng)[a-z]*lat", letters(typed.header(name))):
        return "lat-lon" if said[1] else "lon-lat"
    first, second = points[["first", "second"]].quantile(0.5, interpolation="lower")
    if centre:
        as_written, swapped = great_circle_km([first, second], [second, first], *centre)
        if min(as_written, swapped) < _NEAR_KM:
            return "lat-lon" if as_written < swapped else "lon-lat"
    if _is_inhabited(first) != _is_inhabited(second):
        return "lat-lon" if _is_inhabited(first) else "lon-lat"
    row = points.index[0]
    raise InputError(
        f"{typed.sheet.where(row, typed.column(name))}: either number of {typed.text(name)[row]!r} may be the "
        "latitude. Add --point-order lat-lon or lon-lat."
    )


def _check_pair(typed: TypedSheet, lat: str, lon: str, centre: Point | None) -> None:
    """Swap coordinates back where needed, and leave out places at 0, 0, off the globe or with one coordinate."""
    rows = typed.rows
    typed.drop(lat, (rows[lat] == 0) & (rows[lon] == 0), "puts the place at 0, 0, which stands for unknown")
    if (swapped := _is_swapped(rows[lat], rows[lon], centre)).any():
        rows[lat], rows[lon] = rows[lat].mask(swapped, rows[lon]), rows[lon].mask(swapped, rows[lat])
        typed.remark(lat, swapped, _SWAPPED)
    typed.drop(lat, rows[lat].abs() > 90, "is not a latitude from -90 to 90")
    typed.drop(lon, rows[lon].abs() > 180, "is not a longitude from -180 to 180")
    if (half := rows[lat].isna() != rows[lon].isna()).any():
        explained = rows.index.isin(rows.index[:0].append([f.rows for f in typed.faults if f.name in (lat, lon)]))
        typed.drop(lat, half & rows[lat].notna() & ~explained, "has no longitude to go with it")
        typed.drop(lon, half & rows[lon].notna() & ~explained, "has no latitude to go with it")
        rows[lat], rows[lon] = rows[lat].mask(half), rows[lon].mask(half)


def _read_path(typed: TypedSheet, centre: Point | None, city: Point | None) -> Point | None:
    """Store the paths, fill missing starts and ends from them, and return the centre as `read_places` does."""
    text = typed.text("path")
    text = text.mask(text.str.fullmatch(r"\[\s*\]|(?i:LINESTRING EMPTY)"))
    paths = parse_paths(text)
    if (lost := paths.str.contains(NO_FIX)).any():
        typed.remark("path", lost, "left out the points at 0, 0 in {row}")
        paths = paths.str.replace(NO_FIX, " ", regex=True).str.strip().replace("", None)
    if typed.rules.point_order == "lat-lon":
        paths = paths.mask(text.str.startswith("["), swap_axes(paths))
    first = path_points(paths.str.replace(r"^(\S+ \S+).*", r"\1", regex=True)).reindex(paths.index)
    centre = centre or _centre(typed, first["lat"], first["lon"], city)
    if (swapped := _is_swapped(first["lat"], first["lon"], centre)).any():
        paths = paths.mask(swapped, swap_axes(paths))
        typed.remark("path", swapped, _SWAPPED)
    points = path_points(paths)
    off_globe = points.index[(points["lat"].abs() > 90) | (points["lon"].abs() > 180)]
    points = points[~points.index.isin(off_globe)]
    problem = "is not a list of [longitude, latitude] pairs or a LINESTRING"
    typed.put("path", paths.mask(paths.index.isin(off_globe)), problem, text.notna())
    ends = {"start": points["step"] == 0, "end": (points["step"] == points["last"]) & (points["last"] > 0)}
    for side, chosen in ends.items():
        for axis in ("lat", "lon"):
            typed.rows[f"{side}_{axis}"] = typed.rows[f"{side}_{axis}"].fillna(points.loc[chosen, axis])
    return centre


def _is_swapped(lat: pd.Series, lon: pd.Series, centre: Point | None) -> pd.Series:
    """Say for each place whether it is far off as written, and near the centre with its coordinates exchanged."""
    if centre is None:
        return pd.Series(False, index=lat.index)
    is_wrong = (great_circle_km(lat, lon, *centre) > _FAR_KM) | (lat.abs() > 90)
    return is_wrong & (lon.abs() <= 90) & (lat.abs() <= 180) & (great_circle_km(lon, lat, *centre) < _NEAR_KM)


def _is_inhabited(lat: np.ndarray) -> np.ndarray:
    return (lat > -56) & (lat < 72)
