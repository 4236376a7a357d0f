"""Uploading a file, confirming its columns, and checking it before it is loaded."""

import zoneinfo
from datetime import date
from typing import Any

import streamlit as st

from app import job_panel
from app.text import aside, counted, explained, lead, note, warn
from ridegraph import RideGraphError
from ridegraph.views.background import tasks
from ridegraph.views.background.jobs import Upload
from ridegraph.views.managing.changes import loaded_in_words
from ridegraph.views.managing.messages import COLUMNS_HEADING, DATE_ORDERS, LABELS, TIMES_ARE_RIGHT, field_label
from ridegraph.views.managing.upload import TABLE_NAMES, TIME_FIELDS, Preview, preview
from ridegraph.views.snapshot import Snapshot

_TABLES = {"queries": "Map searches", "pois": "Places of interest"}
_ENCODINGS = {
    "cp1252": "cp1252 (most files from Excel)",
    "cp1250": "cp1250 (Central European)",
    "cp1251": "cp1251 (Cyrillic)",
    "gbk": "gbk (Chinese)",
}
_WARNINGS = 10


def show(snapshot: Snapshot, tables: list[str] = TABLE_NAMES) -> None:
    """Draw the upload box and, once it holds a file, the form that loads the file into one of `tables`."""
    if snapshot.manifest.simulated:
        _offer_to_remove_demo(snapshot)
        return
    name = tables[0]
    if len(tables) > 1:
        name = st.selectbox(
            LABELS["table"], tables, format_func=lambda name: _TABLES.get(name, name.title()), width=240
        )
    # A new key empties the box once a file is in.
    file = st.file_uploader("File to load", key=f"upload {snapshot.manifest.record.get('loads')}")
    if file is None:
        if name == "rides":
            aside("A ride needs a driver or a passenger, a start time, and pickup coordinates. All else is optional.")
        return
    columns = st.container()
    options: dict[str, Any] = {"table": name} | _reading_options(snapshot, name)
    upload, reading = Upload(file.name, file.getvalue()), {key: options[key] for key in ("encoding", "sheet")}
    key, below, times_are_right = f"{file.file_id} {name} {reading}", st.container(), options.pop("times_are_right")
    with columns, explained():  # a refusal goes above the fields that settle it
        if st.session_state.get("previewed", [None])[0] != key:
            st.session_state["previewed"] = key, preview(snapshot, upload, name, **reading)
        found = st.session_state["previewed"][1]
        options |= _columns(found, key, times_are_right=times_are_right)
        with below:
            _check_and_load(snapshot, upload, key, options, found.rows)


def _offer_to_remove_demo(snapshot: Snapshot) -> None:
    def say() -> None:
        status = snapshot.status
        models = counted(
            len(snapshot.manifest.runs + snapshot.manifest.intent_runs + snapshot.manifest.uplift_runs), "model"
        )
        cohorts = counted(len(status.cohorts), "cohort")
        lead(f"The demo city will go, with its {counted(status.rides, 'ride')}, {models} and {cohorts}.")
        aside("So will any file that was loaded into it. Saved queries and opt-outs stay.")

    note("This workspace holds the demo city, which must not be mixed with your own rides. Remove it to load those.")
    job_panel.asking_button(snapshot, "Remove the demo city", "Removing the demo city", [("remove_demo", {})], say)


def _check_and_load(snapshot: Snapshot, upload: Upload, file: str, options: dict[str, Any], rows: int) -> None:
    """Try the load without storing anything, say what it would do, and offer it only if it would work.

    A check that takes long waits for its button, since every change to the form outdates it.
    """
    options["allow_rejects"] = st.checkbox(
        LABELS["allow-rejects"], help="A file is refused if over 5% of its rows are unusable."
    )
    key = file, options, snapshot.manifest
    if st.session_state.get("checked", [None])[0] != key:
        if (upload.is_large or tasks.is_large(snapshot)) and not st.button("Check the file", type="primary"):
            return
        st.session_state["checked"] = key, tasks.ask(snapshot, "load", upload, dry_run=True, **options)
    try:
        report = job_panel.wait_for(st.session_state["checked"][1], "Checking the file")
    except RideGraphError as error:
        note(str(error), "error")
        return
    warn(report.warnings[:_WARNINGS])
    replaces = " It replaces the earlier load of this file." if report.replaced else ""
    note(f"The file can be loaded. Its rows would be {loaded_in_words(report)}.{replaces}")
    label = f"Load {counted(rows - report.rejected, 'row')}"
    job_panel.button(snapshot, label, "Loading", [("load", options)], upload, main=True)


