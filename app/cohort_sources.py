"""The parts of the Cohorts page that choose an audience by spend at risk, by unhappy rides, or as a segment."""

from typing import Any

import streamlit as st

from app import cohort_form
from app.tables import table
from app.text import aside, counted, lead, warn
from ridegraph.views import audience
from ridegraph.views.snapshot import Snapshot


def at_risk(snapshot: Snapshot) -> None:
    """Draw the audience of those who stand to spend much less than usual."""
    _audience(snapshot, {"at_risk": True}, "have the most spend at risk in the next 30 days", "spend_at_risk")


def unhappy(snapshot: Snapshot) -> None:
    """Draw the audience of those whose recent rides are likeliest to have gone badly."""
    snapshot.trained()
    why = "are the likeliest to have had a bad ride in the last 30 days"
    _audience(snapshot, {"unhappy": True}, why, "unhappy_probability")


def segment(snapshot: Snapshot) -> None:
    """Draw the audience of one segment."""
    name = st.selectbox("Segment", audience.segment_names(snapshot), width=420)
    _audience(snapshot, {"segment": name}, f"are drawn at random from the {name}", None)


def _audience(snapshot: Snapshot, source: dict[str, Any], why: str, score: str | None) -> None:
    """Draw the controls, the answer and the form for one source of `create_cohort`. `score` names what it ranks by."""
    answer, (controls, people) = st.container(), st.columns([2, 3], gap="large")
    with controls:
        sizing = st.container()
        cost, holdout, filters = cohort_form.trial_inputs()
    with st.spinner("Choosing passengers"):
        everyone = audience.candidates(snapshot, **source, **filters)
    size = sizing.number_input("Passengers", 1, everyone.size, max(everyone.size // 5, 1) if score else everyone.size)
    with answer:
        lead(f"These {counted(size, 'passenger')}, of the {everyone.size:,} who are eligible, {why}.")
    chosen = everyone.members.head(size)
    if score:
        with people:
            table(chosen[["passenger_id", "score"]].rename(columns={"score": score}), None)
    if everyone.left_out:
        aside(f"Left out: {audience.left_out_in_words(everyone)}.")
    warn(audience.warnings(snapshot, everyone, chosen["passenger_id"]))
    cohort_form.save(snapshot, source | filters | {"size": size, "cost": cost, "holdout": holdout})
