"""Uploading a file, and confirming its columns."""

import zoneinfo
from typing import Any

import streamlit as st

from app import job_panel
from app.text import aside, counted, explained, note
from ridegraph.views.background.jobs import Upload
from ridegraph.views.names import plain
from ridegraph.views.snapshot import Snapshot
from ridegraph.views.upload import TABLE_NAMES, Preview, preview

_DATE_ORDERS = {None: "Work it out", "dmy": "Day first", "mdy": "Month first"}
_ENCODINGS = {
    "cp1252": "cp1252 (most files from Excel)",
    "cp1250": "cp1250 (Central European)",
    "cp1251": "cp1251 (Cyrillic)",
    "gbk": "gbk (Chinese)",
}
_ACROSS = 4


def show(snapshot: Snapshot, tables: list[str] = TABLE_NAMES) -> None:
    """Draw the upload box and, once it holds a file, the form that loads the file into one of `tables`."""
    if snapshot.manifest.simulated:
        note("This workspace holds the demo city. For your own rides, run: ridegraph app --workspace ANOTHER-FOLDER")
        return
    name = st.selectbox("The file holds", tables, width=240) if len(tables) > 1 else tables[0]
    # A new key empties the box once a file is in.
    file = st.file_uploader("File to load", key=f"upload {snapshot.manifest.record.get('loads')}")
    if file is None:
        if name == "rides":
            aside("A ride needs a driver or a passenger, a start time, and pickup coordinates. All else is optional.")
        return
    columns = st.container()
    options = {"table": name, "encoding": _encoding()} | _time_options(snapshot) | _rarer_options(name)
    upload, reading = Upload(file.name, file.getvalue()), {key: options[key] for key in ("encoding", "sheet")}
    key, below = f"{file.file_id} {name} {reading}", st.container()
    with columns, explained():  # a refusal goes above the fields that settle it
        if st.session_state.get("previewed", [None])[0] != key:
            st.session_state["previewed"] = key, preview(snapshot, upload, name, **reading)
        found = st.session_state["previewed"][1]
        options |= _columns(found, key)
        with below:
            label = f"Load {counted(found.rows, 'row')}"
            job_panel.button(snapshot, label, "Loading", [("load", options)], upload, main=True)


def _columns(found: Preview, key: str) -> dict[str, Any]:
    """Draw a file's first rows and a box for each field, and return the choices as `Workspace.load`'s keywords."""
    st.dataframe(found.first_rows, hide_index=True, placeholder="")
    st.subheader("Confirm the columns")
    for doubt in found.doubts:
        note(f"Choose below: RideGraph {doubt}." if doubt.startswith("cannot") else f"Check this: {doubt}.", "warning")
    headers, chosen = list(found.first_rows), {}
    for position, (field, header) in enumerate(found.detected.items()):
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
    turned_down = [header for header in others if header in found.detected.values()]
    left, right = st.columns(2)
    why = "Other columns become factors. Leave out any that is filled in after the rating. Same as --ignore."
    left_out = left.multiselect("Columns to leave out", others, turned_down, help=why, placeholder="None")
    why = "Tips, scores and the like are kept from the models, unless you name them here. Same as --factor."
    kept = [header for header in others if header not in left_out]
    factors = right.multiselect("Feedback to use as a factor", kept, help=why, placeholder="None")
    mapping = {field: header for field, header in chosen.items() if header and header != found.detected[field]}
    statuses = _statuses(found.statuses if "status" not in mapping else [], key) if chosen.get("status") else {}
    return {"mapping": mapping, "ignore": left_out, "factors": factors} | statuses


def _statuses(found: list[str], key: str) -> dict[str, list[str]]:
    """Ask which statuses mean a completed ride and which a cancelled one, and return both lists.

    Each box is labelled with its flag, since that is what a load asks for when it stops at an unknown status.
    """
    meanings = {"completed": "a ride took place", "cancelled": "no ride took place"}
    return {
        flag: box.multiselect(
            f"Statuses that mean {meaning} (`--{flag}`)",
            found,
            help="Needed only for a status that RideGraph does not know. It is remembered for later files.",
            placeholder="Choose or type any",
            accept_new_options=True,
            key=f"{key} {flag}",
        )
        for box, (flag, meaning) in zip(st.columns(2), meanings.items(), strict=True)
    }


def _encoding() -> str | None:
    return st.selectbox(
        "Text encoding (`--encoding`)",
        _ENCODINGS,
        None,
        format_func=lambda name: _ENCODINGS.get(name, name),
        help="Choose or type one if the file is refused as not UTF-8 or UTF-16. It is remembered for later files.",
        placeholder="UTF-8, UTF-16 or as before",
        accept_new_options=True,
        width=320,
    )


def _time_options(snapshot: Snapshot) -> dict[str, Any]:
    """Ask for the order of dates, for the time zones if this is the first load, and whether to allow rejects."""
    options: dict[str, Any] = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = "Dates like 01/02/2024"
        options["date_order"] = st.selectbox(label, _DATE_ORDERS, format_func=_DATE_ORDERS.__getitem__)
        if not snapshot.manifest.record:
            zones = _zones()
            options["timezone"] = st.selectbox("The city's time zone", zones, None, placeholder="Times as written")
            options["source_timezone"] = st.selectbox("The file's time zone", zones, None, placeholder="The city's")
        options["allow_rejects"] = st.checkbox("Load even if over 5% of rows are unusable")
    return options


def _rarer_options(table: str) -> dict[str, Any]:
    """Ask for the options that few files need. Each is labelled with its flag, which is what an error names."""
    fields = {"sheet": "Rides", "decimal": "comma", "point_order": "lon-lat"}
    fields |= {"rating_scale": "1-10"} if table == "rides" else {}
    fields |= {"as_of": "2024-01-31"} if table in ("drivers", "passengers") else {}
    with st.expander("If a message asks for another option"):
        boxes = st.columns(3) * 3
        typed = {
            name: box.text_input(f"`--{name.replace('_', '-')}`", placeholder=f"such as {example}").strip()
            for box, (name, example) in zip(boxes, fields.items(), strict=False)
        }
    return {name: value or None for name, value in typed.items()}


@st.cache_data(show_spinner=False)
def _zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())
