"""Overview: what needs attention this week, how large and fresh the data is, and how good the model."""

from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from app import address, charts, job_panel
from app.screens import add_data
from app.tables import figures, table
from app.text import aside, counted, lead, note, warn
from ridegraph.views import overview, runs
from ridegraph.views.insights.attention import items, period_in_words, this_week
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Overview page, or the welcome page if the workspace has no rides yet."""
    if not snapshot.has_requests:
        _welcome(snapshot)
        return
    status, metrics = snapshot.status, snapshot.run.summary["metrics"] if snapshot.run else {}
    if snapshot.doubt:
        note(snapshot.doubt, "warning")
    attention = st.container()  # filled last, since it takes longest
    st.subheader("Your data and the model")
    lead(_answer(snapshot, metrics))
    if metrics and snapshot.run:
        warn(snapshot.run.summary.get("warnings", []))
    sizes = {"Rides": status.rides, "Requests with no ride": status.requests, "Drivers": status.drivers}
    sizes |= {"Passengers": status.passengers, "Spots": status.spots}
    figures({label: f"{count:,}" for label, count in sizes.items()})
    if status.rated:
        left, right = st.columns([5, 4], gap="large") if metrics else (st.container(), None)
        with left:
            _trend(snapshot)
        if right:
            with right:
                _accuracy(snapshot, metrics)
    _data(snapshot)
    with attention:
        _attention(snapshot)


def _attention(snapshot: Snapshot) -> None:
    st.subheader("Needs attention this week")
    aside(f"The latest days of the data: {period_in_words(this_week(snapshot))}.")
    if is_untrained := bool(snapshot.status.rides and not snapshot.run):
        with st.container(horizontal=True, vertical_alignment="center"):
            note("No model has been trained yet. Rides, Factors and Embeddings need one.")
            job_panel.button(snapshot, "Train the model", "Training", [("train", {})], main=True)
    found = 0
    with st.container(gap="xsmall"), st.spinner("Looking"):
        for item in items(snapshot):
            words = f"<span>{escape(item.finding)}</span><b>{item.action}</b>"
            st.html(f'<a class="attention" href="{escape(address.to(item.page, **item.choices))}">{words}</a>')
            found += 1
    if not found and not is_untrained:
        note("Nothing stands out.", "success")


def _welcome(snapshot: Snapshot) -> None:
    lead(
        "RideGraph finds the rides that left a passenger unhappy, what drives ratings, and who is about to want a "
        "ride. Start with an export of your rides: upload it, confirm its columns, then train."
    )
    add_data.show(snapshot, ["rides"])
    st.subheader("Or look around first")
    aside("The demo simulates a city of 30,000 rides and trains on it, in a few minutes. It takes over this workspace.")
    job_panel.button(snapshot, "Take the demo city", "Building the demo city", [("demo", {})])


def _answer(snapshot: Snapshot, metrics: dict[str, Any]) -> str:
    """Return the page's opening sentences: how many rides were rated, and how good the model is or what to do next."""
    status = snapshot.status
    if not status.rides:
        return (
            f"There are {counted(status.requests, 'request')}, and none names a driver. That is enough to predict who "
            "will want a ride, on the Cohorts page. For ratings, load rides with their drivers."
        )
    rides = "simulated rides" if status.simulated else "rides"
    rated = f"{status.rated / status.rides:.0%} of {status.rides:,} {rides} were rated."
    if not status.rated:
        advice = "Without ratings, training gives embeddings only. If a column holds them, load it as the rating."
        return f"{rated} {advice}"
    if not metrics:
        return f"{rated} Train a model to predict the rest, and to see what drives ratings."
    words = rated
    if not snapshot.doubt:
        gain = 1 - metrics["mse_ratio"]
        words += f" On rides that it had not seen, the model's error was {gain:.0%} below that of guessing the mean."
    if (lift := metrics.get("unhappy_lift")) is not None:
        words += f" The 5% that the model worried about most held {lift:.1f} times their share of unhappy rides."
    return words


def _trend(snapshot: Snapshot) -> None:
    period, trend = overview.rating_trend(snapshot)
    st.subheader(f"Mean rating by {period}")
    rated = trend.dropna(subset="mean_rating")
    figure = charts.rating_trend(rated["from"], rated["mean_rating"], rated["margin"])
    if trend["predicted_for_unrated"].count():
        line = {"color": charts.ORANGE, "dash": "dot"}
        figure.add_scatter(x=trend["from"], y=trend["predicted_for_unrated"], name="Unrated, as predicted", line=line)
    charts.draw(figure.update_yaxes(hoverformat=".2f"), 280, y="Stars", key="trend")
    address.link("Compare any two periods, and see why the rating moved", address.to("report"))
    with st.expander("As a table"):
        table(trend, "rating-trend")


def _accuracy(snapshot: Snapshot, metrics: dict[str, Any]) -> None:
    st.subheader("Against the baselines")
    names = pd.Series(["This model", "Passenger and driver means", "Overall mean"])
    errors = pd.Series([metrics[key] for key in ("mse", "mse_of_bias", "mse_of_mean")])
    style = {"marker_color": [charts.BLUE, charts.GREY, charts.GREY], "texttemplate": "%{x:.3f}"}
    charts.bars(names, errors, "Mean squared error", key="errors", **style)
    aside(
        f"Lower is better. On the {metrics['test_rides']:,} rated rides from {metrics['test_from'][:10]}. "
        "Only rated rides can be checked, and people who rate differ from those who do not. "
        "The Runs page compares it with LightGBM and others."
    )


def _data(snapshot: Snapshot) -> None:
    fresh, loads = overview.freshness(snapshot), overview.loads(snapshot)
    words = f"Requests run from {fresh.first:%d %B %Y} to {fresh.last:%d %B %Y, %H:%M}."
    words += f" The last file was loaded on {loads['at'].max():%d %B %Y at %H:%M} UTC."
    if snapshot.run:
        words += f" The model was trained on {runs.started(snapshot.run.path.name):%d %B %Y at %H:%M} UTC."
    aside(words)
    address.link("Add data, or see what was loaded", address.to("data"))
