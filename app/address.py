"""The address is the state of a view: controls that are kept in it, and links that lead to one.

A link is an address relative to the app, such as `driver?id=d7`. links.js follows it without loading the app again.
"""

import json
import time
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import streamlit as st

_NEXT, _BOUND, _PAGE = "address to go to", "names in the address", "page of the address"


def bound(name: str) -> dict[str, Any]:
    """Return the keywords that keep a control's value in the address, as the parameter `name`.

    The address holds an option as it is shown, and nothing while the control is at its default.

    Example:
        days = st.number_input("Last days", 1, 365, 7, **bound("days"))
    """
    st.session_state.setdefault(_BOUND, set()).add(name)
    return {"key": name, "bind": "query-params"}


def to(page: str, **parameters: Any) -> str:
    """Return the address of a page, such as `to("driver", id="d7")`. A list repeats its parameter."""
    return f"{page}?{urlencode(parameters, doseq=True, quote_via=quote)}" if parameters else page


def anchor(words: str, target: str) -> str:
    """Return the HTML of a link to an address from `to`."""
    return f'<a href="{escape(target)}" target="_self">{escape(words, quote=False)}</a>'


def link(words: str, target: str) -> None:
    """Write a link to an address from `to`."""
    st.html(f'<p class="links">{anchor(words, target)}</p>', width="content")


def go(target: str) -> None:
    """From a control's callback, go to an address from `to`. Back returns to the view that was left."""
    st.session_state[_NEXT] = target


def begin(page: str) -> None:
    """Begin to draw a page: make its links work, and go where a callback has asked to."""
    if st.session_state.get(_PAGE) != page:  # Streamlit would hand a value on to the next page's control of its name
        st.session_state[_PAGE] = page
        for name in st.session_state.pop(_BOUND, ()):
            st.session_state.pop(name, None)
    script = Path(__file__).with_name("links.js").read_text()
    if target := st.session_state.pop(_NEXT, None):  # `to` has quoted whatever could end the script
        script += f"window.followLink({json.dumps(target)}); // {time.time()}\n"
    run_script("links", script)


def run_script(name: str, script: str) -> None:
    """Run the app's own JavaScript in the browser, and again whenever its text changes. It takes no room."""
    with st.container(key=f"script-{name}"):
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
