"""Places on a map, as circles."""

from typing import Any

import numpy as np
import pandas as pd
import pydeck
import streamlit as st
from plotly.colors import hex_to_rgb

from app import address, charts

_LAYER = "places"
_COOKIE = "ridegraph_streets"


def streets_toggle() -> bool:
    """Draw the Streets switch, and return whether it is on. A browser keeps its choice, whatever link it follows."""
    why = "Your browser fetches them from CARTO. Spots show without them."
    was_on = st.context.cookies.get(_COOKIE) != "False"
    is_on = st.toggle("Streets", was_on, help=why, key="streets", persist_state="session")
    address.run_script("streets", f'document.cookie = "{_COOKIE}={is_on}; max-age=31536000; samesite=lax"')
    return is_on


def draw(points: pd.DataFrame, tip: str, view: pydeck.ViewState, *, streets: bool, key: str, height: int = 480) -> None:
    """Draw a map. If the points have a column `spot`, a click on one opens that spot's page.

    Args:
        points: Circles at `lat` and `lon`, of a `size` in pixels, coloured by a `heat` from 0 to 1, or else grey.
        tip: The text for the circle under the pointer, with columns' names in braces.
        view: The part of the world to show, from `view_of`.
        streets: Whether to fetch the streets.
        key: Streamlit's key for the map.
        height: Its height in pixels.
    """
    stops = np.array([hex_to_rgb(colour) for colour in charts.SCALE])
    steps, heat = np.linspace(0, 1, len(stops)), points["heat"].astype(float)
    colours = {
        band: np.nan_to_num(np.interp(heat, steps, stops[:, i]), nan=150).round() for i, band in enumerate("rgb")
    }
    layer = pydeck.Layer(
        "ScatterplotLayer",
        points.drop(columns="heat").assign(**colours).round({"lat": 5, "lon": 5, "size": 1}),
        id=_LAYER,
        get_position=["lon", "lat"],
        get_fill_color="[r, g, b, 200]",
        get_radius="size",
        radius_units=pydeck.types.String("pixels"),
        pickable=True,
    )

    def clicked() -> None:
        for point in st.session_state[key].selection.objects.get(_LAYER, []):
            address.go(address.to("spot", id=point["spot"]))

    provider = "carto" if streets else None
    deck = pydeck.Deck([layer], initial_view_state=view, map_style=None, map_provider=provider, tooltip={"text": tip})
    on_select: Any = clicked if "spot" in points else "ignore"
    st.pydeck_chart(deck, height=height, key=key, on_select=on_select)


def legend(title: str, low: str, high: str) -> None:
    """Write what the colours mean, from a `heat` of 0 to one of 1. The words must be the app's own, never a user's."""
    ramp = f'<span class="ramp" style="background: linear-gradient(90deg, {", ".join(charts.SCALE)})"></span>'
    st.html(f'<p class="aside">{title}: {low} {ramp} {high}</p>')


def view_of(places: pd.DataFrame, *, wide: bool = True) -> pydeck.ViewState:
    """Return the centre and zoom that fit all but the outermost places, on a map that is `wide` or else square."""
    if places["lon"].abs().median() > 170:  # they may lie on both sides of longitude 180
        places = places.assign(lon=places["lon"] % 360)
    low, high = places[["lat", "lon"]].quantile([0.01, 0.99]).to_numpy()
    (lat, lon), span = (low + high) / 2, high - low
    degrees = max(span[0] / np.cos(np.radians(lat)), span[1] / 2 if wide else span[1], 0.01)
    return pydeck.ViewState(latitude=lat, longitude=lon, zoom=np.log2((290 if wide else 220) / degrees))
