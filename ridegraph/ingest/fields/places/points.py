"""Coordinates as they are written: alone, or in pairs as WKT, GeoJSON or two numbers."""

import pandas as pd
import pyarrow.compute as pc

from ridegraph.ingest.fields.numbers.spellings import parse_decimals
from ridegraph.ingest.schema.sheet import arrow

_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE]-[0-9]+)?"
_WKT = rf"^(?i:(?:SRID=4326;)?POINT ?Z?M?)\s*\(\s*({_NUMBER})\s+({_NUMBER})(?:\s+{_NUMBER})*\s*\)$"
_GEOJSON = rf"""^\{{.*coordinates["']:\s*\[\s*({_NUMBER})\s*,\s*({_NUMBER})(?:\s*,\s*{_NUMBER})?\s*\].*\}}$"""
_PAIR = rf"^[\[(]?\s*(?P<first>{_NUMBER})(?:\s*[,;]\s*|\s+)(?P<second>{_NUMBER})\s*[\])]?$"
_ONE_NUMBER = r"[+-]?[0-9]+,[0-9]+"  # with a decimal comma
_HEMISPHERES = {"lat": ("N", "S"), "lon": ("E", "W")}


def parse_degrees(text: pd.Series, axis: str) -> pd.Series:
    """-12.5, or 12.5° S."""
    degrees = parse_decimals(text)
    if (other := text.notna() & degrees.isna()).any():
        ahead, behind = _HEMISPHERES[axis]
        bare = text[other].str.replace(rf"^{ahead}\s*|\s*°?\s*{ahead}$|°$", "", regex=True)
        degrees[other] = parse_decimals(
            bare.str.replace(rf"^{behind}\s*([0-9.,]+)$|^([0-9.,]+)\s*°?\s*{behind}$", r"-\1\2", regex=True)
        )
    return degrees


def parse_points(text: pd.Series) -> pd.DataFrame:
    """The `first` and `second` number of each pair, and whether a `standard` says that the longitude is first."""
    bare = text.str.replace(_WKT, r"\1 \2", regex=True).str.replace(_GEOJSON, r"\1 \2", regex=True)
    first, second = pc.extract_regex(arrow(bare.mask(text.str.fullmatch(_ONE_NUMBER))), _PAIR).flatten()
    numbers = {
        name: part.cast("float64").to_numpy(zero_copy_only=False)
        for name, part in (("first", first), ("second", second))
    }
    return pd.DataFrame(numbers, index=text.index).assign(standard=text.notna() & (bare != text))


def holds_points(text: pd.Series) -> bool:
    return bool(parse_points(text.dropna().head(200).astype("str"))["first"].notna().mean() > 0.5)
