"""Words on a page. Streamlit reads its own text as Markdown, so whatever may hold a user's text goes through here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Literal

import streamlit as st

from ridegraph import RideGraphError, Workspace
from ridegraph.views.managing.messages import for_the_app


def lead(words: str) -> None:
    """Write the answer that a page or section begins with, in large type."""
    st.html(f'<p class="lead">{escape(words)}</p>')


def aside(words: str) -> None:
    """Write a caption or caveat, in faint type."""
    st.html(f'<p class="aside">{escape(words)}</p>')


def note(words: str, kind: Literal["info", "success", "warning", "error"] = "info") -> None:
    """Write a message in a box whose colour shows its kind. It names controls in place of any flags and commands."""
    words = for_the_app(words, Workspace().path)
    st.html(f'<p class="note {kind}" role="{"alert" if kind == "error" else "status"}">{escape(words)}</p>')


def warn(messages: Iterable[str]) -> None:
    """Write each message as a warning."""
    for message in messages:
        note(message, "warning")


@contextmanager
def explained() -> Iterator[None]:
    """Show a failure's message in place of the rest of a section."""
    try:
        yield
    except RideGraphError as error:
        note(str(error), "warning")


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 ride" or "1,200 rides"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
