"""The part of the Cohorts page that chooses an audience by uplift: the extra rides that each budget buys."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, cohort_form, job_panel
from app.text import aside, counted, explained, lead, note, warn
from ridegraph.views import audience, persuasion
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
    job_panel.button(snapshot, label, "Training uplift", [("train_uplift", {})], main=run is None)


def _audience(snapshot: Snapshot) -> None:
    answer, (controls, picture) = st.container(), st.columns([2, 3], gap="large")
    with controls:
        sizing = st.container()
        cost, holdout, filters = cohort_form.trial_inputs()
    if not holdout:
        note("An audience by uplift needs a control arm. Raise Held out.", "warning")
        return
    with st.spinner("Scoring passengers"):
        everyone = audience.candidates(snapshot, uplift=True, **filters)
    scores = everyone.members["score"]
    most = max(round(len(scores) * (1 - holdout) * cost), 2)
    budget = sizing.slider("Budget", 1, most, max(most // 4, 1))
    size = audience.size_for_budget(budget, cost, holdout, len(scores))
    curve = persuasion.extra_rides_by_budget(scores, cost, holdout)
    spent, extra = persuasion.spend_and_extra_rides(scores, size, cost, holdout)
    with picture:
        figure = go.Figure(
            go.Scatter(x=curve.index, y=curve, name="The most persuadable first", line_color=charts.BLUE)
        )
        here = {"x": [spent], "y": [extra], "mode": "markers", "marker": {"size": 14, "color": charts.BLUE}}
        charts.draw(figure.add_scatter(**here, name="This audience"), x="Budget", y="Extra rides", key="extra rides")
    with answer:
        if not size:
            lead("That budget buys no coupon. Raise it.")
            return
        lead(
            f"Spending {spent:,.0f} should add about {counted(round(extra), 'ride')} in the {everyone.horizon:g} "
            f"hours from {pd.Timestamp(everyone.at):%d %B %Y, %H:%M}, at {spent / extra:,.2f} each."
        )
    left_out = f" Left out: {audience.left_out_in_words(everyone)}." if everyone.left_out else ""
    aside(
        f"The audience is {counted(size, 'passenger')}, of whom {size - round(spent / cost):,} are held out.{left_out}"
    )
    warn(audience.warnings(snapshot, everyone, everyone.members["passenger_id"].head(size)))
    cohort_form.save(snapshot, filters | {"uplift": True, "budget": budget, "cost": cost, "holdout": holdout})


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
