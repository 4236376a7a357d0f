"""What a saved cohort's coupon did, by the stored rides or by a file of outcomes."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, cohort_downloads, job_panel
from app.address import bound
from app.screens.add_data import encoding_input
from app.tables import download, table
from app.text import aside, counted, explained, lead, note, warn
from ridegraph import CampaignReport
from ridegraph.views.background.jobs import Upload
from ridegraph.views.coupons import campaigns
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.snapshot import Snapshot

_OUTCOMES = {"rode": "the share who rode"}


def show(snapshot: Snapshot, name: str, wave: int | None, *, pools: bool) -> None:
    """Draw the results of one wave of a cohort, or of all if `wave` is None. `pools` says whether that is several."""
    st.subheader("Results")
    answer = st.container()
    with st.expander("Measure other hours, or a file of outcomes"):
        hours = st.number_input(
            LABELS["horizon"], 1, 24 * 365, None, placeholder="Its own", width=160, **bound("hours")
        )
        why = "A row for each passenger, with their id and a column of numbers, or of yes and no. It is not kept."
        file = st.file_uploader("File of outcomes", help=why, key=f"outcomes {name}")
        if file:
            upload, encoding = Upload(file.name, file.getvalue()), encoding_input()
            columns = campaigns.outcome_columns(upload, encoding)
            outcomes = st.multiselect(LABELS["outcome"], columns, columns if len(columns) == 1 else [])
    with answer:
        if not file:
            task = campaigns.results(snapshot, name, wave, hours)
        elif not outcomes:
            note(f"Under “{LABELS['outcome']}” below, choose the file's columns that say what each passenger did.")
            return
        else:
            options = {"cohort": name, "wave": wave, "outcome": outcomes, "encoding": encoding}
            key = file.file_id, options
            if st.session_state.get("outcomes task", [None])[0] != key:
                st.session_state["outcomes task"] = key, campaigns.results_from_file(snapshot, upload, **options)
            task = st.session_state["outcomes task"][1]
        with explained():
            report = job_panel.wait_for(task, "Counting rides")
            lead(_verdict(report))
            if file:
                aside(f"These outcomes are from {file.name}, and not from the stored rides.")
            if pools:
                aside(
                    f"This pools {counted(report.waves, 'wave')}. Choose one under “{LABELS['wave']}” to see it alone."
                )
            _details(report, name)


def _details(report: CampaignReport, name: str) -> None:
    treated = report.arms[-1]
    if adjusted := campaigns.adjusted_in_words(treated, report):
        aside(adjusted)
    if treated["cost_per_extra"] is not None:
        low, high = treated["cost_per_extra_low"], treated["cost_per_extra_high"]
        what = "rider" if treated["outcome"] == "rode" else f"“{treated['outcome']}”"
        aside(f"Each extra {what} cost {treated['cost_per_extra']:,.2f} ({low:,.2f} to {high:,.2f}).")
    elif treated["size_needed"]:
        aside(campaigns.size_needed_in_words(treated, report))
    if report.simulated:
        aside("This is simulated. Its passengers responded only to the coupons that the demo itself sent.")
    warn(report.warnings)
    rows = pd.DataFrame(report.arms + report.other_outcomes)
    lifts = rows[rows["arm"] != report.control]
    with st.container(horizontal=True, gap="large"):
        for row in lifts[lifts["lift_low"].notna()].to_dict("records"):
            with st.container(width=300):
                _interval(row, is_rate=report.outcomes[row["outcome"]] == "rate")
    controls = rows[rows["arm"] == report.control].set_index("outcome")["rate"]
    table(pd.DataFrame(_in_words(row, controls.get(row["outcome"]), report) for row in lifts.to_dict("records")), None)
    download(report.to_frame(), f"campaign-{cohort_downloads.file_name(name)}", "Download all the figures")


def _interval(row: dict[str, Any], *, is_rate: bool) -> None:
    lift, low, high = (pd.Series([(100 if is_rate else 1) * row[key]]) for key in ("lift", "lift_low", "lift_high"))
    figure = go.Figure(go.Scatter(x=lift, y=[0], error_x=charts.margins(lift, low, high, charts.BLUE), marker_size=12))
    figure.add_vline(0, line_dash="dot", line_color=charts.GREY).update_yaxes(visible=False)
    title = f"Lift in {_OUTCOMES.get(row['outcome'], row['outcome'])}{', in points' if is_rate else ' a passenger'}"
    charts.draw(figure.update_xaxes(rangemode="tozero"), 130, x=title, key=f"lift {row['outcome']}")


def _in_words(row: dict[str, Any], control: float | None, report: CampaignReport) -> dict[str, str]:
    """Return a treated arm's figures on one outcome, as the cells of a table."""
    is_rate = report.outcomes[row["outcome"]] == "rate"

    def written(value: float | None, spec: str, scale: int = 1) -> str:
        return "" if value is None or pd.isna(value) else format(scale * value, spec)

    mean = ".1%" if is_rate else ",.3f"
    lift, low, high = (
        written(row[f"lift{end}"], *(("+.1f", 100) if is_rate else ("+,.3f", 1))) for end in ("", "_low", "_high")
    )
    return {
        "outcome": row["outcome"],
        "with the coupon": written(row["rate"], mean),
        "held out": written(control, mean),
        "lift": lift and lift + " points" * is_rate,
        "95% interval": low and f"{low} to {high}",
        "relative lift": written(row["relative_lift"], "+.0%"),
        "verdict": str(row["verdict"]).replace("_", " "),
    }


def _verdict(report: CampaignReport) -> str:
    control, treated = report.arms[0], report.arms[-1]
    outcome = treated["outcome"]
    is_rate = report.outcomes[outcome] == "rate"
    did = "rode" if outcome == "rode" else f"had “{outcome}”"
    if treated is control:
        found = f"{treated['rate']:.1%} {did}" if is_rate else f"The mean of “{outcome}” was {treated['rate']:,.3f}"
        return f"{found}. With only one arm, the coupon's effect cannot be measured."
    verdict = f"The coupon {campaigns.verdict_in_words(treated, report)}"
    if not is_rate:
        means = f"{treated['rate']:,.3f} with the coupon, against {control['rate']:,.3f} among those held out"
        return f"The mean of “{outcome}” was {means}. {verdict}"
    if treated["verdict"] in ("raised", "lowered", "unclear"):
        verdict += f" The 95% interval is {100 * treated['lift_low']:+.1f} to {100 * treated['lift_high']:+.1f} points."
    rates = f"{treated['rate']:.1%} of those with the coupon {did}, against {control['rate']:.1%} of those held out."
    return f"{rates} {verdict}"
