"""Choosing an audience by intent: those likeliest to ask for a ride."""

from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, job_panel
from app.address import bound
from app.screens.audiences import controls
from app.tables import table
from app.text import aside, counted, explained, lead, note
from ridegraph.views.contrast import in_words
from ridegraph.views.coupons import audience
from ridegraph.views.embeddings import in_travel_terms
from ridegraph.views.snapshot import Snapshot

_THRESHOLD = "Least chance of a request, %"


def show(snapshot: Snapshot) -> None:
    """Draw the audience by intent and what comes before a request, or offer to train the model."""
    if not snapshot.intent_run:
        lead("Who is about to want a ride? The intent model learns that from past requests, and map searches if any.")
        job_panel.button(snapshot, "Train the intent model", "Training intent", [("train_intent", {})], main=True)
        return
    above = st.container()
    _patterns(snapshot)  # first, as the audience may have to wait for its scores
    with above, explained():
        _audience(snapshot)


def _audience(snapshot: Snapshot) -> None:
    """Draw the controls that choose an audience, what it would cost and reach, and the form that saves it."""
    choice = controls.choose(snapshot)
    scores, (size, rule) = choice.everyone.scores, _size(choice)
    if scores.empty:
        return
    with choice.picture:
        _gain(snapshot, scores, size)
    chosen = scores.head(size)
    with choice.answer:
        if chosen.empty:
            remedy = "Raise “Budget”" if "budget" in rule else f"Lower “{_THRESHOLD}”, below {100 * scores.max():.1f}"
            lead(f"Nobody qualifies. {remedy}.")
            controls.say_left_out(choice)
            return
        lead(
            f"These {counted(size, 'passenger')} are {size / len(scores):.0%} of those eligible, and hold "
            f"{chosen.sum() / scores.sum():.0%} of the riders expected in {controls.hours_in_words(snapshot, choice)}."
        )
    lift = audience.smallest_lift(chosen, choice.holdout)
    shows = "None" if lift is None else f"{100 * lift:.1f} points"
    controls.figures(choice, size, {"Expected riders": f"{chosen.sum():,.0f}", "Smallest lift it can show": shows})
    aside("Intent says who will ride, not whom a coupon persuades: Uplift learns that from holdouts.")
    controls.offer_to_save(snapshot, choice, size, rule)
    with st.expander("Who they are", on_change="rerun", **bound("who")) as section:
        if section.open:
            _who(snapshot, chosen, scores)


def _who(snapshot: Snapshot, chosen: pd.Series, scores: pd.Series) -> None:
    with st.spinner("Comparing them with the rest"):
        differences = audience.profile(snapshot, chosen.index.to_series(), scores.index.to_series())
        travel = in_travel_terms(snapshot, "passenger", chosen.index)
    lead(f"Against the other passengers: {in_words(differences)}.")
    aside(travel)
    if len(differences):
        charts.gaps(differences, key="audience gaps")
    chance = {"intent": st.column_config.NumberColumn("Chance of a request", format="percent", step=0.001)}
    table(chosen.rename_axis("passenger_id").rename("intent").reset_index(), None, chance)
    aside("Nobody has been held out of this list yet. Save it as a cohort to get the list to send.")


def _size(choice: controls.Choice) -> tuple[int, dict[str, Any]]:
    """Ask for a threshold or a budget, and return the audience's size with that keyword of `create_cohort`."""
    ways = ["Threshold", "Budget"]
    if choice.sizing.segmented_control("Choose by", ways, default=ways[0], required=True, **bound("sized")) == "Budget":
        budget, size = controls.budget_input(choice)
        return size, {"budget": budget}
    start = int(1000 * choice.candidates.quantile(0.9)) / 10 if len(choice.candidates) else 0.0
    least = choice.sizing.number_input(_THRESHOLD, 0.0, 100.0, start, 1.0, "%.1f", **bound("chance"))
    threshold = round(least / 100, 3)
    return int((choice.everyone.scores >= threshold).sum()), {"threshold": threshold}


def _gain(snapshot: Snapshot, scores: pd.Series, size: int) -> None:
    """Draw the share of riders reached against the share of passengers taken, and mark this audience on it."""
    figure, expected = go.Figure(), audience.gain(scores)
    figure.add_scatter(x=expected.index, y=expected, name="Expected now", line_color=charts.BLUE)
    if (tested := audience.tested_gain(snapshot)) is not None:
        figure.add_scatter(x=tested.index, y=tested, name="On test days", line={"color": charts.ORANGE, "dash": "dash"})
    figure.add_scatter(x=[0, 1], y=[0, 1], name="At random", mode="lines", line={"color": charts.GREY, "dash": "dot"})
    here = {"x": [size / len(scores)], "y": [scores.head(size).sum() / scores.sum()], "mode": "markers"}
    figure.add_scatter(**here, name="This audience", marker={"size": 14, "color": charts.BLUE})
    figure.update_xaxes(tickformat=".0%").update_yaxes(tickformat=".0%")
    charts.draw(figure, x="Passengers, the likeliest first", y="Riders reached", key="gain")


def _patterns(snapshot: Snapshot) -> None:
    st.subheader("What comes before a request")
    patterns = audience.patterns(snapshot)
    if "queries" not in snapshot.manifest.record:
        aside("With map searches this would say more. Add them on the Data page as “Map searches”, and train again.")
    if patterns.empty:
        note("No sequence of searches or requests stands out.")
        return
    top = patterns.loc[patterns["lift"].head(10).idxmax()]
    likelier = f"a request is {top['lift']:.1f} times as likely as for any recently active passenger"
    lead(f"After {top['pattern']}, {likelier}.")
    percent = partial(st.column_config.NumberColumn, format="percent", step=0.001)
    columns = {
        "support": percent("Share of active passengers"),
        "rider_support": percent("Share of riders"),
        "rate": percent("Then ask for a ride"),
    }
    table(patterns, "query-patterns", columns)
