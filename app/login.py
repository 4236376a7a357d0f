"""Who may see the app: anyone with the password if one is set, and otherwise only this machine."""

import hmac
import os
import threading
import time
from urllib.parse import urlsplit

import streamlit as st

from ridegraph.views.access import PASSWORD_VARIABLE, is_loopback

_ONE_GUESS_AT_A_TIME = threading.Lock()


def admitted() -> bool:
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password:
        # A proxy, or another site's name pointed at this machine, would otherwise serve the app to others.
        if is_loopback(urlsplit(f"//{st.context.headers.get('Host', '')}").hostname or ""):
            return True
        st.error(f"The app answers under this name only with a login. Set `{PASSWORD_VARIABLE}` and start it again.")
        return False
    if st.session_state.get("admitted"):
        return True
    with st.form("login", width=400):
        given = st.text_input("Password", type="password", autocomplete="current-password")
        if st.form_submit_button("Log in", type="primary"):
            with _ONE_GUESS_AT_A_TIME:
                st.session_state["admitted"] = hmac.compare_digest(given.encode(), password.encode())
                if st.session_state["admitted"]:
                    st.rerun()
                time.sleep(1)
            st.error("That is not the password.")
    return False
