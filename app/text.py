"""Words on a page. Streamlit reads its own text as Markdown, so whatever may hold a user's text goes through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Literal

import streamlit as st

from ridegraph import RideGraphError

_NAMES = {
    "start_lat": "pickup latitude",
    "start_lon": "pickup longitude",
    "end_lat": "drop-off latitude",
    "end_lon": "drop-off longitude",
    "start_time": "time of day",
    "duration_minutes": "minutes on the ride",
    "wait_minutes": "minutes of waiting",
    "driver_mean_rating": "the driver's earlier ratings",
    "passenger_mean_rating": "the passenger's earlier ratings",
    "pair_prior_rides": "earlier rides together",
    "pair_recent_rating": "recent rating together",
}


def lead(words: str) -> None:
    """The answer that a page or section begins with."""
    st.html(f'<p class="lead">{escape(words)}</p>')


def aside(words: str) -> None:
    st.html(f'<p class="aside">{escape(words)}</p>')


def note(words: str, kind: Literal["info", "success", "warning", "error"] = "info") -> None:
    st.html(f'<p class="note {kind}" role="{"alert" if kind == "error" else "status"}">{escape(words)}</p>')


@contextmanager
def explained() -> Iterator[None]:
    """Show a failure's message in place of the rest of a section."""
    try:
        yield
    except RideGraphError as error:
        note(str(error), "warning")


def plain(name: str) -> str:
    return _NAMES.get(name) or name.replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
