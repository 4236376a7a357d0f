"""Retention: who is drifting away, what follows a bad ride, and how well past forecasts did."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts
from app.address import bound
from app.tables import download, table
from app.text import aside, lead, note
from ridegraph.views.insights import retention
from ridegraph.views.snapshot import Snapshot

_WHO = {"Active": "active", "Slowing": retention.SLOWING, "Absent": "active and trend == 'absent'", "Everyone": None}
_LABELS = {
    "rated": {"good": "Rated well", "bad": "Rated low"},
    "predicted": {"good": "Other unrated rides", "bad": "Unrated, likeliest to be bad"},
}
_COLOURS = {"good": charts.BLUE, "bad": charts.ORANGE}


def show(snapshot: Snapshot) -> None:
    """Draw the Retention page."""
    answer = st.container()
    with st.container(horizontal=True, gap="large"):
        days = st.number_input(
            "Days with no ride that count as leaving", 1, 365, retention.HORIZON, width=280, **bound("days")
        )
        who = _WHO[st.radio("Passengers", _WHO, horizontal=True, **bound("who"))]
    with st.spinner("Learning who leaves"):
        found = retention.tables(snapshot, days)
    with answer:
        lead(retention.who_is_leaving(found.passengers, days))
        if found.caution:
            note(found.caution)
    bar = st.column_config.ProgressColumn("Chance of leaving", format="percent", step=0.01, min_value=0, max_value=1)
    table(
        found.passengers.query(who) if who else found.passengers,
        "retention",
        {"leave_probability": bar, "active": None},
    )
    aside(
        f"Rides are counted per {days} days. At risk is all of a passenger's riding if they leave, and what their "
        "recent pace lacks of the usual if they stay. To make them an offer, save a cohort of those with most at risk."
    )
    _bad_rides(found, days)
    _backtest(found)


def _bad_rides(found: retention.RetentionTables, days: int) -> None:
    st.subheader("After a bad ride")
    sentences = retention.after_a_bad_ride(found.gaps, days)
    if found.gaps.empty:
        note(sentences[0])
        return
    for column, source, sentence in zip(st.columns(2, gap="large"), found.gaps["source"], sentences, strict=False):
        figure = go.Figure()
        for ride, curve in found.curves[found.curves["source"] == source].groupby("ride"):
            _add_curve(figure, curve, _LABELS[source][ride], _COLOURS[ride])
        figure.update_yaxes(tickformat=".0%", range=[found.curves["returned_low"].min(), 1])
        with column:
            note(sentence)
            charts.draw(figure, x="Days after the ride", y="Had ridden again, with a 95% interval", key=source)
    aside(retention.NO_PROOF + " To learn whether making amends helps, save a call list with some held out.")
    download(found.curves, "return-curves", "Download curves")


def _add_curve(figure: go.Figure, curve: pd.DataFrame, name: str, colour: str) -> None:
    back = curve.iloc[::-1]
    x, y = pd.concat([curve["day"], back["day"]]), pd.concat([curve["returned_high"], back["returned_low"]])
    band = {"fill": "toself", "fillcolor": colour, "opacity": 0.18, "hoverinfo": "skip", "showlegend": False}
    figure.add_scatter(x=x, y=y, mode="none", **band)
    hover = "Day %{x}: %{y:.1%}"
    figure.add_scatter(
        x=curve["day"], y=curve["returned"], name=name, mode="lines", line_color=colour, hovertemplate=hover
    )


def _backtest(found: retention.RetentionTables) -> None:
    st.subheader("How well past forecasts did")
    note(retention.how_well_it_did(found.backtest))
    if len(bands := found.calibration):
        errors = charts.margins(bands["observed"], bands["observed_low"], bands["observed_high"])
        marker, hover = {"color": charts.BLUE, "size": 10}, "Forecast %{x:.0%}, left %{y:.0%}<extra></extra>"
        dots = go.Scatter(x=bands["predicted"], y=bands["observed"], mode="markers", marker=marker, error_y=errors)
        figure = go.Figure(dots.update(hovertemplate=hover))
        figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"dash": "dot", "color": charts.GREY})
        figure.update_xaxes(tickformat=".0%").update_yaxes(tickformat=".0%")
        with st.columns(2, gap="large")[0]:
            charts.draw(figure, x="Forecast chance of leaving", y="Share who left, with a 95% interval", key="bands")
