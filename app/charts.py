"""The few kinds of chart that pages share. Plotly reads its labels as HTML, so they are escaped here."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import address

BLUE, ORANGE, GREY, PALE = "#2a7de1", "#f08c2e", "#8b93a1", "rgba(139,147,161,.35)"
PALETTE = [BLUE, ORANGE, "#2fa876", "#d9485f", "#9467d6", "#22b3c7", "#b59a1f", "#e377c2"]
ENTITY_COLOURS = dict(zip(("passenger", "driver", "spot", "ride", "cohort"), PALETTE, strict=False))
SCALE = ["#3b4cc0", "#4aa3d8", "#e8c547", "#f08c2e", "#c9283e"]  # readable on both themes, low to high
_BAND = "rgba(42,125,225,.14)"


def as_text(labels: pd.Series | pd.Index, longest: int = 80) -> list[str]:
    """Return labels escaped for Plotly. One over `longest` loses its middle, since ids often share their start."""
    end = longest // 2
    short = (f"{text[:end]}…{text[-end:]}" if len(text) > longest else text for text in map(str, labels))
    return [escape(text, quote=False) for text in short]


def link(words: str, entity: str, identity: str, longest: int) -> str:
    """Return a label for Plotly, shortened as by `as_text`, that leads to a driver's, passenger's or other page."""
    target = address.to(entity, id=identity).replace("%", "%25")  # Plotly spoils other escapes; links.js undoes this
    return f'<a href="{target}" target="_self">{as_text(pd.Index([words]), longest)[0]}</a>'


def draw(figure: go.Figure, height: int = 340, *, x: str | None = None, y: str | None = None, **options: Any) -> Any:
    """Draw a figure in the app's style, and return what `st.plotly_chart` returns.

    Args:
        figure: The figure, whose layout is changed in place.
        height: Its height in pixels.
        x: The title of the horizontal axis.
        y: The title of the vertical axis.
        **options: Passed to `st.plotly_chart`.
    """
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0, "title": None}
    figure.update_layout(margin={"t": 30, "b": 0, "l": 0, "r": 0}, legend=legend, colorway=PALETTE, height=height)
    figure.update_layout(xaxis_title=x and escape(x, quote=False), yaxis_title=y and escape(y, quote=False))
    config = {"displaylogo": False, "displayModeBar": "hover" if "on_select" in options else False}
    return st.plotly_chart(figure, config=config, **options)


def margins(value: pd.Series, low: pd.Series, high: pd.Series, colour: str = GREY) -> dict[str, Any]:
    """Return Plotly's `error_x` or `error_y` for intervals from `low` to `high` around each value."""
    return {"array": high - value, "arrayminus": value - low, "color": colour, "thickness": 1.2, "width": 0}


def bars(labels: pd.Series, values: pd.Series, title: str, *, key: str, **style: Any) -> None:
    """Draw horizontal bars with the first on top. `title` names the values, and `style` sets more of `go.Bar`."""
    names, rows = as_text(labels), np.arange(len(labels))
    figure = go.Figure(go.Bar(y=rows, x=values, orientation="h", marker_color=BLUE, insidetextfont_color="white"))
    figure.update_traces(hovertext=names, hovertemplate="%{hovertext}: %{x:.3f}<extra></extra>", **style)
    figure.update_yaxes(tickvals=rows, ticktext=names, autorange="reversed")
    draw(figure, 90 + 27 * len(labels), x=title, key=key)


def rating_trend(starts: pd.Series, mean: pd.Series, margin: pd.Series) -> go.Figure:
    """Return a line of mean ratings over time, in a band of `margin` stars to either side where that is known."""
    figure, margin = go.Figure(), margin.fillna(0)
    band = {"mode": "lines", "line_width": 0, "hoverinfo": "skip", "showlegend": False}
    figure.add_scatter(x=starts, y=(mean + margin).clip(upper=5), **band)
    figure.add_scatter(x=starts, y=(mean - margin).clip(lower=1), fill="tonexty", fillcolor=_BAND, **band)
    return figure.add_scatter(x=starts, y=mean, name="Rated, with 95% range", line_color=BLUE)


def gaps(contrast: pd.DataFrame, *, key: str) -> None:
    """Draw the ten largest gaps of a table from `views.contrast.contrast`."""
    top = contrast.head(10)
    colours = np.where(top["gap"] > 0, BLUE, ORANGE)
    bars(top["trait"], top["gap"], "Difference from the rest, in standard deviations", key=key, marker_color=colours)
