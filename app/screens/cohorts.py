"""Cohorts: choosing an audience, and the saved ones with their results."""

from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, cohort_form, cohort_sources, cohort_uplift, job_panel
from app.screens import campaigns
from app.tables import table
from app.text import aside, counted, explained, lead, note, warn
from ridegraph.views import audience
from ridegraph.views.contrast import in_words
from ridegraph.views.embeddings import in_travel_terms
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Cohorts page."""
    ways = {
        "Intent": _by_intent,
        "Uplift": cohort_uplift.show,
        "Spend at risk": cohort_sources.at_risk,
        "Unhappy rides": cohort_sources.unhappy,
        "Segment": cohort_sources.segment,
    }
    way = st.radio("Audience by", list(ways), horizontal=True)
    with explained():
        ways[str(way)](snapshot)
    campaigns.show(snapshot)


def _by_intent(snapshot: Snapshot) -> None:
    if snapshot.intent_run:
        with explained():
            _audience(snapshot)
        _patterns(snapshot)
    else:
        lead("Who is about to want a ride? The intent model learns that from past requests, and map searches if any.")
        job_panel.button(snapshot, "Train the intent model", "Training intent", [("train_intent", {})], main=True)


def _audience(snapshot: Snapshot) -> None:
    """Draw the controls that choose an audience, what it would cost and reach, and the form that saves it."""
    answer, (controls, picture) = st.container(), st.columns([2, 3], gap="large")
    with controls:
        sizing = st.container()
        cost, holdout, filters = cohort_form.trial_inputs()
    with st.spinner("Scoring passengers"):
        everyone = audience.candidates(snapshot, **filters)
    scores = everyone.members["score"]
    with sizing:
        size, rule = _size(scores, cost, holdout)
    chosen = everyone.members.head(size)
    with picture:
        _gain(snapshot, scores, size)
    if chosen.empty:
        with answer:
            lead("Nobody qualifies. Lower the threshold, or raise the budget.")
        return
    expected, (control, lift) = chosen["score"].sum(), audience.control_and_lift(chosen["score"], holdout)
    with answer:
        lead(
            f"These {counted(size, 'passenger')} are {size / len(scores):.0%} of those eligible, and hold "
            f"{expected / scores.sum():.0%} of the riders expected in the {everyone.horizon:g} hours from "
            f"{pd.Timestamp(everyone.at):%d %B %Y, %H:%M}."
        )
    figures = {
        "Audience": f"{size:,}",
        "Expected riders": f"{expected:,.0f}",
        "Held out": f"{control:,}",
        "Cost of coupons": f"{(size - control) * cost:,.0f}",
        "Smallest lift it can show": "None" if lift is None else f"{100 * lift:.1f} points",
    }
    for column, (label, value) in zip(st.columns(len(figures)), figures.items(), strict=True):
        column.metric(label, value, border=True)
    left_out = f" Left out: {audience.left_out_in_words(everyone)}." if everyone.left_out else ""
    aside(f"Intent says who will ride, not whom a coupon persuades: Uplift learns that from holdouts.{left_out}")
    warn(audience.warnings(snapshot, everyone, chosen["passenger_id"]))
    cohort_form.save(snapshot, rule | filters | {"cost": cost, "holdout": holdout})

    st.subheader("Who they are")
    differences = audience.profile(snapshot, chosen["passenger_id"], everyone.members["passenger_id"])
    aside(in_travel_terms(snapshot, "passenger", chosen["passenger_id"]))
    lead(f"Against the other passengers: {in_words(differences)}.")
    if len(differences):
        charts.gaps(differences, key="audience gaps")
    with st.expander("The audience as a table"):
        table(chosen[["passenger_id", "score"]].rename(columns={"score": "intent"}), None)
        aside("Nobody has been held out of this list yet. Save it as a cohort to get the list to send.")


def _size(scores: pd.Series, cost: float, holdout: float) -> tuple[int, dict[str, Any]]:
    """Ask for a threshold or a budget, and return the audience's size with that keyword of `create_cohort`."""
    if st.segmented_control("Choose by", ["Threshold", "Budget"], default="Threshold", required=True) == "Budget":
        most = max(round(len(scores) * cost), 2)
        budget = st.slider("Budget", 1, most, max(most // 10, 1))
        return audience.size_for_budget(budget, cost, holdout, len(scores)), {"budget": budget}
    top, start = (int(1000 * value) / 10 for value in (scores.max(), scores.quantile(0.9)))
    threshold = round(st.slider("Least chance of a request", 0.0, max(top, 0.1), start, 0.1, "%.1f%%") / 100, 3)
    return int((scores >= threshold).sum()), {"threshold": threshold}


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
        aside("With map searches this would say more. Add them on the Overview page as queries, and train again.")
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
