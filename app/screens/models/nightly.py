"""What the latest retrain did."""

from datetime import datetime

import pandas as pd
import streamlit as st

from app.tables import table
from app.text import aside, counted, note, warn
from ridegraph.views import runs
from ridegraph.views.snapshot import Snapshot

_OUTCOMES = {
    "promote": "a new model was promoted",
    "reject": "the new model was rejected",
    "wait": "not enough evidence for a new model yet",
}


def show(snapshot: Snapshot) -> None:
    """Draw the Latest retrain section of the Runs page, if there has been a retrain."""
    if not (night := runs.latest_retrain(snapshot)):
        return
    st.subheader("Latest retrain")
    added = counted(sum(entry["added"] for entry in night.loaded), "new row")
    began = f"{datetime.fromisoformat(night.at):%d %B %Y at %H:%M} UTC"
    state = f"took {night.seconds:.0f} s" if night.finished else "has not ended"
    aside(f"It began on {began} and {state}. It loaded {counted(len(night.loaded), 'file')} with {added}.")
    for subject, verdict in (("Ratings", night.rating), ("Intent", night.intent)):
        if verdict and verdict["outcome"] != "reject":  # a rejection is among the warnings below
            note(f"{subject}: {_OUTCOMES[verdict['outcome']]}. {verdict['reason']}")
    warn(night.attention)
    if night.drift:
        with st.expander("Drift: the newest rides against those that the model learned from"):
            table(pd.DataFrame(night.drift), "drift")
