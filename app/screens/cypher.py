"""Cypher: named and saved queries, a read-only editor and its history, with results as a table or a graph."""

import json
from datetime import datetime, time, timedelta
from typing import Any

import streamlit as st

from app import address, cohort_form, job_panel, network_graph, pickers
from app.address import bound
from app.tables import table
from app.text import aside, counted, explained, lead, note
from ridegraph import QueryResult, RideGraphError
from ridegraph.views import network, queries
from ridegraph.views.coupons import audience
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.names import plain
from ridegraph.views.snapshot import Snapshot

_EXAMPLE = """MATCH (p:Passenger)-[w:RODE_WITH]->(d:Driver)
WHERE w.rides >= 2
RETURN p.id AS passenger, d.id AS driver, w.rides AS rides
ORDER BY rides DESC LIMIT 40"""
_NAMED, _SAVED, _OWN, _HISTORY = _VIEWS = ["Named queries", "Saved", "Your own", "History"]
_HISTORY_SHOWN = 30


def show(snapshot: Snapshot) -> None:
    """Draw the Cypher page."""
    lead("Ask the network of drivers, passengers, rides and spots a question. No query here can change anything.")
    with st.expander("Schema"):
        st.code(queries.schema(snapshot), "cypher", wrap_lines=True)
    view = st.segmented_control(
        "Query", _VIEWS, default=_NAMED, required=True, label_visibility="collapsed", **bound("tab")
    )
    try:
        {_NAMED: _named, _SAVED: _saved, _OWN: _own, _HISTORY: _history}[str(view)](snapshot)
    except RideGraphError as error:
        note(str(error), "error")


def _named(snapshot: Snapshot) -> None:
    known = queries.named_queries()
    with st.container(horizontal=True):
        names = list(known)
        name = st.selectbox(
            "Question", names, names.index("regular_pairs"), lambda name: plain(name).capitalize(), **bound("name")
        )
        values = _parameters(snapshot, known[name], name)
    aside(known[name].description)
    _its_cypher(known[name].text)
    _run(snapshot, known[name].text, values, f"the named query {plain(name)!r}")


def _saved(snapshot: Snapshot) -> None:
    known = queries.saved(snapshot)
    if not known:
        note(f"No query is saved yet. Run one under “{_OWN}”, and save it there.")
        return

    @st.dialog("Delete this query?", width="medium")
    def ask() -> None:
        lead(f"The saved query {name} will go. Cohorts that came from it keep their copy.")
        st.code(known[name].text, "cypher", wrap_lines=True)
        with explained(), st.container(horizontal=True):
            if st.button("Yes, delete this query", type="primary"):
                snapshot.workspace.delete_query(name)
                st.rerun()
            if st.button("Cancel"):
                st.rerun()

    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Saved query", list(known), **bound("saved"))
        values = _parameters(snapshot, known[name], name)
        if st.button("Delete this query"):
            ask()
    if known[name].description:
        aside(known[name].description)
    _its_cypher(known[name].text)
    _run(snapshot, known[name].text, values, f"the saved query {name!r}")


def _own(snapshot: Snapshot) -> None:
    with st.form("editor", border=False), st.container(key="cypher_editor"):
        text = st.text_area("Cypher", _EXAMPLE, height=150, **bound("cypher"))
        if st.form_submit_button("Run", type="primary"):
            st.session_state["has run"] = True
    if text == _EXAMPLE and not st.session_state.get("has run"):
        return
    query = queries.NamedQuery(text)
    with st.container(horizontal=True):
        values = _parameters(snapshot, query, "own")
    _offer_to_save(snapshot, text)
    _run(snapshot, text, values, "a query", remember=True)


def _history(snapshot: Snapshot) -> None:
    history = snapshot.workspace.query_history()
    if history.empty:
        note(f"Queries that are run under “{_OWN}” are listed here, for everyone who uses this workspace.")
        return
    sought = st.text_input("Find", placeholder="Any part of a query", width=320, **bound("containing"))
    found = history[history["cypher"].str.contains(sought, case=False, regex=False)]
    for entry in found.head(_HISTORY_SHOWN).fillna({"rows": -1}).itertuples():
        with st.container(gap="xsmall"):
            st.code(entry.cypher, "cypher", wrap_lines=True)
            with st.container(horizontal=True):
                address.link("Open", _in_the_editor(entry.cypher))
                rows = "a saved text that was replaced" if entry.rows < 0 else counted(entry.rows, "row")
                aside(f"{entry.at:%d %B %Y, %H:%M} UTC, {rows}")
    aside(f"{min(len(found), _HISTORY_SHOWN)} of the {len(history)} in the history.")


