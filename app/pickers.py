"""Choosing a driver, passenger or spot. Each choice is kept in the address, under its `key`."""

from collections.abc import Sequence

import streamlit as st

from app.address import bound
from ridegraph.views.snapshot import Snapshot

ENTITIES = ("passenger", "driver", "spot")


def entity(snapshot: Snapshot, label: str, key: str, *, clears: str) -> str:
    """Draw the choice between passengers, drivers and spots, and return the chosen one of `ENTITIES`.

    A change empties the `identity` box whose key is `clears`.
    """
    start = "passenger" if snapshot.status.passengers else "driver"
    chosen = st.segmented_control(
        label,
        ENTITIES,
        default=start,
        format_func=lambda name: f"{name.title()}s",
        required=True,
        on_change=lambda: st.session_state.update({clears: None}),
        **bound(key),
    )
    return str(chosen)


def identity(label: str, suggested: Sequence[str], key: str, *, first: bool = False) -> str | None:
    """Draw a box for an id, and return what it holds. Any id may be typed; the suggestions only save typing.

    With `first`, the box starts on the first suggestion instead of empty.
    """
    start = 0 if first and suggested else None
    chosen = st.selectbox(label, suggested, start, placeholder="Type an id", accept_new_options=True, **bound(key))
    return chosen and chosen.strip()
