"""Drivers: the scorecard of a period, and how far its ranking can be trusted."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts
from app.screens.insights.report import choose_period
from app.tables import table
from app.text import aside, lead, note
from ridegraph.views.insights import reports
from ridegraph.views.snapshot import Snapshot

_DRAWN = 12
_MOST_DRAWN = 30
_COLOURS = dict(zip(reports.RANKED, (charts.ORANGE, charts.GREY, charts.BLUE), strict=True))


def show(snapshot: Snapshot) -> None:
    """Draw the Drivers page."""
    with st.container(width=320):
        period = choose_period(snapshot, "Period", "The last 365 days")
    drivers = reports.drivers(snapshot, period)
    answer, *checked = drivers.attrs["summary"]
    lead(answer)
    for words in checked:
        note(words, "success" if drivers.attrs["check"] and drivers.attrs["check"]["gap_low"] > 0 else "info")
    ranked = drivers[drivers["standing"].isin(reports.RANKED)]
    if len(ranked):
        span = [ranked["adjusted_low"].min() - 0.02, ranked["adjusted_high"].max() + 0.02]
        ends = {"Lowest": (ranked, "below average"), "Highest": (ranked.iloc[::-1], "above average")}
        for column, (title, (rows, standing)) in zip(st.columns(2, gap="large"), ends.items(), strict=True):
            is_clear = rows["standing"] == standing
            some = rows[is_clear | ((~is_clear).cumsum() <= _DRAWN - is_clear.sum())].head(_MOST_DRAWN)
            with column:
                _dots(some, title, drivers.attrs["mean"], span)
                if is_clear.sum() > len(some):
                    aside(f"{len(some)} of the {is_clear.sum():,} who are clearly {standing}. The table has them all.")
    table(drivers, "drivers")
    aside(
        "The adjusted rating is what an average passenger would give. It allows for how each driver's passengers "
        "usually rate, and moves towards the mean where few of them rated."
    )


def _dots(drivers: pd.DataFrame, title: str, mean: float, span: list[float]) -> None:
    rows, marker = np.arange(len(drivers)), {"color": drivers["standing"].map(_COLOURS), "size": 10}
    errors = charts.margins(drivers["adjusted"], drivers["adjusted_low"], drivers["adjusted_high"])
    dots = go.Scatter(x=drivers["adjusted"], y=rows, mode="markers", marker=marker, error_x=errors)
    figure = go.Figure(dots).add_vline(mean, line_dash="dot", line_color=charts.GREY)
    figure.update_traces(hovertemplate="%{x:.2f}<extra></extra>").update_xaxes(range=span)
    names = [charts.link(driver, "driver", driver, 16) for driver in drivers["driver_id"]]
    figure.update_yaxes(tickvals=rows, ticktext=names, autorange="reversed", zeroline=False)
    charts.draw(figure, 90 + 22 * len(drivers), x=f"{title}: adjusted rating, with a 95% interval", key=title)
