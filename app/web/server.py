"""The web server around the pages: Streamlit's own, behind the login if there is a password."""

import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from os import environ
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.responses import RedirectResponse
from starlette.routing import Route

from app.web.login import Login
from ridegraph.views import OPEN_VARIABLE, PASSWORD_VARIABLE


@asynccontextmanager
async def _open_browser(_: st.App) -> AsyncIterator[None]:
    if url := environ.get(OPEN_VARIABLE):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers do not return
    yield


app = st.App(
    Path(__file__).with_name("main.py"),
    routes=[Route("/overview", lambda _: RedirectResponse("./"))],  # Streamlit gives its first page no name
    middleware=[Middleware(Login, environ[PASSWORD_VARIABLE])] if environ.get(PASSWORD_VARIABLE) else [],
    lifespan=_open_browser,
)
