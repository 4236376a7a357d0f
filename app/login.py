"""The password form, if a password is set. Without one, `ridegraph app` lets only this machine connect."""

import hmac
import os
import threading
import time

import streamlit as st

from ridegraph.views import PASSWORD_VARIABLE

_ONE_GUESS_AT_A_TIME = threading.Lock()


def admitted() -> bool:
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password or st.session_state.get("admitted"):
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
