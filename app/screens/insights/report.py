"""Report: what changed from one period to another, and why."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from app import charts
from app.address import bound
from app.tables import table
from app.text import aside, lead, warn
from ridegraph import PeriodReport
from ridegraph.views.insights import reports
from ridegraph.views.insights.reports import wording
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Report page."""
    period_box, against_box, button_box = st.columns(3, vertical_alignment="bottom")
    with period_box:
        period = choose_period(snapshot, "Period", "The latest whole month or week")
    with against_box:
        against = choose_period(snapshot, "Against", "The period before it")
    with st.spinner("Comparing the periods"):
        report = reports.report(snapshot, period, against)
    name = f"report-{report.period}"
    button_box.download_button(
        "Download as a page",
        lambda: reports.as_page(report),
        f"{name}.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
    )
    st.subheader(report.title)
    lead(report.summary[0])
    if report.summary[1:]:
        st.text(" ".join(report.summary[1:]))
    warn(report.warnings)
    table(wording.figures_table(report), None, raw=True)
    aside(f"{wording.basis(report)} {wording.ABOUT_INTERVALS}")
    left, right = st.columns(2, gap="large")
    with left:
        if report.parts:
            st.subheader("The parts of the change in rating")
            _bars(report.parts, [wording.CAUSES[part["cause"]] for part in report.parts], "parts")
            aside(f"A grey bar could be chance. {wording.ABOUT_PARTS}")
    with right:
        if report.trend:
            _trend(report)
    if report.movers:
        st.subheader("Drivers, areas and hours that moved")
        _bars(report.movers, [wording.mover_name(mover) for mover in report.movers], "movers")
        aside(wording.ABOUT_MOVERS)
        movers = pd.DataFrame(report.movers).astype({"id": "str"})
        is_driver = movers.pop("kind") == "driver"
        movers.insert(0, "area_or_hour", movers["id"].mask(is_driver))
        movers.insert(0, "driver_id", movers.pop("id").where(is_driver))
        table(movers.dropna(axis=1, how="all"), f"{name}-movers")


def choose_period(snapshot: Snapshot, label: str, default: str) -> str | None:
    """Draw a box for a period, and return what it holds. `default` says what leaving it empty means."""
    return st.selectbox(
        label,
        reports.suggested_periods(snapshot),
        None,
        placeholder=default,
        accept_new_options=True,
        help="Choose a month or a week, or type days such as 2025-04-01..2025-04-15.",
        **bound(label.lower()),
    )


def _bars(rows: list[dict[str, Any]], labels: list[str], key: str) -> None:
    stars, low, high = (
        pd.Series([row[end] for row in rows], dtype=float) for end in ("stars", "stars_low", "stars_high")
    )
    colours = np.select([high < 0, low > 0], [charts.ORANGE, charts.BLUE], charts.PALE)
    style = {"marker_color": colours, "error_x": charts.margins(stars, low, high)}
    charts.bars(pd.Series(labels), stars, "Stars, with a 95% interval", key=key, **style)


def _trend(report: PeriodReport) -> None:
    st.subheader("Mean rating")
    trend = pd.DataFrame(report.trend).astype({"margin": float})
    figure = charts.rating_trend(pd.to_datetime(trend["from"]), trend["mean"], trend["margin"])
    for period, colour, place in ((report.against, charts.GREY, "top"), (report.period, charts.ORANGE, "bottom")):
        label = {"text": period, "textposition": f"{place} center", "font_size": 11}
        figure.add_vrect(*reports.bounds(period), fillcolor=colour, opacity=0.15, line_width=0, label=label)
    charts.draw(figure.update_layout(showlegend=False).update_yaxes(hoverformat=".2f"), 280, y="Stars", key="trend")
