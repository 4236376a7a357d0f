"""Factors: what moves the predicted rating, in which direction, and together with what."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts
from app.screens import what_if
from app.tables import table
from app.text import aside, explained, lead, note
from ridegraph.views.names import factor_name
from ridegraph.views.snapshot import Snapshot

_SHOWN = 15


def show(snapshot: Snapshot) -> None:
    """Draw the Factors page."""
    run = snapshot.trained()
    ranking = run.factors("ranking")
    names = _names(ranking)
    if snapshot.doubt:
        note(snapshot.doubt, "warning")
    if ranking["stars"][0] < 0.005:
        lead("No factor moves this model's predictions: it gives every ride about the same rating.")
        return
    lead(
        f"The predicted rating depends most on the {names[0]}, then on the {' and the '.join(names[1:3])}. "
        f"Redrawing the first at random moves it by {ranking['stars'][0]:.2f} stars on average."
    )
    note("These figures describe the model. They do not prove that changing a factor would change real ratings.")
    with explained():
        left, right = st.columns([3, 2], gap="large")
        with left:
            _ranking(ranking)
        with right:
            _entities(run.factors("entities"))
            _curve(ranking, run.factors("curves"))
        with st.expander("The ranking as a table"):
            table(ranking, "factors")
        _pairs(run.factors("pairs"))
        what_if.show(snapshot, ranking)


def _names(rows: pd.DataFrame, prefix: str = "") -> pd.Series:
    """Return the factor of each row in words. The prefix "other_" gives the second factor of a pair."""
    return pd.Series(map(factor_name, zip(rows[f"{prefix}entity"], rows[f"{prefix}factor"], strict=True)), rows.index)


def _ranking(ranking: pd.DataFrame) -> None:
    st.subheader("Ranking")
    entities = st.pills("Show only", sorted(ranking["entity"].unique()), selection_mode="multi")
    top = ranking[ranking["entity"].isin(entities or ranking["entity"])].head(_SHOWN)
    style = {"marker_color": top["entity"].map(charts.ENTITY_COLOURS)}
    if "stars_low" in top:
        style["error_x"] = charts.margins(top["stars"], top["stars_low"], top["stars_high"])
    title = "Stars moved when it is redrawn, with a 95% interval"
    charts.bars(_names(top), top["stars"], title, key="ranking", **style)


def _entities(totals: pd.DataFrame) -> None:
    st.subheader("By entity")
    style = {"marker_color": totals["entity"].map(charts.ENTITY_COLOURS), "text": totals["share"].map("{:.0%}".format)}
    charts.bars(totals["entity"], totals["stars"], "Stars, summed over its factors", key="entities", **style)


def _curve(ranking: pd.DataFrame, curves: pd.DataFrame) -> None:
    names = _names(ranking)
    row = st.selectbox("The effect of", ranking.index, format_func=names.__getitem__)
    chosen = ranking.loc[row]
    curve = curves[(curves["factor"] == chosen["factor"]) & (curves["entity"] == chosen["entity"])]
    errors = charts.margins(curve["effect"], curve["effect_low"], curve["effect_high"])
    if curve["label"].count():
        figure = go.Figure(go.Bar(x=charts.as_text(curve["label"]), y=curve["effect"], error_y=errors))
        figure.update_xaxes(type="category")
    else:
        values = curve["value"] / 60 if chosen["factor"] == "start_time" else curve["value"]
        figure = go.Figure(go.Scatter(x=values, y=curve["effect"], error_y=errors, mode="lines+markers"))
    figure.update_traces(marker_color=charts.ENTITY_COLOURS[chosen["entity"]]).update_yaxes(hoverformat=".3f")
    unit = " (hour of the day)" if chosen["factor"] == "start_time" else ""
    charts.draw(figure, 250, x=names[row] + unit, y="Change in stars", key="curve")
    verb = "is " if chosen["shape"].startswith(("flat", "lowest")) else ""  # the other shapes begin with a verb
    aside(f"The predicted rating {verb}{chosen['shape']}.")


def _pairs(pairs: pd.DataFrame) -> None:
    st.subheader("Pairs")
    top = pairs.head(6)
    names = _names(top) + " and " + _names(top, "other_")
    lead(
        f"The strongest pair is {names[0]}. Changed together, they move the prediction by "
        f"{top['interaction'][0]:.2f} stars more or less than the sum of what each does alone."
    )
    errors = charts.margins(top["interaction"], top["interaction_low"], top["interaction_high"])
    charts.bars(names, top["interaction"], "Stars of interaction", key="pairs", error_x=errors)
    with st.expander("As a table"):
        table(pairs, "factor-pairs")
