"""Starting a job, and the panel that follows it on every page."""

import time
from collections.abc import Sequence

import streamlit as st

from app import cohort_downloads
from app.text import aside, explained, note, warn
from ridegraph.views.background.jobs import Job, Jobs, Step, Upload
from ridegraph.views.snapshot import Snapshot


def button(
    snapshot: Snapshot,
    label: str,
    title: str,
    steps: Sequence[Step],
    upload: Upload | None = None,
    *,
    main: bool = False,
) -> None:
    """Draw a button that starts a job, as `start` does. It is disabled while a job runs, and coloured if `main`."""
    is_busy = Jobs(snapshot.workspace.path).running() is not None
    if st.button(label, type="primary" if main else "secondary", disabled=is_busy):
        start(snapshot, title, steps, upload)


def start(snapshot: Snapshot, title: str, steps: Sequence[Step], upload: Upload | None = None) -> None:
    """Start a job and redraw the page at its panel, or show why it cannot start. See `Jobs.start` for the arguments."""
    with explained():
        Jobs(snapshot.workspace.path).start(title, steps, upload)
        st.session_state["show_job"] = True
        st.rerun()


def show(snapshot: Snapshot) -> None:
    """Draw the latest job's progress or outcome, unless it has been dismissed."""
    jobs = Jobs(snapshot.workspace.path)
    job = jobs.latest()
    if job is None:
        return
    with st.container(border=True, key="job"):
        if job.state == "running":
            _follow(jobs)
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
    with st.container(horizontal=True, vertical_alignment="center"):
        note(f"{job.title}: {job.stage}")
        st.button("Stop", on_click=jobs.stop)
    st.progress(job.share or 0.0)
    aside(f"{time.time() - job.started:.0f} s so far. It goes on if you leave or reload this page.")


def _ended(snapshot: Snapshot, jobs: Jobs, job: Job) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if job.state == "done":
            note(job.message, "success")
        else:
            note(f"{job.title} did not finish. {job.message}", "error")
        if job.cohort in snapshot.cohorts:
            cohort_downloads.show(snapshot, job.cohort, "new cohort")
        st.button("Dismiss", on_click=jobs.dismiss)
    if job.warnings:
        with st.expander(f"Warnings ({len(job.warnings)})"):
            warn(job.warnings)
