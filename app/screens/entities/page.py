"""The sections that the pages of a driver, a passenger, a spot and a ride share, and the box that finds one."""

import numpy as np
import pandas as pd
import streamlit as st

from app import address, charts, maps, network_graph
from app.screens.entities import summaries
from app.tables import table, with_spot_names
from app.text import aside, counted, explained, lead, note
from ridegraph.views import embeddings, network
from ridegraph.views.entities import history
from ridegraph.views.entities.neighbourhood import Node, edges_around
from ridegraph.views.snapshot import Snapshot

_MOST_EXPANDED = 12
_MOST_PLACES = 500


def show(entity: str, snapshot: Snapshot) -> None:
    """Draw the page of the one whose id is in the address."""
    identity = st.query_params.get("id", "")
    if not identity:
        lead(f"Click a {entity} on any page, or type its id into Find an id, under the menu.")
        return
    requests = history.requests_of(snapshot, entity, identity)
    if requests.empty:
        why = "Spots are drawn again as the data grows, and get new ids." if entity == "spot" else "Check the id."
        note(f"No stored request has the {entity} {identity}. {why}", "warning")
    else:
        summaries.SUMMARIES[entity](snapshot, identity, requests)
    for other in history.with_id(snapshot, identity):
        if other != entity:
            address.link(f"A {other} has this id too", address.to(other, id=identity))
    if requests.empty:
        return
    _graph(snapshot, (entity, identity))
    left, right = st.columns(2, gap="large")
    with left:
        _places(snapshot, entity, identity, requests)
    with right, explained():
        if entity == "ride":
            _same_driver(snapshot, requests)
        else:
            _alike(snapshot, entity, identity)
    if entity != "ride":
        _regulars(entity, requests)
    _history(snapshot, entity, identity, requests)


def find_box(snapshot: Snapshot) -> None:
    """Draw the box that leads from any id to its page."""

    def find() -> None:
        identity = st.session_state["find"].strip()
        if found := history.with_id(snapshot, identity):
            st.session_state["find"] = ""
            address.go(address.to(found[0], id=identity))

    why = "The whole id of a driver, passenger, spot or ride."
    if st.text_input("Find an id", key="find", help=why, on_change=find, icon=":material/search:").strip():
        aside("Nothing has that id. Capitals count.")


def _graph(snapshot: Snapshot, centre: Node) -> None:
    """Draw the graph. The address lists the expanded nodes, as `open=TYPE:ID`."""
    listed = (entry.partition(":")[::2] for entry in st.query_params.get_all("open"))
    expanded = [node for node in dict.fromkeys(listed) if node[0] in history.ENTITIES][-_MOST_EXPANDED:]
    edges = edges_around(snapshot, centre, expanded)
    if edges.empty:
        return

    def toggle(node: Node) -> None:
        nodes = [other for other in expanded if other != node] if node in expanded else [*expanded, node]
        st.query_params["open"] = [":".join(other) for other in nodes if other != centre]

    st.subheader("In the network")
    ids = pd.concat([edges.loc[edges[f"{end}_type"] == "spot", end] for end in ("source", "target")])
    names = {("spot", spot): name for spot, name in network.spot_places(snapshot)["name"][ids].items()}
    network_graph.draw(edges, key=f"graph {centre} {expanded}", large=[centre, *expanded], names=names, on_click=toggle)
    aside(
        "Click a dot to add those whom it meets most often, and again to take them away. Click a name to open its "
        "page. A thicker line is more rides together."
    )
    if expanded:
        address.link("Collapse all", address.to(centre[0], id=centre[1]))


def _places(snapshot: Snapshot, entity: str, identity: str, requests: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("Places")
        streets = maps.streets_toggle()
    places = history.places(snapshot, requests)
    visits, is_self = places["starts"] + places["ends"], (places["spot"] == identity) & (entity == "spot")
    size = 4 + 7 * np.sqrt(visits / max(visits[~is_self].max(), 1))
    points = places.assign(heat=(places["starts"] / visits).mask(is_self), size=size.mask(is_self, 16))
    points = points.nlargest(_MOST_PLACES, "size")
    tip = "{name}\n{starts} of these began here, and {ends} ended"
    maps.draw(points, tip, maps.view_of(points, wide=False), streets=streets, key=f"map {identity}", height=388)
    maps.legend("This spot is grey. Its rides' other ends" if entity == "spot" else "Spots", "drop-offs", "pickups")


def _alike(snapshot: Snapshot, entity: str, identity: str) -> None:
    st.subheader("Nearest neighbours")
    nearest = embeddings.nearest(snapshot, entity, identity)
    table(with_spot_names(snapshot, nearest), None)
    aside("They are the most alike in where and when they travel, by the model's embeddings. 1 is the same.")
    address.link("See them on the Embeddings page", address.to("embeddings", show=f"{entity.title()}s", near=identity))


def _same_driver(snapshot: Snapshot, seats: pd.DataFrame) -> None:
    """List the driver's rides that are nearest in time to this one."""
    if (drivers := seats["driver_id"].dropna()).empty:
        return
    st.subheader("The driver's rides around it")
    rides = history.requests_of(snapshot, "driver", drivers.iloc[0]).query("rode")
    nearest = (rides["start_at"] - seats["start_at"].iloc[0]).abs().nsmallest(10).index
    table(rides.loc[rides.index.isin(nearest), ["start_at", "ride_id", "rating", "predicted_rating"]], None)


def _regulars(entity: str, requests: pd.DataFrame) -> None:
    """List those whom a driver, passenger or spot meets most. A person's ratings take the spare column."""
    columns = st.columns(2, gap="large")
    for column, other in zip(columns, (other for other in ("passenger", "driver") if other != entity), strict=False):
        if len(rows := history.regulars(requests, other)):
            with column:
                st.subheader(f"Regular {other}s")
                table(rows, f"regular-{other}s")
    stars = requests.loc[requests["rode"], "rating"].round().value_counts().reindex([5, 4, 3, 2, 1], fill_value=0)
    if entity != "spot" and stars.any():
        with columns[1]:
            st.subheader("Ratings given" if entity == "passenger" else "Ratings received")
            labels = pd.Series([counted(star, "star") for star in stars.index])
            charts.bars(labels, stars, "Ratings", key="stars", texttemplate="%{x}", hoverinfo="skip")


def _history(snapshot: Snapshot, entity: str, identity: str, requests: pd.DataFrame) -> None:
    if entity == "ride":
        st.subheader("The passenger's history" if requests["passenger_id"].count() == 1 else "Its rows")
        if requests["passenger_id"].count() == 1:
            entity, identity = "passenger", requests["passenger_id"].dropna().iloc[0]
            requests = history.requests_of(snapshot, entity, identity)
    else:
        st.subheader("History")
    shown = requests.drop(columns=[f"{entity}_id"], errors="ignore").dropna(axis=1, how="all")
    table(with_spot_names(snapshot, shown), "history")
