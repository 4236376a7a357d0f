"""What people ask for: to get no coupons, or to be forgotten. The ids that are typed here never go into the address."""

import streamlit as st

from app import job_panel
from app.screens.add_data import encoding_input
from app.tables import table
from app.text import aside, counted, explained, lead, note, warn
from ridegraph.views.background.jobs import Upload
from ridegraph.views.managing import changes
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.snapshot import Snapshot

_NAMED = 10


def opt_outs(snapshot: Snapshot) -> None:
    """Draw the list of passengers who have opted out of coupons, and the form that adds to it and takes from it."""
    listed = changes.opt_outs(snapshot)
    lead(f"{counted(len(listed), 'passenger')} {'has' if len(listed) == 1 else 'have'} opted out of coupons and calls.")
    aside("They are left out of every new cohort and call list, and out of the lists to send of those already saved.")
    form = st.container(width=560)
    with st.container(width=560):
        if len(listed):
            table(listed, "opt-outs")
    with form, explained():
        ids = _typed_ids(snapshot, "Passenger ids, one on each line")
        if file := st.file_uploader("Or a file of ids", key=f"opt-outs {_version(snapshot)}"):
            ids = list(dict.fromkeys(ids + changes.ids_in(Upload(file.name, file.getvalue()), encoding_input())))
        on_it = changes.opted_out(snapshot, ids)

        def say() -> None:
            lead(f"{counted(len(on_it), 'passenger')} may then get coupons and calls again: {_named(on_it)}.")

        with st.container(horizontal=True):
            adding, removing = [("suppress", {"ids": ids})], [("unsuppress", {"ids": on_it})]
            job_panel.button(
                snapshot, "Add to the opt-outs", "Adding opt-outs", adding, main=True, disabled=len(ids) == len(on_it)
            )
            job_panel.asking_button(
                snapshot, "Remove from the opt-outs", "Removing opt-outs", removing, say, disabled=not on_it
            )


def forget(snapshot: Snapshot) -> None:
    """Draw the form that erases people, and that lets later loads bring them back."""
    lead("Erase a passenger or a driver from the rides, the graph, cohorts, models and saved queries, for good.")
    aside("Later loads leave their rows out. You are told what would go before anything does.")
    entity = str(st.radio(LABELS["entity"], ["passenger", "driver"], format_func=str.title, horizontal=True))
    with st.container(width=560):
        ids = _typed_ids(snapshot, "Their ids, one on each line")

    def say() -> None:
        task = changes.foreseen(snapshot, "forget", *ids, entity=entity)
        report = job_panel.wait_for(task, "Finding their rows")
        lead(f"Forgetting {counted(report.people, entity)} ({_named(ids)}) erases {changes.erased_in_words(report)}.")
        note(
            "This cannot be undone. Copies outside the workspace, such as your exports and downloads, stay.", "warning"
        )
        warn(report.warnings)

    with st.container(horizontal=True):
        steps = [("forget", {"*": ids, "entity": entity})]
        job_panel.asking_button(snapshot, "Forget them", "Forgetting", steps, say, disabled=not ids)
        if known := changes.forgotten(snapshot, entity, ids):
            job_panel.button(snapshot, "Readmit them", "Readmitting", [("readmit", {"*": known})])
    if known:
        aside(f"Forgotten already: {_named(known)}. Once they are readmitted, later loads bring their rows back.")


def _typed_ids(snapshot: Snapshot, label: str) -> list[str]:
    """Draw a box for ids, which a change to the workspace empties, and return the distinct ones."""
    lines = st.text_area(label, height=100, key=f"{label} {_version(snapshot)}").splitlines()
    return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def _version(snapshot: Snapshot) -> int:
    return hash(snapshot.manifest.model_dump_json())


def _named(ids: list[str]) -> str:
    return ", ".join(ids[:_NAMED]) + (f" and {len(ids) - _NAMED:,} more" if len(ids) > _NAMED else "")
