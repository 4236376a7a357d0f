"""Long work: starting a job, asking before one that destroys, the panel that follows it, and waiting for a task."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import streamlit as st

from app import address, cohort_downloads
from app.text import aside, explained, note, warn
from ridegraph.views.background.jobs import Job, Jobs, Step, Upload
from ridegraph.views.background.tasks import Task
from ridegraph.views.snapshot import Snapshot

_Result = TypeVar("_Result")
_OPEN_WARNINGS = 3
_BUSY = "Another job is running. Wait for it, or stop it at the top of the page."


def is_busy(snapshot: Snapshot) -> bool:
    """Return whether a job is running, so that no other can start."""
    return Jobs(snapshot.workspace.path).running() is not None


def button(
    snapshot: Snapshot,
    label: str,
    title: str,
    steps: Sequence[Step],
    upload: Upload | None = None,
    *,
    main: bool = False,
    disabled: bool = False,
) -> None:
    """Draw a button that starts a job, as `start` does. It is disabled while a job runs, and coloured if `main`."""
    busy = is_busy(snapshot)
    if st.button(label, type="primary" if main else "secondary", disabled=busy or disabled, help=_BUSY * busy or None):
        start(snapshot, title, steps, upload)


def asking_button(
    snapshot: Snapshot,
    label: str,
    title: str,
    steps: Sequence[Step],
    say: Callable[[], None],
    *,
    disabled: bool = False,
) -> None:
    """Draw a button for a job that destroys something. It opens a dialog, and the job starts only if that is confirmed.

    Args:
        snapshot: The workspace.
        label: The button's label, and the dialog's title.
        title: What the panel calls the job.
        steps: Its steps.
        say: Writes what will go. If it raises a `RideGraphError`, that is shown, and nothing can be confirmed.
        disabled: Whether the button is disabled even when no job runs.
    """

    @st.dialog(f"{label}?", width="medium")
    def ask() -> None:
        with explained():
            say()
            with st.container(horizontal=True):
                if st.button(f"Yes, {label[0].lower()}{label[1:]}", type="primary"):
                    start(snapshot, title, steps)
                if st.button("Cancel"):
                    st.rerun()

    busy = is_busy(snapshot)
    if st.button(label, disabled=busy or disabled, help=_BUSY * busy or None):
        ask()


def start(snapshot: Snapshot, title: str, steps: Sequence[Step], upload: Upload | None = None) -> None:
    """Start a job and redraw the page at its panel, or show why it cannot start. See `Jobs.start` for the arguments."""
    with explained():
        Jobs(snapshot.workspace.path).start(title, steps, upload)
        st.session_state["show_job"] = True
        st.rerun()


def wait_for(task: Task[_Result], doing: str) -> _Result:
    """Return a task's result, and show its progress meanwhile. `doing` names the work until the task does."""
    task.restart_if_broken()
    place, started = st.empty(), time.monotonic()
    while not task.has_ended(0.3):  # each drawing lets Streamlit leave for a newer click
        place.progress(task.share, f"{task.stage or doing}, {time.monotonic() - started:.0f} s so far")
    place.empty()
    return task.result()


def show(snapshot: Snapshot) -> None:
    """Draw the latest job's progress or outcome.

    An outcome stays until it is dismissed or its reader goes to another page. A failure also goes once the workspace
    has changed.
    """
    jobs = Jobs(snapshot.workspace.path)
    job = jobs.latest()
    if job is None:
        return
    if job.state != "running":
        first_seen_on = st.session_state.setdefault(f"job {job.started} seen on", st.context.url)
        if first_seen_on != st.context.url or (job.state != "done" and jobs.is_overtaken()):
            jobs.dismiss()
            return
    with st.container(border=True, key="job"):
        if job.state == "running":
            with st.container(horizontal=True, vertical_alignment="top"):
                with st.container():
                    _follow(jobs)
                st.button("Stop", on_click=jobs.stop)  # in the fragment, a click would wait for a page that is drawing
        else:
            _ended(snapshot, jobs, job)
    if st.session_state.pop("show_job", False):  # the button may be far down the page
        script = f'<script>document.querySelector("h1").scrollIntoView({{block: "end"}}) // {job.started}\n</script>'
        st.html(script, unsafe_allow_javascript=True)


@st.fragment(run_every=1)
def _follow(jobs: Jobs) -> None:
    job = jobs.running()
    if job is None:
        st.rerun()
    note(f"{job.title}: {job.stage}")
    st.progress(job.share or 0.0)
    aside(f"{time.time() - job.started:.0f} s so far. It goes on if you leave or reload this page.")


def _ended(snapshot: Snapshot, jobs: Jobs, job: Job) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if job.state == "done":
            note(job.message, "success")
        elif job.state == "stopped":
            note(f"{job.title} was stopped. {job.message}")
        else:
            note(f"{job.title} did not finish. {job.message}", "error")
        st.button("Dismiss", on_click=jobs.dismiss)
    if job.cohort in snapshot.cohorts:
        with st.container(horizontal=True, vertical_alignment="center"):
            cohort_downloads.show(snapshot, job.cohort, snapshot.cohorts[job.cohort].wave, "new cohort")
            address.link("Open the cohort", address.to("cohorts", show="Saved cohorts", cohort=job.cohort))
    if job.rejects:
        address.link("See the rejected rows and their reasons", address.to("data", view="Loads"))
    warn(job.warnings[:_OPEN_WARNINGS])
    if more := job.warnings[_OPEN_WARNINGS:]:
        with st.expander(f"More warnings ({len(more)})"):
            warn(more)
