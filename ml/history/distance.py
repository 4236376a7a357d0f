"""Distances between places, whose coordinates are in degrees. A missing coordinate gives NaN.

Use `great_circle_km`. The flat approximation is here only because stored intent runs were trained on it.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_KM = 6371.0


def great_circle_km(lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> NDArray[np.float64]:
    """Return the kilometres between places by the haversine, which is right everywhere. The arguments broadcast."""
    lat1, lon1, lat2, lon2 = (np.radians(np.asarray(degrees, np.float64)) for degrees in (lat, lon, to_lat, to_lon))
    haversine = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1)))


def trip_km(rides: pd.DataFrame) -> pd.Series:
    """Return the great-circle kilometres from each ride's pickup to its drop-off."""
    ends = rides[["start_lat", "start_lon", "end_lat", "end_lon"]].to_numpy(np.float64)
    return pd.Series(great_circle_km(*ends.T), index=rides.index)


def flat_km(lat: np.ndarray, lon: np.ndarray, to_lat: np.ndarray, to_lon: np.ndarray) -> np.ndarray:
    """Return the kilometres between places on a flat map, as the intent model's inputs measure them.

    Within a city this is close to `great_circle_km`, but not so close that a stored run would keep its scores.
    """
    east = lon - to_lon - 360 * np.round((lon - to_lon) / 360)  # the short way round, across longitude 180
    return 111.2 * np.hypot(lat - to_lat, east * np.cos(np.radians(lat)))


def on_globe(places: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return latitudes and longitudes, [places, 2], as points in space, [places, 3], in kilometres.

    Within a city, straight lines between these are as long as great circles, so trees and clustering can use them.
    """
    lat, lon = np.radians(places).T
    return EARTH_RADIUS_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
