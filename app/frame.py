"""The frame around every page: the login, the menu, the running job, and noticing a changed workspace."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from app import job_panel, login
from app.screens import cohorts, cypher, drivers, embeddings, factors, network, overview, report, retention, rides, runs
from app.text import aside, explained
from ridegraph import Workspace
from ridegraph.views.runs import last_comparison
from ridegraph.views.snapshot import Snapshot, stamp

_PAGES = {
    "Overview": (overview.show, "dashboard"),
    "Report": (report.show, "summarize"),
    "Network": (network.show, "map"),
    "Embeddings": (embeddings.show, "scatter_plot"),
    "Factors": (factors.show, "tune"),
    "Rides": (rides.show, "local_taxi"),
    "Retention": (retention.show, "person_alert"),
    "Drivers": (drivers.show, "badge"),
    "Cohorts": (cohorts.show, "groups"),
    "Cypher": (cypher.show, "terminal"),
    "Runs": (runs.show, "history"),
}


def show() -> None:
    """Draw the menu and the page that is chosen in it."""
    st.set_page_config("RideGraph", str(Path(__file__).with_name("icon.svg")), layout="wide", initial_sidebar_state=210)
    st.html(Path(__file__).with_name("style.css"))
    pages = [
        st.Page(partial(_page, title, screen), title=title, icon=f":material/{icon}:", url_path=title.lower())
        for title, (screen, icon) in _PAGES.items()
    ]
    st.navigation(pages).run()
    gc.collect()  # an outdated snapshot is large, and its views refer back to it


def _page(title: str, screen: Callable[[Snapshot], None]) -> None:
    st.title(title)
    if not login.admitted():
        return
    path = Workspace().path
    seen = stamp(path)
    with st.sidebar:
        _watch(path, seen, last_comparison(path))
    with explained():
        snapshot = _snapshot(path, seen)
        with st.sidebar:
            aside(f"Workspace: {path.name}")
            if snapshot.manifest.simulated:
                st.badge("Simulated city", color="orange")
        with st.container():
            job_panel.show(snapshot)
        if title == "Overview" or snapshot.has_requests:
            screen(snapshot)
        else:
            st.info("There are no rides here yet. Go to the Overview page to upload a file, or to take the demo city.")


@st.cache_resource(max_entries=1, show_spinner=False)
def _snapshot(path: Path, seen: bytes) -> Snapshot:
    """Return the snapshot that all tabs share. `seen` is only the cache's key, so a commit makes a new one."""
    return Snapshot(path)


@st.fragment(run_every=2)
def _watch(path: Path, seen: bytes, compared: float) -> None:
    """Every two seconds, redraw the page if the workspace has changed since it was drawn."""
    if (stamp(path), last_comparison(path)) != (seen, compared):
        st.rerun()
