"""The login, if a password is set. Without one, `ridegraph app` lets only this machine connect."""

import hmac
import os
import threading
import time

import streamlit as st
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ridegraph.views import PASSWORD_VARIABLE

_ONE_GUESS_AT_A_TIME = threading.Lock()
_LOGGED_IN: set[str] = set()  # the ids of browser sessions


def admitted() -> bool:
    """Return whether this session may see the pages. If it may not, show the password form."""
    password, context = os.environ.get(PASSWORD_VARIABLE), get_script_run_ctx()
    assert context
    if not password or context.session_id in _LOGGED_IN:
        return True
    with st.form("login", width=400):
        given = st.text_input("Password", type="password", autocomplete="current-password")
        if st.form_submit_button("Log in", type="primary"):
            with _ONE_GUESS_AT_A_TIME:
                if hmac.compare_digest(given.encode(), password.encode()):
                    _LOGGED_IN.add(context.session_id)
                    st.rerun()
                time.sleep(1)
            st.error("That is not the password.")
    return False


class UploadsAfterLogin:
    """Refuses a request that sends something, before its body is read, unless its session has logged in.

    Streamlit itself takes any number of files into memory from every open session, even one that shows only the
    password form. An upload names its session in its path: /_stcore/upload_file/SESSION/FILE.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sends_something = scope["type"] == "http" and scope["method"] not in ("GET", "HEAD", "OPTIONS")
        if sends_something and os.environ.get(PASSWORD_VARIABLE) and _LOGGED_IN.isdisjoint(scope["path"].split("/")):
            await PlainTextResponse("Log in before you upload a file.", status_code=403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
