"""The files that were loaded: what became of their rows, why some were rejected, and undoing a load."""

import pandas as pd
import streamlit as st

from app import job_panel
from app.address import bound
from app.tables import table
from app.text import aside, counted, lead, note, warn
from ridegraph.views.managing import changes
from ridegraph.views.snapshot import Snapshot

_LISTED = ["at", "file", "table", "rows_read", "added", "updated", "unchanged", "rejected", "undone"]
_WARNINGS = 20


def show(snapshot: Snapshot) -> None:
    """Draw one load, which is the latest unless another is chosen, and then the table of all."""
    loads = changes.loads(snapshot)
    if loads.empty:
        lead("No file has been loaded yet.")
        return
    names = changes.load_names(snapshot)
    load = st.selectbox("Load", names, format_func=names.__getitem__, width=560, **bound("load"))
    _one(snapshot, load, loads[loads["load"] == load])
    st.subheader("All loads")
    table(loads[_LISTED], "loads")
    if snapshot.has_requests:
        _new_spots(snapshot)


def _one(snapshot: Snapshot, load: str, files: pd.DataFrame) -> None:
    totals, first = files[_LISTED[3:-1]].sum(), files.iloc[0]
    lead(
        f"This load read {counted(totals['rows_read'], 'row')} of {first['table']}: {changes.loaded_in_words(totals)}."
    )
    if files["undone"].all():
        note("It has been undone, or replaced by a later reading of the same file.")
    elif not files["undoable"].any():
        aside("It cannot be undone, as it only repeated an earlier load or is too old. Load the right values over it.")
    else:
        job_panel.asking_button(
            snapshot,
            "Undo this load",
            "Undoing the load",
            [("undo", {"load": load})],
            lambda: _say_undo(snapshot, load),
        )
    warn([line for text in files["warnings"] for line in text.splitlines()][:_WARNINGS])
    if len(rejected := changes.rejected_rows(snapshot, load)):
        st.subheader("Rejected rows")
        aside("Correct these in your file and load it again. Its other rows will not be doubled.")
        wide = {
            "reason": st.column_config.TextColumn("Reason", width=380),
            "text": st.column_config.TextColumn("The row as written"),
        }
        table(rejected, "rejected-rows", wide, first=["row", "reason", "text"])


def _say_undo(snapshot: Snapshot, load: str) -> None:
    report = job_panel.wait_for(changes.foreseen(snapshot, "undo", load), "Working out what would change")
    lead(f"This would take back {', '.join(report.files)}, with {changes.undone_in_words(report)}.")
    aside("Later loads stay. To get these rows back, you would need the file.")
    warn(report.warnings)


def _new_spots(snapshot: Snapshot) -> None:
    def say() -> None:
        lead(f"The {counted(snapshot.status.spots, 'spot')} will be replaced by new ones, drawn from all the rides.")
        aside(
            "They get new ids, so links and queries that name a spot stop working. Train the rating model afterwards."
        )

    with st.expander("Spots"):
        aside(
            "The spots were drawn from the first rides that were loaded. Draw them again if the city has outgrown them."
        )
        job_panel.asking_button(snapshot, "Draw new spots", "Drawing new spots", [("rebuild", {"new_grid": True})], say)
