"""Changing one ride's factors, and seeing what the model makes of it."""

import math
from typing import Any

import pandas as pd
import streamlit as st

from app import address, pickers
from app.address import bound
from app.text import aside, note
from ridegraph.views import explain, rides
from ridegraph.views.background import tasks
from ridegraph.views.names import factor_name
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot, singles: pd.DataFrame, ranking: pd.DataFrame) -> None:
    """Draw the What if section of the Factors page. It offers the factors of `singles`, and starts on `ranking`'s."""
    st.subheader("What if", anchor="what-if")
    if "ride" in st.query_params and "ride" not in st.session_state:  # a link has just led here, to the page's foot
        address.run_script("what-if", "setTimeout(() => document.getElementById('what-if')?.scrollIntoView(), 300);")
    ride_box, factor_box = st.columns([1, 2])
    with ride_box:
        # A large city's model takes seconds to read, so that waits until a ride is chosen.
        ride = pickers.identity("Ride", rides.riskiest(snapshot), "ride", first=not tasks.is_large(snapshot))
    known = list(zip(singles["entity"], singles["factor"], strict=True))
    of_the_ride = [("ride", name) for name in ranking.loc[ranking["entity"] == "ride", "factor"]]
    chosen = factor_box.multiselect("Factors to change", known, of_the_ride[:2], factor_name, **bound("change"))
    if not ride:
        aside("Choose a ride, change its factors, and see what the model then predicts.")
        return
    with st.spinner("Reading the model"):
        factors = explain.factors_of(snapshot, (ride,))
    if factors.ids.empty:
        note(f"There is no ride {ride}. Check the id.", "warning")
        return
    passengers, seat = factors.ids["passenger_id"].tolist(), 0
    if len(passengers) > 1:
        seat = st.selectbox(
            "Passenger", range(len(passengers)), format_func=passengers.__getitem__, width=240, **bound("passenger")
        )
    inputs, outputs = st.columns(2, gap="large")
    values, key = factors.values, f"{ride} {seat}"
    with inputs:
        changes = {name: _input(snapshot, name, values[name].iloc[seat], key) for name in chosen}
    was, would_be = explain.what_if(snapshot, ride, seat, changes).to_dict("records")
    with outputs, st.container(horizontal=True):
        stars, chance = (would_be[key] - was[key] for key in ("predicted_rating", "unhappy_probability"))
        moved = f"{stars:+.2f}" if abs(stars) >= 0.005 else None
        st.metric("Predicted rating", f"{would_be['predicted_rating']:.2f}", moved, border=True)
        moved = f"{100 * chance:+.1f} points" if abs(chance) >= 0.0005 else None
        st.metric("Chance unhappy", f"{would_be['unhappy_probability']:.1%}", moved, "inverse", border=True)
    aside("A number can go only as far as it has on recent rides, since beyond that the model would be guessing.")


def _input(snapshot: Snapshot, factor: tuple[str, str], value: Any, ride: str) -> Any:
    """Draw a box for a factor's new value, labelled with its old one, and return what the box holds."""
    value, labels = None if pd.isna(value) else value, explain.labels(snapshot, factor)
    limits = None if labels is not None else explain.seen_range(snapshot, factor, value)
    name_box, box = st.columns(2, vertical_alignment="center")
    with name_box:
        was = "not recorded" if value is None else format(value, ".5g" if labels is None else "")
        unit = " in minutes after midnight" if factor[1] == "start_time" else ""
        span = f"; from {limits[0]:.5g} to {limits[1]:.5g}" if limits else ""
        aside(f"{factor_name(factor).capitalize()}{unit} (was {was}{span})")
    shared = {"label_visibility": "collapsed", **bound(f"{'.'.join(factor)} on {ride}")}
    if limits is None:
        return box.selectbox("New value", list(dict.fromkeys([value, *(labels or [])])), **shared)
    step = min(10.0 ** math.floor(math.log10((limits[1] - limits[0]) / 10 or 1)), 1.0)
    return box.number_input("New value", *limits, None if value is None else float(value), step, "%g", **shared)
