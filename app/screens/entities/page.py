"""The page of one driver, passenger, spot or ride."""

import streamlit as st

from app import network_graph
from app.tables import table
from app.text import counted, lead, note
from ridegraph.views import network
from ridegraph.views.snapshot import Snapshot


def show(entity: str, snapshot: Snapshot) -> None:
    """Draw the page of the one whose id is in the address."""
    identity = st.query_params.get("id", "")
    requests = network.history(snapshot, entity, identity)
    if requests.empty:
        note(f"No request has the {entity} {identity}. Check the id; it is case-sensitive.", "warning")
        return
    lead(f"{entity.title()} {identity} has {counted(len(requests), 'request')}.")
    if len(edges := network.neighbourhood(requests, entity, identity)):
        network_graph.draw(edges, key="neighbourhood", large=[(entity, identity)])
    table(requests.drop(columns="is_ride"), "history")
