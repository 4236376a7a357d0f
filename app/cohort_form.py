"""The form that saves some passengers as a cohort, and its fields that pages also show on their own."""

from typing import Any

import streamlit as st

from app import job_panel
from app.text import note
from ridegraph.views.snapshot import Snapshot


def holdout_input() -> float:
    """Draw the field for the control arm's size, and return it as a share from 0 to 0.9."""
    why = "A random part of the cohort gets no coupon. Only comparing with them shows what the coupon did."
    return st.number_input("Held out, %", 0, 90, 10, 5, help=why) / 100


def overlap_input() -> bool:
    """Draw the Allow overlap checkbox, and return whether it is ticked."""
    why = (
        "Members of a cohort that is still being measured are left out, unless this is ticked. A coupon for those "
        "whom it holds out would hide its effect. Passengers who have opted out are always left out."
    )
    return st.checkbox("Allow overlap", help=why)


def trial_inputs() -> tuple[float, float, dict[str, Any]]:
    """Draw the fields of a ranked audience. Return a coupon's cost, the holdout, and the filters as keywords."""
    with st.container(horizontal=True):
        cost, holdout = st.number_input("Cost of a coupon", 0.01, value=1.0, step=0.5), holdout_input()
    with st.expander("Leave some out"):
        lapsed = st.number_input("Only those who have not ridden for so many days", 1, 3650, None)
        cap = st.number_input("Most cohorts for one passenger in a week", 1, 100, None)
        return cost, holdout, {"lapsed": lapsed, "cap": cap, "allow_overlap": overlap_input()}


def save(snapshot: Snapshot, options: dict[str, Any]) -> None:
    """Draw the form, and start the job that saves the cohort when it is submitted.

    Args:
        snapshot: The workspace.
        options: The keywords of `Workspace.create_cohort` that the page has settled. The form asks for `holdout` and
            `allow_overlap` unless they are among them.
    """
    with st.form("cohort"), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Cohort name", max_chars=100).strip()
        asked: dict[str, Any] = {"name": name, "coupon": st.text_input("Coupon type", "standard").strip() or None}
        if "holdout" not in options:
            asked["holdout"] = holdout_input()
        if "allow_overlap" not in options:
            asked["allow_overlap"] = overlap_input()
        submitted = st.form_submit_button("Save as a cohort", type="primary")
    if submitted and not name:
        note("Give the cohort a name.", "warning")
    elif submitted:
        job_panel.start(snapshot, "Saving the cohort", [("create_cohort", options | asked)])
