"""Cypher: named queries and a read-only editor, with results as a table or a graph."""

from datetime import datetime, time, timedelta
from typing import Any

import streamlit as st

from app import cohort_form, network_graph, pickers
from app.tables import table
from app.text import aside, counted, explained, lead, note
from ridegraph import QueryResult, RideGraphError
from ridegraph.views import network, overview, queries
from ridegraph.views.names import plain
from ridegraph.views.snapshot import Snapshot

_EXAMPLE = """MATCH (p:Passenger)-[w:RODE_WITH]->(d:Driver)
WHERE w.rides >= 2
RETURN p.id AS passenger, d.id AS driver, w.rides AS rides
ORDER BY rides DESC LIMIT 40"""


def show(snapshot: Snapshot) -> None:
    """Draw the Cypher page."""
    lead("Ask the network of drivers, passengers, rides and spots a question. No query here can change anything.")
    with st.expander("Schema"):
        st.code(queries.schema(snapshot), "cypher", wrap_lines=True)
    ways = ["Named queries", "Your own"]
    way = st.segmented_control("Query", ways, default=ways[0], required=True, label_visibility="collapsed")
    asked = _named_query(snapshot) if way == ways[0] else _own_query()
    if asked is None:
        return
    try:
        with st.spinner("Running the query. The first after a change may have to build the graph."):
            result = queries.answer(snapshot, **asked)
    except RideGraphError as error:
        note(str(error), "error")
        return
    _result(snapshot, result)


def _named_query(snapshot: Snapshot) -> dict[str, Any] | None:
    """Ask for a named query and its parameters. Return `queries.answer`'s keywords, or None if one is missing."""
    known = queries.named_queries()
    with st.container(horizontal=True):
        names = list(known)
        name = st.selectbox("Question", names, names.index("regular_pairs"), lambda name: plain(name).capitalize())
        values = {key: _parameter(snapshot, name, key, default) for key, default in known[name].defaults.items()}
    aside(known[name].description)
    with st.expander("Its Cypher"):
        st.code(known[name].text, "cypher", wrap_lines=True)
    if missing := [key for key, value in values.items() if value is None]:
        note(f"Choose a {missing[0]} to run it.")
        return None
    return {"name": name, "parameters": tuple(values.items())}


def _parameter(snapshot: Snapshot, query: str, name: str, default: Any) -> Any:
    label, key = plain(name).capitalize(), f"{query} {name}"
    if name in pickers.ENTITIES:
        return pickers.identity(label, network.busiest(snapshot, name), key, first=True)
    if name == "cohort":
        return st.selectbox(label, list(snapshot.cohorts), key=key, placeholder="None is saved yet")
    if name == "since":
        two_weeks_back = overview.freshness(snapshot).last - timedelta(days=14)
        day = st.date_input(label, two_weeks_back, datetime(1990, 1, 1), key=key)
        return datetime.combine(day, time()) if day else None
    return st.number_input(label, 1, 100_000, default, key=key)


def _own_query() -> dict[str, Any] | None:
    """Draw the editor. Return `queries.answer`'s keywords for the statement that was last run, or None."""
    with st.form("editor", border=False):
        text = st.text_area("Cypher", st.session_state.get("own query", _EXAMPLE), height=150, key="cypher_editor")
        if st.form_submit_button("Run", type="primary"):
            st.session_state["own query"] = text
    return {"cypher": st.session_state["own query"]} if "own query" in st.session_state else None


def _result(snapshot: Snapshot, result: QueryResult) -> None:
    if not result.rows:
        note("Nothing matches.")
        return
    edges = queries.as_edges(result)
    with st.container(horizontal=True, vertical_alignment="center"):
        more = ". More matched: narrow the query to see them." if result.truncated else ""
        lead(counted(len(result.rows), "row") + more)
        views = ["Table", "Graph"]
        view = st.segmented_control(
            "View", views, default="Table", required=True, label_visibility="collapsed", disabled=edges.empty
        )
    if view == "Graph" and len(edges):
        network_graph.draw(edges, key="result")
        some = f"The first {queries.DRAWN_ROWS} rows are drawn. " if len(result.rows) > queries.DRAWN_ROWS else ""
        aside(f"{some}A line joins two that follow each other in a row.")
    else:
        table(queries.as_table(result), "query", raw=True)
    if columns := queries.passenger_columns(result):
        st.subheader("Save these passengers")
        with explained():
            queries.check_whole(result)
            _save(snapshot, columns)


def _save(snapshot: Snapshot, columns: dict[str, list[str]]) -> None:
    column = st.selectbox("From column", list(columns), width=240) if len(columns) > 1 else next(iter(columns))
    count = counted(len(columns[column]), "passenger")
    aside(f"{count}, less any who have opted out, have an open booking or are in an open wave.")
    cohort_form.save(snapshot, {"ids": columns[column]})
