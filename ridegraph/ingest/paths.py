"""A ride's path: longitude-first points, as a JSON list of pairs or a WKT LINESTRING."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_PAIR = rf"\[\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\]"
_POINT = rf"{_NUMBER}\s+{_NUMBER}"
_PATH = rf"\[\s*{_PAIR}(?:\s*,\s*{_PAIR})*\s*\]|(?i:LINESTRING)\s*\(\s*{_POINT}(?:\s*,\s*{_POINT})*\s*\)"


def parse_paths(text: pd.Series) -> pd.Series:
    """Each path as 'lon lat lon lat ...', the form that is stored. Missing where unreadable or off the globe."""
    paths = text.where(text.str.fullmatch(_PATH)).str.replace(r"[^0-9.-]+", " ", regex=True).str.strip()
    points = path_points(paths)
    off_globe = points.index[(points["lat"].abs() > 90) | (points["lon"].abs() > 180)]
    return paths.mask(paths.index.isin(off_globe))


def path_points(paths: pd.Series) -> pd.DataFrame:
    """A row for each point of each stored path, under the path's index: lat, lon, `step` from 0, and `last` step."""
    paths = paths.dropna()
    numbers = pc.split_pattern(pa.table({"path": paths}).column(0), " ")
    lon, lat = pc.list_flatten(numbers).cast(pa.float64()).to_numpy().reshape(-1, 2).T
    count = pc.list_value_length(numbers).to_numpy() // 2
    step = np.arange(len(lat)) - np.repeat(np.cumsum(count) - count, count)
    columns = {"lat": lat, "lon": lon, "step": step, "last": np.repeat(count - 1, count)}
    return pd.DataFrame(columns, index=paths.index.repeat(count))
