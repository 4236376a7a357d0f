"""Reading a ride's path, which is a list of pairs, a WKT LINESTRING or GeoJSON, with each longitude first."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE]-[0-9]+)?"
_PAIR = rf"[\[(]\s*{_NUMBER}\s*,\s*{_NUMBER}\s*[\])]"
_POINT = rf"{_NUMBER}\s+{_NUMBER}"
_PATH = rf"\[\s*{_PAIR}(?:\s*,\s*{_PAIR})*\s*\]|\(\s*{_POINT}(?:\s*,\s*{_POINT})*\s*\)"
_WRAPPING = (
    r"^(?i:(?:SRID=4326;)?LINESTRING ?Z?M?)\s*"
    r'|^\{(?:\s*"type":\s*"LineString",)?\s*"coordinates":\s*|(?:,\s*"type":\s*"LineString")?\s*\}$'
)
_THIRD = rf"([\[(]\s*{_NUMBER}\s*,\s*{_NUMBER})(?:\s*,\s*{_NUMBER})+|({_POINT})(?:\s+{_NUMBER})+"  # a height or time
NO_FIX = r"(?:^| )(?:0(?:\.0+)? 0(?:\.0+)?(?: |$))+"  # points at 0, 0 in a stored path, where the GPS had no fix


def parse_paths(text: pd.Series) -> pd.Series:
    """Return each path in the form that is stored, 'lon lat lon lat ...', or missing where it is unreadable."""
    readable = text.str.fullmatch(_PATH)
    if (other := text.notna() & ~readable).any():
        bare = text[other].str.replace(_WRAPPING, "", regex=True).str.replace(_THIRD, r"\1\2", regex=True)
        text = text.mask(other, bare)
        readable = text.str.fullmatch(_PATH)
    return text.where(readable).str.replace(r"[^0-9.eE-]+", " ", regex=True).str.strip()


def swap_axes(paths: pd.Series) -> pd.Series:
    """Return stored paths with the two numbers of each point exchanged."""
    return paths.str.replace(r"(\S+) (\S+)", r"\2 \1", regex=True)


def path_points(paths: pd.Series) -> pd.DataFrame:
    """Return a row for each point of each stored path, under the index of its path.

    The columns are `lat`, `lon`, `step`, which counts a path's points from 0, and `last`, the path's last step.
    """
    paths = paths.dropna()
    numbers = pc.split_pattern(pa.table({"path": paths}).column(0), " ")
    lon, lat = pc.list_flatten(numbers).cast(pa.float64()).to_numpy().reshape(-1, 2).T
    count = pc.list_value_length(numbers).to_numpy() // 2
    step = np.arange(len(lat)) - np.repeat(np.cumsum(count) - count, count)
    columns = {"lat": lat, "lon": lon, "step": step, "last": np.repeat(count - 1, count)}
    return pd.DataFrame(columns, index=paths.index.repeat(count))
