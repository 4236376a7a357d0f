"""Rides: the unrated ones most likely to have gone badly, and the drivers' standings."""

from datetime import timedelta

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from app import charts, pickers
from app.tables import table
from app.text import aside, counted, explained, lead, note
from ridegraph.views import network, overview, rides
from ridegraph.views.snapshot import Snapshot

_DRIVERS_DRAWN = 12


def show(snapshot: Snapshot) -> None:
    """Draw the Rides page."""
    with explained():
        _unhappy(snapshot)
    if snapshot.status.rated:
        _drivers(snapshot)


def _filters(snapshot: Snapshot) -> tuple[rides.Filters, int]:
    """Draw the filters, and return them with the number of rides to list."""
    fresh = overview.freshness(snapshot)
    first, last = fresh.first.date(), fresh.last.date()
    days_box, driver_box, chance_box, top_box = st.columns(4)
    days = days_box.date_input("Days", (max(first, last - timedelta(days=6)), last), first, last, format="YYYY-MM-DD")
    with driver_box:
        driver = pickers.identity("Driver", network.busiest(snapshot, "driver"), "driver filter")
    least = chance_box.number_input("Least chance, %", 0, 100, 0, 5) / 100
    top = top_box.selectbox("Rides to list", [50, 200, 1000])
    with st.container(horizontal=True, gap="large"):
        once = st.checkbox("Each passenger once", True)
        raters = st.checkbox("Only passengers who have rated before", help="The model knows much more about them.")
    days = days or (first, last)
    return rides.Filters(days[0], days[-1], driver, least, raters, once), top


def _unhappy(snapshot: Snapshot) -> None:
    run = snapshot.trained()
    run.require_predictions()
    if snapshot.doubt:
        note(snapshot.doubt, "warning")
    answer = st.container()
    found = rides.likely_unhappy(snapshot, *_filters(snapshot))
    listed, chance = found.rides, found.rides["unhappy_probability"]
    if found.unscored:
        note(
            f"Left out: {counted(found.unscored, 'unrated ride')} of these days that came after the model. Train again "
            "on the Runs page, or run `ridegraph calls`, which scores them at once.",
            "warning",
        )
    if listed.empty:
        note("No unrated ride fits these filters. Widen them.")
        return
    advice = ": call these passengers first" if listed["passenger_id"].count() else ""
    with answer:
        lead(
            f"If the {counted(found.unrated, 'scored, unrated ride')} of these days were rated, about "
            f"{found.expected_unhappy:,.0f} would get {run.summary['config']['unhappy_stars']:g} stars or fewer. The "
            f"{len(listed):,} below hold about {chance.sum():,.0f} of them{advice}."
        )
    with explained(), st.spinner("Finding reasons"):
        from ridegraph.views import explain  # PyTorch is slow to import, and the rest of the page need not wait

        reasons = explain.reasons_for(snapshot, tuple(listed["ride_id"].unique()))
        listed = listed.merge(reasons, how="left")[[*listed.columns[:2], "reasons", *listed.columns[2:]]]
    bar = st.column_config.ProgressColumn(
        "Chance unhappy", format="percent", step=0.01, min_value=0, max_value=1, width=130
    )
    columns = {
        "unhappy_probability": bar,
        "predicted_rating": st.column_config.NumberColumn("Stars", format="%.2f", help="Predicted"),
        "reasons": st.column_config.TextColumn("Why", width=460),
    }
    table(listed, "likely-unhappy-rides", columns, lines=3)
    aside("The chance is of a low rating if one were given. People who rate differ from those who do not.")


def _drivers(snapshot: Snapshot) -> None:
    st.subheader("Drivers")
    overall, drivers = rides.drivers(snapshot)
    below, above = int((drivers["high"] < overall).sum()), int((drivers["low"] > overall).sum())
    lead(
        f"Of {counted(len(drivers), 'rated driver')}, {below:,} can be placed below the mean of {overall:.2f} stars "
        f"and {above:,} above it. The others have too few ratings, or are too close, to tell."
    )
    ends = {"Lowest": drivers.head(_DRIVERS_DRAWN), "Highest": drivers.iloc[::-1].head(_DRIVERS_DRAWN)}
    for column, (title, some) in zip(st.columns(2, gap="large"), ends.items(), strict=True):
        colours = np.select([some["high"] < overall, some["low"] > overall], [charts.ORANGE, charts.BLUE], charts.GREY)
        rows, errors = np.arange(len(some)), charts.margins(some["stars"], some["low"], some["high"])
        marker = {"color": colours, "size": 10}
        dots = go.Scatter(x=some["stars"], y=rows, mode="markers", marker=marker, error_x=errors)
        figure = go.Figure(dots).add_vline(overall, line_dash="dot", line_color=charts.GREY)
        figure.update_traces(hovertemplate="%{x:.2f}<extra></extra>")
        names = charts.as_text(some["driver_id"], 16)
        figure.update_yaxes(tickvals=rows, ticktext=names, autorange="reversed", zeroline=False)
        figure.update_xaxes(range=[drivers["low"].min() - 0.02, drivers["high"].max() + 0.02])
        with column:
            charts.draw(figure, x=f"{title}: stars from an average passenger, with a 95% interval", key=title)
    table(drivers, "drivers")
    aside("Stars allow for how each driver's passengers usually rate, and move towards the mean where ratings are few.")
