"""Reading coordinates as they are written: alone, or in pairs as WKT, GeoJSON or two numbers."""

import pandas as pd
import pyarrow.compute as pc

from ridegraph.ingest.fields.numbers.spellings import parse_decimals
from ridegraph.ingest.schema.sheet import arrow, as_text, first_texts

_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE]-[0-9]+)?"
_WKT = rf"^(?i:(?:SRID=4326;)?POINT ?Z?M?)\s*\(\s*({_NUMBER})\s+({_NUMBER})(?:\s+{_NUMBER})*\s*\)$"
_GEOJSON = rf"""^\{{.*coordinates["']:\s*\[\s*({_NUMBER})\s*,\s*({_NUMBER})(?:\s*,\s*{_NUMBER})?\s*\].*\}}$"""
_PAIR = rf"^[\[(]?\s*(?P<first>{_NUMBER})(?:\s*[,;]\s*|\s+)(?P<second>{_NUMBER})\s*[\])]?$"
_ONE_NUMBER = r"[+-]?[0-9]+,[0-9]+"  # with a decimal comma
_HEMISPHERES = {"lat": ("N", "S"), "lon": ("E", "W")}


def parse_degrees(text: pd.Series, axis: str) -> pd.Series:
    """Read cells such as -12.5 or 12.5° S, giving NaN where unreadable. `axis` is "lat" or "lon"."""
    degrees = parse_decimals(text)
    if (other := text.notna() & degrees.isna()).any():
        plus, minus = _HEMISPHERES[axis]
        bare = as_text(text[other]).str.replace(rf"^{plus}\s*|\s*°?\s*{plus}$|°$", "", regex=True)
        signed = bare.str.replace(rf"^{minus}\s*([0-9.,]+)$|^([0-9.,]+)\s*°?\s*{minus}$", r"-\1\2", regex=True)
        degrees[other] = parse_decimals(signed)
    return degrees


def parse_points(text: pd.Series) -> pd.DataFrame:
    """Read a column of points.

    Returns:
        For each cell, its `first` and `second` number, which are NaN if it is no point, and `lon_first`, which is true
            if it is WKT or GeoJSON. Those put the longitude first, while two bare numbers may be in either order.
    """
    bare = text.str.replace(_WKT, r"\1 \2", regex=True).str.replace(_GEOJSON, r"\1 \2", regex=True)
    pairs = pc.extract_regex(arrow(bare.mask(text.str.fullmatch(_ONE_NUMBER))), _PAIR)
    first, second = (part.cast("float64").to_numpy(zero_copy_only=False) for part in pairs.flatten())
    return pd.DataFrame({"first": first, "second": second, "lon_first": text.notna() & (bare != text)}, text.index)


def holds_points(text: pd.Series) -> bool:
    """Say whether most of a column's first 200 values are points."""
    return bool(parse_points(first_texts(text))["first"].notna().mean() > 0.5)
