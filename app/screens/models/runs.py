"""Runs: which models are serving, how each did, and starting new ones."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, job_panel
from app.address import bound
from app.screens.models import comparisons, glossary, nightly
from app.screens.models.glossary import MODELS
from app.tables import table
from app.text import aside, explained, lead, note, warn
from ridegraph.views import runs
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Runs page."""
    summaries, manifest = runs.summaries(snapshot), snapshot.manifest
    serving = {"Ratings": manifest.rating_run, "Intent": manifest.intent_run}
    for subject, run in serving.items():
        lead(_serving(subject, run, summaries))
    with st.container(horizontal=True):
        job_panel.button(snapshot, "Train the rating model", "Training", [("train", {})], main=not manifest.rating_run)
        job_panel.button(snapshot, "Train the intent model", "Training intent", [("train_intent", {})])
    nightly.show(snapshot)
    if summaries:
        st.subheader("Stored runs")
        table(runs.history(snapshot).dropna(axis=1, how="all"), "runs")
        glossary.explain(runs.history(snapshot)["model"])
        aside(
            "MSE is the mean squared error, and its ratio is against guessing the mean. Unhappy lift is how many times "
            "their share of unhappy rides the riskiest 5% hold. AUC is 0.5 for a coin and 1 for a perfect ranking. "
            "Gain is what a coupon adds when the uplift model chooses who gets it, over choosing at random."
        )
        names = list(summaries)
        name = st.selectbox(
            "Details of",
            names,
            names.index(str(manifest.rating_run or manifest.intent_run)),
            lambda name: f"{name} ({summaries[name]['kind']}, {summaries[name]['model']})",
            width=420,
            **bound("run"),
        )
        if name not in (manifest.rating_run, manifest.intent_run):
            job_panel.button(snapshot, "Serve this run", "Changing the serving run", [("promote", {"run": name})])
        _details(snapshot, name, summaries[name])
    comparisons.show(snapshot)


def _serving(subject: str, run: str | None, summaries: dict[str, dict[str, Any]]) -> str:
    if run is None:
        return f"{subject}: no model yet."
    model = summaries[run]["model"]
    return (
        f"{subject}: the model '{model}' of {runs.started(run):%d %B %Y, %H:%M} UTC is serving. It is {MODELS[model]}."
    )


def _details(snapshot: Snapshot, name: str, summary: dict[str, Any]) -> None:
    warn(summary.get("warnings", []))
    if vectors := summary.get("embedding_metrics"):
        note(
            f"Embeddings: nearest neighbours foretold {vectors['recall']:.1%} of the new places that "
            f"{vectors['passengers']:,} passengers went to later, against {vectors['recall_of_popularity']:.1%} for "
            "the most popular places."
        )
    if not summary["metrics"]:
        return
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Loss")
        _losses(runs.losses(summary))
    with right, explained():
        st.subheader("Do its chances come true?")
        _reliability(runs.reliability(snapshot, name))
    with st.expander("All metrics"):
        figures = {key: value for key, value in summary["metrics"].items() if isinstance(value, int | float)}
        table(pd.Series(figures, name="value").rename_axis("metric").reset_index(), "metrics", raw=True)
    with st.expander("Settings, data and versions"):
        st.json({key: summary[key] for key in ("seed", "config", "data", "versions", "timings")}, expanded=1)


def _losses(curves: pd.DataFrame) -> None:
    if curves.empty:
        aside("This model has no neural network, so it has no loss curve.")
        return
    figure = go.Figure()
    for name, values in curves.items():
        apart = {"yaxis": "y2", "line_dash": "dot"} if name == "pattern loss" else {}
        figure.add_scatter(x=curves.index, y=values, name=name, mode="lines+markers", connectgaps=True, **apart)
    figure.update_layout(yaxis2={"overlaying": "y", "side": "right", "showgrid": False, "tickmode": "auto"})
    charts.draw(figure.update_xaxes(dtick=max(len(curves) // 8, 1)), 300, x="Epoch", key="losses")


def _reliability(curve: pd.DataFrame) -> None:
    top, figure = curve[["predicted", "observed"]].max().max(), go.Figure()
    figure.add_scatter(x=[0, top], y=[0, top], name="Perfect", mode="lines", line={"color": charts.GREY, "dash": "dot"})
    ranged = "observed_low" in curve
    errors = charts.margins(curve["observed"], curve["observed_low"], curve["observed_high"]) if ranged else None
    dots = {"mode": "markers", "marker": {"size": 9, "color": charts.BLUE}, "error_y": errors}
    figure.add_scatter(x=curve["predicted"], y=curve["observed"], name="On the test", **dots)
    figure.update_xaxes(tickformat=".0%").update_yaxes(tickformat=".0%")
    charts.draw(figure, 300, x="Predicted chance", y="What happened", key="reliability")
