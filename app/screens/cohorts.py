"""Cohorts: choosing a new audience, or the saved ones with their results."""

import streamlit as st

from app.address import bound
from app.screens import campaigns
from app.screens.audiences import by_intent, by_others, by_uplift
from app.text import lead
from ridegraph.views.coupons import audience
from ridegraph.views.snapshot import Snapshot

_VIEWS = ["New audience", "Saved cohorts"]
_WAYS = {
    "Intent": by_intent.show,
    "Uplift": by_uplift.show,
    "Spend at risk": by_others.at_risk,
    "Unhappy rides": by_others.unhappy,
    "Segment": by_others.segment,
    "At random": by_others.at_random,
}


def show(snapshot: Snapshot) -> None:
    """Draw the Cohorts page."""
    if not audience.has_passengers(snapshot):
        lead("A cohort is a list of passengers, and no ride here names one. Load rides with a passenger's id.")
        return
    view = st.segmented_control(
        "View", _VIEWS, default=_VIEWS[0], required=True, label_visibility="collapsed", **bound("show")
    )
    if view == "Saved cohorts":
        campaigns.show(snapshot)
    else:
        _WAYS[str(st.radio("Audience by", list(_WAYS), horizontal=True, **bound("by")))](snapshot)
