"""The frame around every page: the menu, the running job, and noticing a changed workspace."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from app import address, job_panel
from app.screens import cohorts, cypher, embeddings, factors, manage, network, overview
from app.screens.entities import page as entity_page
from app.screens.insights import drivers, report, retention, rides
from app.screens.models import runs
from app.text import aside, explained
from ridegraph import Workspace
from ridegraph.views import PASSWORD_VARIABLE
from ridegraph.views.entities.history import ENTITIES
from ridegraph.views.runs import last_comparison
from ridegraph.views.snapshot import Snapshot, give_memory_back, stamp

_Screen = Callable[[Snapshot], None]
_MENU: dict[str, dict[str, tuple[_Screen, str]]] = {  # each group's pages, with their icons
    "": {"Overview": (overview.show, "dashboard"), "Report": (report.show, "summarize")},
    "Explore": {
        "Network": (network.show, "map"),
        "Embeddings": (embeddings.show, "scatter_plot"),
        "Factors": (factors.show, "tune"),
        "Cypher": (cypher.show, "terminal"),
    },
    "Act": {
        "Rides": (rides.show, "local_taxi"),
        "Drivers": (drivers.show, "badge"),
        "Retention": (retention.show, "person_alert"),
        "Cohorts": (cohorts.show, "groups"),
    },
    "Manage": {"Data": (manage.show, "database"), "Runs": (runs.show, "history")},
}
SCREENS: dict[str, _Screen] = {  # by the page's name in the address
    title.lower(): screen for group in _MENU.values() for title, (screen, _) in group.items()
} | {entity: partial(entity_page.show, entity) for entity in ENTITIES}
_WITHOUT_RIDES = ("overview", "data")


def show() -> None:
    """Draw the menu and the page that is chosen in it."""
    st.set_page_config("RideGraph", str(Path(__file__).with_name("icon.svg")), layout="wide", initial_sidebar_state=210)
    st.html(Path(__file__).with_name("style.css"))
    menu = {
        group: [_entry(title.lower(), icon=f":material/{icon}:") for title, (_, icon) in pages.items()]
        for group, pages in _MENU.items()
    }
    menu["Explore"] += [_entry(entity, visibility="hidden") for entity in ENTITIES]
    st.navigation(menu, expanded=True).run()
    give_memory_back()


def _entry(name: str, **options: Any) -> st.Page:
    return st.Page(partial(_page, name), title=name.title(), url_path=name, **options)


def _page(name: str) -> None:
    st.title(name.title())
    address.begin(name)
    path = Workspace().path
    seen = stamp(path)
    with st.sidebar:
        about = st.container()
        if os.environ.get(PASSWORD_VARIABLE):
            st.html((Path(__file__).parent / "web" / "logout.html").read_text(), unsafe_allow_javascript=True)
        _watch(path, seen, last_comparison(path))
    with explained():
        snapshot = _snapshot(path, seen)
        with about:
            if snapshot.has_requests:
                entity_page.find_box(snapshot)
            aside(f"Workspace: {path.name}")
            if snapshot.manifest.simulated:
                st.badge("Simulated city", color="orange")
        with st.container():
            job_panel.show(snapshot)
        if name in _WITHOUT_RIDES or snapshot.has_requests:
            SCREENS[name](snapshot)
        else:
            st.info("There are no rides here yet. Go to the Overview page to upload a file, or to take the demo city.")


def _retire(snapshot: Snapshot) -> None:
    snapshot.let_go()
    give_memory_back()


@st.cache_resource(max_entries=1, show_spinner=False, on_release=_retire)
def _snapshot(path: Path, seen: bytes) -> Snapshot:
    """Return the snapshot that all tabs share. `seen` is only the cache's key, so a commit makes a new one."""
    return Snapshot(path)


@st.fragment(run_every=2)
def _watch(path: Path, seen: bytes, compared: float) -> None:
    """Every two seconds, redraw the page if the workspace has changed since it was drawn."""
    if (stamp(path), last_comparison(path)) != (seen, compared):
        st.rerun()
