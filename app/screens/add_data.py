"""Uploading a file, and confirming its columns."""

import zoneinfo
from typing import Any

import streamlit as st

from app import job_panel
from app.text import aside, counted, explained, note
from ridegraph.views.background import Upload
from ridegraph.views.names import plain
from ridegraph.views.snapshot import Snapshot
from ridegraph.views.upload import TABLE_NAMES, Preview, preview

__all__ = ["TABLE_NAMES", "show"]
_DATE_ORDERS = {None: "Work it out", "dmy": "Day first", "mdy": "Month first"}
_ACROSS = 4


def show(snapshot: Snapshot, tables: list[str]) -> None:
    name = st.selectbox("The file holds", tables, width=240) if len(tables) > 1 else tables[0]
    # A new key empties the box once a file is in.
    file = st.file_uploader("File to load", key=f"upload {snapshot.manifest.record.get('loads')}")
    if file is None:
        if name == "rides":
            aside("A ride needs a driver or a passenger, a start time, and pickup coordinates. All else is optional.")
        return
    with explained():
        upload, key = Upload(file.name, file.getvalue()), f"{file.file_id} {name}"
        if st.session_state.get("previewed", [None])[0] != key:
            st.session_state["previewed"] = key, preview(snapshot, upload, name)
        seen = st.session_state["previewed"][1]
        options = {"table": name} | _columns(seen, key) | _times(snapshot)
        job_panel.button(
            snapshot, f"Load {counted(seen.rows, 'row')}", "Loading", [("load", options)], upload, main=True
        )


def _columns(seen: Preview, key: str) -> dict[str, Any]:
    st.dataframe(seen.first_rows, hide_index=True, placeholder="")
    st.subheader("Confirm the columns")
    headers, chosen = list(seen.first_rows), {}
    for position, (field, header) in enumerate(seen.detected.items()):
        if position % _ACROSS == 0:
            row = st.columns(_ACROSS)
        options = [None, *headers]
        chosen[field] = row[position % _ACROSS].selectbox(
            plain(field).capitalize(),
            options,
            options.index(header),
            format_func=lambda header: "(none)" if header is None else header,
            key=f"{key} {field}",
        )
    if chosen.get("rating", "") is None:
        note("No column is taken as the rating. If one holds the passenger's stars for the ride, choose it above.")
    others = [header for header in headers if header not in chosen.values()]
    why = "Every other column becomes a factor. Leave out any that is filled in after the rating. Same as --ignore."
    left_out = st.multiselect("Columns to leave out", others, help=why, placeholder="None")
    turned_down = [header for header in seen.detected.values() if header in others and header not in left_out]
    mapping = {field: header for field, header in chosen.items() if header and header != seen.detected[field]}
    return {"mapping": mapping, "ignore": left_out, "factors": turned_down}


def _times(snapshot: Snapshot) -> dict[str, Any]:
    options: dict[str, Any] = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options["date_order"] = st.selectbox(
            "Dates like 01/02/2024", _DATE_ORDERS, format_func=_DATE_ORDERS.__getitem__
        )
        if not snapshot.manifest.record:
            zones = _zones()
            options["timezone"] = st.selectbox("The city's time zone", zones, None, placeholder="Times as written")
            options["source_timezone"] = st.selectbox("The file's time zone", zones, None, placeholder="The city's")
        options["allow_rejects"] = st.checkbox("Load even if over 5% of rows are unusable")
    return options


@st.cache_data(show_spinner=False)
def _zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())
