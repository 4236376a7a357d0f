"""Data: adding files, seeing and undoing loads, keeping the opt-outs, and forgetting a person."""

import streamlit as st

from app.address import bound
from app.screens import add_data
from app.screens.managing import loads, people
from app.text import lead
from ridegraph.views.snapshot import Snapshot


def show(snapshot: Snapshot) -> None:
    """Draw the Data page."""
    views = {"Add data": _add, "Loads": loads.show, "Opt-outs": people.opt_outs, "Forget a person": people.forget}
    view = "Add data"
    if snapshot.manifest.record:
        view = st.segmented_control(
            "View", views, default=view, required=True, label_visibility="collapsed", **bound("view")
        )
    views[view](snapshot)


def _add(snapshot: Snapshot) -> None:
    lead("Add a file of rides, or of anything else that the workspace keeps.")
    add_data.show(snapshot)