def _in_the_editor(cypher: str) -> str:
    return address.to("cypher", tab=_OWN, cypher=cypher)


def _its_cypher(cypher: str) -> None:
    with st.expander("Its Cypher"):
        st.code(cypher, "cypher", wrap_lines=True)
        address.link("Change it in the editor", _in_the_editor(cypher))


def _offer_to_save(snapshot: Snapshot, cypher: str) -> None:
    with st.form("save query", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Query name", max_chars=100, width=260).strip()
        submitted = st.form_submit_button("Save the query")
        replace = st.checkbox(
            LABELS["replace"], help="Replace a saved query of that name. Its text goes to the history."
        )
    if submitted and not name:
        note("Give the query a name.", "warning")
    elif submitted:
        with explained():
            snapshot.workspace.save_query(name, cypher, replace=replace)
            note(f"Saved the query {name!r}.", "success")
            address.link("Open the saved query", address.to("cypher", tab=_SAVED, saved=name))


def _parameters(snapshot: Snapshot, query: queries.NamedQuery, owner: str) -> dict[str, Any]:
    """Draw a box for each of a query's parameters, and return their values. `owner` tells the queries' boxes apart."""
    return {name: _parameter(snapshot, name, default, f"{owner}.{name}") for name, default in query.defaults.items()}


def _parameter(snapshot: Snapshot, name: str, default: Any, key: str) -> Any:
    label = plain(name).capitalize()
    if default is None and name in pickers.ENTITIES:
        return pickers.identity(label, network.busiest(snapshot, name), key, first=True)
    if default is None and name == "cohort":
        return st.selectbox(label, list(snapshot.cohorts), placeholder="None is saved yet", **bound(key))
    if default is None and name == "at":  # as in a cohort's query
        return audience.now(snapshot).to_pydatetime()
    if default is None and name == "since":
        day = st.date_input(label, audience.now(snapshot) - timedelta(days=14), datetime(1990, 1, 1), **bound(key))
        return datetime.combine(day, time()) if day else None
    if type(default) is int and default >= 0:
        return st.number_input(label, 0, None, default, **bound(key))
    typed = st.text_input(label, "" if default is None else json.dumps(default), **bound(key)).strip()
    return queries.typed_parameter(typed) if typed else None


def _run(snapshot: Snapshot, cypher: str, values: dict[str, Any], what: str, *, remember: bool = False) -> None:
    """Run a query and draw its result, once each parameter has a value. `what` names the query for a cohort."""
    if missing := [name for name, value in values.items() if value is None]:
        note(f"Fill in “{plain(missing[0]).capitalize()}” to run it.")
        return
    if queries.must_wait_for_graph(snapshot) and st.session_state.get("building") != snapshot.manifest.graph:
        note("The data has changed, so the graph must be built again before a query can run. That can take minutes.")
        if not st.button("Build the graph and run", type="primary"):
            return
        st.session_state["building"] = snapshot.manifest.graph
    result = job_panel.wait_for(queries.answer(snapshot, cypher, values, remember=remember), "Running the query")
    if not result.rows:
        note("Nothing matches.")
        return
    _result(result)
    if columns := queries.passenger_columns(result):
        st.subheader("Save these passengers")
        with explained():
            queries.check_whole(result)
            column = st.selectbox("From column", list(columns), width=240) if len(columns) > 1 else next(iter(columns))
            given = "".join(f", with {name} = {str(value)!r}" for name, value in values.items())
            origin = {"origin": f"Column {column!r} of {what}{given}", "origin_cypher": cypher}
            cohort_form.save(snapshot, {"ids": columns[column]} | origin)


def _result(result: QueryResult) -> None:
    edges = queries.as_edges(result)
    with st.container(horizontal=True, vertical_alignment="center"):
        more = ". More matched: narrow the query to see them." if result.truncated else ""
        lead(counted(len(result.rows), "row") + more)
        view = st.segmented_control(
            "View",
            ["Table", "Graph"],
            default="Table",
            required=True,
            label_visibility="collapsed",
            disabled=edges.empty,
            **bound("as"),
        )
    if view == "Graph" and len(edges):
        network_graph.draw(edges, key="result")
        some = f"The first {queries.DRAWN_ROWS} rows are drawn. " if len(result.rows) > queries.DRAWN_ROWS else ""
        aside(f"{some}A line joins two that follow each other in a row.")
    else:
        table(queries.as_table(result), "query", raw=True)
    if edges.empty:
        aside(
            "For links, the graph and saving a cohort, return whole nodes, or name each column of ids passenger, "
            "driver, ride or spot, as in RETURN p.id AS passenger, d.id AS driver."
        )
