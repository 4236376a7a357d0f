"""Choosing a driver, passenger or spot."""

from collections.abc import Sequence

import streamlit as st

from ridegraph.views.snapshot import Snapshot

ENTITIES = ("passenger", "driver", "spot")


def entity(snapshot: Snapshot, label: str, key: str) -> str:
    """Draw the choice between passengers, drivers and spots, and return the chosen one of `ENTITIES`."""
    st.session_state.setdefault(key, "passenger" if snapshot.status.passengers else "driver")
    chosen = st.segmented_control(label, ENTITIES, format_func=lambda name: f"{name.title()}s", key=key, required=True)
    return str(chosen)


def identity(label: str, suggested: Sequence[str], key: str, *, first: bool = False) -> str | None:
    """Draw a box for an id, and return what it holds. Any id may be typed; the suggestions only save typing.

    With `first`, the box starts on the first suggestion instead of empty.
    """
    chosen = st.selectbox(
        label, suggested, 0 if first and suggested else None, key=key, placeholder="Type an id", accept_new_options=True
    )
    return chosen and chosen.strip()
