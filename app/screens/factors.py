"""Factors: what moves the predicted rating, in which direction, and together with what."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts
from app.address import bound
from app.screens import what_if
from app.tables import table
from app.text import aside, explained, lead, note
from ridegraph.views.names import factor_name, group_name
from ridegraph.views.snapshot import Snapshot

_SHOWN = 12
_KINDS = {"changeable": "You can change", "context": "Context", "history": "History"}
_KIND_COLOURS = dict(zip(_KINDS, (charts.ORANGE, charts.BLUE, charts.PALETTE[4]), strict=True))
_STARS = "Stars moved if redrawn (95% interval)"


def show(snapshot: Snapshot) -> None:
    """Draw the Factors page."""
    run = snapshot.trained()
    ranking, singles = snapshot.workspace.factors(run=run.path.name), run.factors("ofat")
    if snapshot.doubt:
        note(snapshot.doubt, "warning")
    if ranking["stars"].max() < 0.005:
        lead("No factor moves this model's predictions: it gives every ride about the same rating.")
        return
    lead(_answer(ranking))
    note("These figures describe the model. They do not prove that changing a factor would change real ratings.")
    with explained():
        left, right = st.columns([3, 2], gap="large")
        with left:
            _by_kind(ranking) if "kind" in ranking else _by_size(ranking, "Ranking")
        with right:
            _entities(run.factors("entities"))
            _curve(ranking, run.factors("curves"))
        with st.expander("The ranking as a table"):
            table(ranking, "factors")
        if "kind" in ranking:
            with st.expander("One factor at a time, as in the PHINE paper"):
                _by_size(singles, "Each factor alone")
                aside("A factor that is redrawn without those that move with it can seem to act the wrong way round.")
                table(singles, "factors-ofat")
        _pairs(run.factors("pairs"), ranking)
        what_if.show(snapshot, singles, ranking)


def _answer(ranking: pd.DataFrame) -> str:
    """Return the page's opening sentences: what can be changed, and then what else matters."""
    ranking = ranking.assign(name=_names(ranking))
    if "kind" not in ranking:  # an earlier release stored it
        return (
            f"The predicted rating depends most on {_listed(ranking)}. Redrawing the first at random moves it by "
            f"{ranking['stars'][0]:.2f} stars on average. Train again to see which factors you can change."
        )
    clear = ranking[~ranking["noise"]].sort_values("stars", ascending=False)
    if clear.empty:
        return (
            f"The predicted rating depends most on {_listed(ranking.nlargest(1, 'stars'))}, but no factor can be told "
            "from noise with these ratings. Load more of them before you act on any."
        )
    changeable, rest = clear[clear["kind"] == "changeable"], clear[clear["kind"] != "changeable"]
    words = "Nothing that you can change can be told from noise."
    if len(changeable):
        words = (
            f"Of what you can change, the predicted rating depends most on {_listed(changeable)}. Redrawing "
            f"{'the first' if len(changeable) > 1 else 'that'} moves it by {changeable['stars'].iloc[0]:.2f} stars "
            "on average."
        )
    return f"{words} Beyond your reach, it depends most on {_listed(rest)}." if len(rest) else words


def _listed(rows: pd.DataFrame) -> str:
    return ", then ".join("the " + rows["name"].head(3))


def _names(rows: pd.DataFrame) -> pd.Series:
    """Return each row of a ranking in words."""
    factors = zip(rows["entity"], rows["factor"], strict=True)
    return pd.Series(map(group_name, factors, rows.get("group", rows["factor"])), rows.index)


def _by_kind(ranking: pd.DataFrame) -> None:
    st.subheader("Ranking")
    kinds = st.pills("Show only", list(_KINDS), format_func=_KINDS.__getitem__, selection_mode="multi", **bound("kind"))
    chosen = ranking[ranking["kind"].isin(kinds or _KINDS)]
    top = chosen.sort_values(["noise", "stars"], ascending=[True, False]).head(_SHOWN).sort_index()
    marks = " (" + top["kind"].mask(top["noise"], "noise") + ")"
    labels = _names(top) + marks.replace(" (history)", "")  # their names say so
    colours = top["kind"].map(_KIND_COLOURS).mask(top["noise"], charts.PALE)
    errors = charts.margins(top["stars"], top["stars_low"], top["stars_high"])
    charts.bars(labels, top["stars"], _STARS, key="ranking", marker_color=colours, error_x=errors)
    aside(
        "Factors that move together are redrawn as one. A grey one cannot be told from noise: the model moves with it, "
        "but it does not clearly help to predict other people's ratings."
    )


def _by_size(ranking: pd.DataFrame, title: str) -> None:
    st.subheader(title)
    top = ranking.head(_SHOWN)
    style = {"marker_color": top["entity"].map(charts.ENTITY_COLOURS)}
    if "stars_low" in top:
        style["error_x"] = charts.margins(top["stars"], top["stars_low"], top["stars_high"])
    charts.bars(_names(top), top["stars"], _STARS, key="singles", **style)


def _entities(totals: pd.DataFrame) -> None:
    st.subheader("By entity")
    style = {"marker_color": totals["entity"].map(charts.ENTITY_COLOURS), "text": totals["share"].map("{:.0%}".format)}
    charts.bars(totals["entity"], totals["stars"], "Stars, summed over its factors", key="entities", **style)


def _curve(ranking: pd.DataFrame, curves: pd.DataFrame) -> None:
    names = _names(ranking)
    row = st.selectbox("The effect of", ranking.index, format_func=names.__getitem__, **bound("effect"))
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
    axis = factor_name((chosen["entity"], chosen["factor"]))
    axis += " (hour of the day)" * (chosen["factor"] == "start_time")
    axis += ", beyond the usual for the distance" * names[row].endswith("for the distance")
    charts.draw(figure, 250, x=axis, y="Change in stars", key="curve")
    if chosen.get("noise"):
        aside("The predicted rating may move with it, but that cannot be told from noise.")
        return
    verb = "is " if chosen["shape"].startswith(("flat", "lowest")) else ""  # the other shapes begin with a verb
    aside(f"The predicted rating {verb}{chosen['shape']}.")


def _pairs(pairs: pd.DataFrame, ranking: pd.DataFrame) -> None:
    st.subheader("Pairs")
    top = pairs.head(6)
    named = _names(ranking).set_axis(pd.MultiIndex.from_frame(ranking[["entity", "factor"]]))
    ends = (zip(top[f"{side}entity"], top[f"{side}factor"], strict=True) for side in ("", "other_"))
    names = pd.Series(f"{named[one]} and {named[other]}" for one, other in zip(*ends, strict=True))
    lead(
        f"The strongest pair is {names[0]}. Changed together, they move the prediction by "
        f"{top['interaction'][0]:.2f} stars more or less than the sum of what each does alone."
    )
    errors = charts.margins(top["interaction"], top["interaction_low"], top["interaction_high"])
    charts.bars(names, top["interaction"], "Stars of interaction", key="pairs", error_x=errors)
    with st.expander("As a table"):
        table(pairs, "factor-pairs")
