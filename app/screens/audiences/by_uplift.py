"""Choosing an audience by uplift: the extra rides that each budget buys."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, job_panel
from app.screens.audiences import controls
from app.text import aside, counted, explained, lead, note
from ridegraph.views.coupons import campaigns, persuasion
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the audience by uplift, or say why there is none, and offer to learn from the finished cohorts."""
    run = persuasion.serving_run(snapshot)
    if run is None:
        lead("Whom does a coupon persuade? The uplift model learns that from finished cohorts with a control arm.")
    elif run.doubt:
        lead("The trials so far cannot tell whom a coupon persuades. Choose by Intent, and keep a holdout.")
        aside(persuasion.gains_in_words(run))
    label = "Learn again from finished cohorts" if run else "Learn from finished cohorts"
    if run and not run.doubt:
        with explained():
            if run.summary["counts_rides"]:
                _audience(snapshot)
            else:
                note(f"The model learned about {run.summary['outcome']!r}, so it cannot count extra rides.")
        st.subheader("How the model did in the trial")
        aside(persuasion.gains_in_words(run))
        _qini(run.table("qini"))
    if campaigns.has_finished_trial(snapshot):
        job_panel.button(snapshot, label, "Training uplift", [("train_uplift", {})], main=run is None)
    elif run is None:
        note("None has finished yet. Choose “At random”, hold out half, send the coupon, and load the later rides.")


def _audience(snapshot: Snapshot) -> None:
    choice = controls.choose(snapshot, uplift=True)
    scores, (budget, size) = choice.everyone.scores, controls.budget_input(choice)
    if scores.empty:
        return
    if not choice.holdout:
        note(f"An audience by uplift needs a control arm. Raise “{LABELS['holdout']}”.", "warning")
        return
    curve = persuasion.extra_rides_by_budget(scores, choice.cost, choice.holdout)
    spent, extra = persuasion.spend_and_extra_rides(scores, size, choice.cost, choice.holdout)
    with choice.picture:
        figure = go.Figure(
            go.Scatter(x=curve.index, y=curve, name="The most persuadable first", line_color=charts.BLUE)
        )
        here = {"x": [spent], "y": [extra], "mode": "markers", "marker": {"size": 14, "color": charts.BLUE}}
        charts.draw(figure.add_scatter(**here, name="This audience"), x="Budget", y="Extra rides", key="extra rides")
    with choice.answer:
        if not size:
            lead("That budget buys no coupon. Raise it.")
            return
        lead(
            f"Spending {spent:,.0f} should add about {counted(round(extra), 'ride')} in "
            f"{controls.hours_in_words(snapshot, choice)}, at {spent / extra:,.2f} each."
        )
    controls.figures(choice, size, {})
    controls.offer_to_save(snapshot, choice, size, {"budget": budget})


def _qini(curve: pd.DataFrame) -> None:
    figure, share, extra = go.Figure(), curve["share"], 1000 * curve
    edge = {"x": share, "mode": "lines", "line_width": 0, "showlegend": False, "hoverinfo": "skip"}
    figure.add_scatter(y=extra["uplift_low"], **edge)
    figure.add_scatter(y=extra["uplift_high"], fill="tonexty", fillcolor="rgba(42, 125, 225, 0.15)", **edge)
    lines = {
        "uplift": ("By uplift, with its 95% interval", {"color": charts.BLUE}),
        "intent": ("By intent", {"color": charts.ORANGE, "dash": "dash"}),
        "random": ("At random", {"color": charts.GREY, "dash": "dot"}),
    }
    for column, (name, line) in lines.items():
        figure.add_scatter(x=share, y=extra[column], name=name, mode="lines", line=line)
    charts.draw(figure.update_xaxes(tickformat=".0%"), x="Given the coupon", y="Extra in 1,000 people", key="qini")