def _columns(found: Preview, key: str, *, times_are_right: bool) -> dict[str, Any]:
    """Draw a file's first rows and a box for each field, and return the choices as `Workspace.load`'s keywords."""
    st.dataframe(found.first_rows, hide_index=True, placeholder="")
    st.subheader(COLUMNS_HEADING)
    headers, chosen = list(found.first_rows), {}
    with st.container(horizontal=True):
        for field, header in found.detected.items():
            options = [None, *headers]
            chosen[field] = st.selectbox(
                field_label(field),
                options,
                options.index(header),
                format_func=lambda header: "(none)" if header is None else header,
                accept_new_options=field in TIME_FIELDS,  # such as year+month+day+hour
                key=f"{key} {field}",
                width=200,
            )
    if chosen.get("rating", "") is None:
        note("No column is taken as the rating. If one holds the passenger's stars, choose it under “Rating”.")
    others = [header for header in headers if header not in chosen.values()]
    turned_down = [header for header in others if header in found.detected.values()]
    left, right = st.columns(2)
    why = "Other columns become factors. Leave out any that is filled in after the rating."
    left_out = left.multiselect(LABELS["ignore"], others, turned_down, help=why, placeholder="None")
    why = "Tips, scores, contact details and the like are kept from the models, unless you name them here."
    kept = [header for header in others if header not in left_out]
    factors = right.multiselect(LABELS["factor"], kept, help=why, placeholder="None")
    mapping = {
        field: header
        for field, header in chosen.items()
        if header and (header != found.detected[field] or (times_are_right and field in TIME_FIELDS))
    }
    statuses = _statuses(found.statuses if "status" not in mapping else [], key) if chosen.get("status") else {}
    return {"mapping": mapping, "ignore": left_out, "factors": factors} | statuses


def _statuses(found: list[str], key: str) -> dict[str, list[str]]:
    """Ask which statuses mean a completed ride and which a cancelled one, and return both lists."""
    return {
        meaning: box.multiselect(
            LABELS[meaning],
            found,
            help="Needed only for a status that RideGraph does not know. It is remembered for later files.",
            placeholder="Choose or type any",
            accept_new_options=True,
            key=f"{key} {meaning}",
        )
        for box, meaning in zip(st.columns(2), ("completed", "cancelled"), strict=True)
    }


def encoding_input() -> str | None:
    """Draw the box for an uploaded file's text encoding, and return what it holds."""
    return st.selectbox(
        LABELS["encoding"],
        _ENCODINGS,
        None,
        format_func=lambda name: _ENCODINGS.get(name, name),
        help="Choose or type one if the file is refused as not UTF-8 or UTF-16.",
        placeholder="UTF-8 or as before",
        accept_new_options=True,
        width=200,
    )


def _reading_options(snapshot: Snapshot, table: str) -> dict[str, Any]:
    """Ask how the file is written, and return that as `Workspace.load`'s keywords and `times_are_right`."""
    options: dict[str, Any] = {}

    def choose(flag: str, choices: Any, empty: str = "Work it out", **more: Any) -> None:
        options[flag.replace("-", "_")] = st.selectbox(
            LABELS[flag], choices, None, placeholder=empty, width=200, **more
        )

    with st.container(horizontal=True, vertical_alignment="bottom"):
        options["encoding"] = encoding_input()
        choose("date-order", DATE_ORDERS, format_func=DATE_ORDERS.__getitem__, help="For a date such as 01/02/2024.")
        if not snapshot.record.row_counts():
            choose("timezone", _zones(), "Times as written")
        if options.get("timezone") or snapshot.manifest.rules.timezone:
            choose("source-timezone", _zones(), "The city's or as before")
        if table in ("drivers", "passengers"):
            why = "For rows with no date. Without it they count from today, and so apply to no stored ride."
            day = st.date_input(LABELS["as-of"], None, date(1990, 1, 1), format="YYYY-MM-DD", help=why, width=200)
            options["as_of"] = day and day.isoformat()
    with (
        st.expander("If a message asks for another choice"),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        options["sheet"] = st.text_input(LABELS["sheet"], placeholder="such as Rides", width=200).strip() or None
        choose("decimal", ["point", "comma"])
        choose("point-order", ["lat-lon", "lon-lat"])
        if table == "rides":
            choose("rating-scale", ["1-5", "1-10", "0-10"], accept_new_options=True)
        options["times_are_right"] = st.checkbox(TIMES_ARE_RIGHT)
    return options


@st.cache_data(show_spinner=False)
def _zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())
