"""Rides: the call list."""

from typing import Any

import streamlit as st

from app import job_panel, pickers
from app.address import bound
from app.tables import table
from app.text import aside, lead, note
from ridegraph.views import network, rides
from ridegraph.views.snapshot import Snapshot

_KINDS = {"Rated low or unrated": None, "Rated low": "rated", "Unrated": "unrated"}
_ORDERS = {"Likeliest to be unhappy": "chance", "Most spend at stake": "spend"}
_FIRST_COLUMNS = (
    "unhappy_probability",
    "rating",
    "passenger_id",
    "reasons",
    "ride_id",
    "driver_id",
    "flag",
    "rides_since",
    "spend_at_risk",
)


def show(snapshot: Snapshot) -> None:
    """Draw the Rides page."""
    snapshot.trained().require_predictions()
    if snapshot.doubt:
        note(snapshot.doubt, "warning")
    answer = st.container()
    with st.container(horizontal=True):
        days = st.number_input("Last days", 1, 36_500, int(rides.DAYS), width=130, **bound("days"))
        only = _KINDS[st.selectbox("Rides", _KINDS, width=220, **bound("rides"))]
        order = _ORDERS[st.selectbox("Order", _ORDERS, width=230, **bound("order"))]
        with st.container(width=220):
            driver = pickers.identity("Driver", network.busiest(snapshot, "driver"), "driver")
        top = st.selectbox("How many", [50, 200, 1000], width=120, **bound("top"))
    with st.spinner("Finding reasons"):
        listed = rides.shortlist(snapshot, top, days, order, only, driver)
    if listed.empty:
        note("No ride fits these filters. Widen them.")
        return
    advice = ": call these passengers first" if listed["passenger_id"].count() else ""
    with answer:
        lead(
            f"{rides.pool(snapshot, days, only, driver).in_words()} The {len(listed):,} below hold about "
            f"{listed['unhappy_probability'].sum():,.0f} of these unhappy rides{advice}."
        )
    bar = st.column_config.ProgressColumn("Unhappy", format="percent", step=0.01, min_value=0, max_value=1, width=110)
    columns = {
        "unhappy_probability": bar,
        "predicted_rating": st.column_config.NumberColumn("Predicted stars", format="%.2f"),
        "reasons": st.column_config.TextColumn("Why", width=360),
        "flag": st.column_config.TextColumn("Check first", width=200 if listed["flag"].any() else 80),
    }
    table(listed, "calls", columns, lines=3, first=_FIRST_COLUMNS)
    aside(
        "For an unrated ride, the chance is of a low rating if one were given. People who rate differ from those who "
        "do not. Where Why is empty, nothing about the ride stands out. Passengers who have opted out, or are held out "
        "of a saved call list, are left out."
    )
    if advice and not driver:
        _save(snapshot, {"top": top, "days": days, "order": order, "only": only})


def _save(snapshot: Snapshot, options: dict[str, Any]) -> None:
    """Draw the form that saves the list as a cohort. `options` are the keywords of `Workspace.calls` that made it."""
    st.subheader("Does calling help?")
    aside("Save this list with some held out at random, and call the rest. In 30 days the Cohorts page compares them.")
    with st.form("call list"), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Cohort name", max_chars=100).strip()
        holdout = st.number_input("Held out, %", 0, 90, 10, 5) / 100
        submitted = st.form_submit_button("Save the call list", type="primary")
    if submitted and not name:
        note("Give the cohort a name.", "warning")
    elif submitted:
        job_panel.start(snapshot, "Saving the call list", [("calls", options | {"save": name, "holdout": holdout})])
