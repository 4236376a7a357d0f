"""Overview: how large the data is, how fresh, and how good the model."""

from typing import Any

import pandas as pd
import streamlit as st

from app import charts, job_panel
from app.screens import add_data
from app.screens.models import nightly
from app.tables import table
from app.text import aside, counted, lead, warn
from ridegraph.views import overview, runs
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Overview page, or the welcome page if the workspace has no rides yet."""
    if not snapshot.has_requests:
        _welcome(snapshot)
        return
    status, metrics = snapshot.status, snapshot.run.summary["metrics"] if snapshot.run else {}
    lead(_answer(snapshot, metrics))
    if metrics and snapshot.run:
        warn(snapshot.run.summary.get("warnings", []))
    if status.rides and not snapshot.run:
        job_panel.button(snapshot, "Train the model", "Training", [("train", {})], main=True)
    sizes = {"Rides": status.rides, "Unserved requests": status.requests, "Drivers": status.drivers}
    sizes |= {"Passengers": status.passengers, "Spots": status.spots}
    for column, (label, count) in zip(st.columns(len(sizes)), sizes.items(), strict=True):
        column.metric(label, f"{count:,}", border=True)
    if status.rated:
        left, right = st.columns([5, 4], gap="large") if metrics else (st.container(), None)
        with left:
            _trend(snapshot)
        if right:
            with right:
                _accuracy(snapshot, metrics)
    _data(snapshot)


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
    if snapshot.doubt:
        words = f"{snapshot.doubt} {rated}"
    else:
        gain = 1 - metrics["mse_ratio"]
        words = f"{rated} On rides that it had not seen, the model's error was {gain:.0%} below that of guessing "
        words += "the mean."
    if (lift := metrics.get("unhappy_lift")) is not None:
        words += f" The 5% that it worried about most held {lift:.1f} times their share of unhappy rides."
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
    aside("The Report page compares any two periods, and says why the rating moved.")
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
    st.subheader("Data")
    fresh, loads = overview.freshness(snapshot), overview.loads(snapshot)
    words = f"Requests run from {fresh.first:%d %B %Y} to {fresh.last:%d %B %Y, %H:%M}."
    words += f" The last file was loaded on {loads['at'].max():%d %B %Y at %H:%M} UTC."
    if snapshot.run:
        words += f" The model was trained on {runs.started(snapshot.run.path.name):%d %B %Y at %H:%M} UTC."
    aside(words)
    nightly.alert(snapshot)
    warnings = loads["warnings"].head(20).str.split("\n").explode().replace("", None).dropna().unique()
    if len(warnings):
        with st.expander(f"Warnings from the latest loads ({len(warnings)})"):
            warn(warnings[:50])
    with st.expander("Files loaded"):
        table(loads, "loads")
    with st.expander("Add data"):
        add_data.show(snapshot)
