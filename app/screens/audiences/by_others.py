"""Choosing an audience by spend at risk, by unhappy rides, as a segment or at random."""

from typing import Any

import streamlit as st

from app.address import bound
from app.screens.audiences import controls
from app.tables import table
from app.text import counted, lead
from ridegraph.views import embeddings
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
    with st.spinner("Finding the segments"):
        names = list(embeddings.segments(snapshot).names.value_counts().index)
    name = st.selectbox("Segment", names, width=420, **bound("segment"))
    _audience(snapshot, {"segment": name}, f"are drawn at random from the {name}", None)


def at_random(snapshot: Snapshot) -> None:
    """Draw a random audience, which needs no model and makes the best first trial."""
    _audience(snapshot, {"random": True}, "are drawn at random. For a first trial, hold out half", None)


def _audience(snapshot: Snapshot, source: dict[str, Any], why: str, score: str | None) -> None:
    """Draw the controls, the answer and the form for one source of `create_cohort`. `score` names what it ranks by."""
    choice = controls.choose(snapshot, **source)
    scores = choice.everyone.scores
    start, empty = (max(len(choice.candidates) // 5, 1), None) if score else (None, "All")
    asked = choice.sizing.number_input(
        "Passengers", 1, None, start, placeholder=empty, **bound("best" if score else "size")
    )
    if not (size := min(asked or len(scores), len(scores))):
        return
    with choice.answer:
        lead(f"Of the {counted(len(scores), 'eligible passenger')}, these {size:,} {why}.")
    with choice.picture:
        if score:
            table(scores.head(size).rename_axis("passenger_id").rename(score).reset_index(), None)
        else:
            controls.figures(choice, size, {})
    controls.offer_to_save(snapshot, choice, size, {"size": size})
