"""Words on a page. Streamlit reads its own text as Markdown, so whatever may hold a user's text goes through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Literal

import streamlit as st

from ridegraph import RideGraphError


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
