"""The saved cohorts, and what each one's coupon did."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import charts, cohort_downloads
from app.tables import table
from app.text import aside, lead, note, warn
from ridegraph import CampaignReport
from ridegraph.views import audience
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the table of saved cohorts, and the campaign results of the one that is chosen."""
    st.subheader("Saved cohorts")
    if not snapshot.cohorts:
        note("None yet. Save one above, from a selection on the Embeddings page, or from a result on the Cypher page.")
        return
    waves = pd.DataFrame(
        {
            "cohort": cohort.name,
            "waves": cohort.wave,
            "latest_from": pd.Timestamp(cohort.at),
            "chosen_by": cohort.definition["source"],
            "coupon": cohort.definition["coupon"],
            "treatment": cohort.treatment,
            "control": cohort.control,
            "expected_rate": cohort.expected_rate,
        }
        for cohort in snapshot.cohorts.values()
    )
    table(waves, "cohorts")
    st.subheader("Campaign results")
    with st.container(horizontal=True, vertical_alignment="bottom", width=900):
        name = st.selectbox("Cohort", list(snapshot.cohorts))
        cohort_downloads.show(snapshot, name)
    with st.spinner("Counting rides"):
        report = audience.results(snapshot, name)
    if isinstance(report, str):
        note(report)
    else:
        _results(report)


def _results(report: CampaignReport) -> None:
    lead(_verdict(report))
    if adjusted := audience.adjusted_in_words(report.arms[-1], report):
        aside(adjusted)
    _price_or_size(report)
    if report.simulated:
        aside("This is simulated. Its passengers responded only to the coupons that the demo itself sent.")
    warn(report.warnings)
    rows = report.to_frame()
    lifts = rows[(rows["arm"] != report.control) & rows["lift_low"].notna()]
    for column, (_, row) in zip(st.columns(max(len(lifts), 1), gap="large"), lifts.iterrows(), strict=False):
        scale, unit = (100, ", in points") if report.outcomes[row["outcome"]] == "rate" else (1, " for each passenger")
        lift, low, high = (pd.Series([scale * row[key]]) for key in ("lift", "lift_low", "lift_high"))
        errors = charts.margins(lift, low, high, charts.BLUE)
        figure = go.Figure(go.Scatter(x=lift, y=[0], error_x=errors, marker_size=12))
        figure.add_vline(0, line_dash="dot", line_color=charts.GREY).update_yaxes(visible=False)
        with column:
            title = f"Lift in {'the share who rode' if row['outcome'] == 'rode' else row['outcome']}{unit}"
            charts.draw(figure.update_xaxes(rangemode="tozero"), 130, x=title, key=f"lift {row['outcome']}")
    table(rows.dropna(axis=1, how="all").rename(columns={"rate": "mean"}), "campaign")


def _verdict(report: CampaignReport) -> str:
    control, treated = report.arms[0], report.arms[-1]
    if treated is control:
        return f"{treated['rate']:.1%} rode. With only one arm, the coupon's effect cannot be measured."
    verdict = f"The coupon {audience.verdict_in_words(treated, report)}"
    if treated["verdict"] in ("raised", "lowered", "unclear"):
        verdict += f" The 95% interval is {100 * treated['lift_low']:+.1f} to {100 * treated['lift_high']:+.1f} points."
    rates = f"{treated['rate']:.1%} of those with the coupon rode, against {control['rate']:.1%} of those held out."
    return f"{rates} {verdict}"


def _price_or_size(report: CampaignReport) -> None:
    """Give the cost of an effect that was found, or else the size of trial that would settle it."""
    treated = report.arms[-1]
    if treated["cost_per_extra"] is not None:
        low, high = treated["cost_per_extra_low"], treated["cost_per_extra_high"]
        aside(f"Each extra rider cost {treated['cost_per_extra']:,.2f} ({low:,.2f} to {high:,.2f}).")
    elif treated["size_needed"]:
        aside(audience.size_needed_in_words(treated, report))
