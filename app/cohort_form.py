"""The form that saves some passengers as a cohort, and its fields that pages also show on their own."""

from typing import Any

import streamlit as st

from app import job_panel
from app.address import bound
from app.text import aside, counted, note
from ridegraph.views.background.jobs import Step
from ridegraph.views.coupons import audience
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.snapshot import Snapshot


def holdout_input() -> float:
    """Draw the field for the control arm's size, and return it as a share from 0 to 0.9."""
    why = "A random part of the cohort gets no coupon. Only comparing with them shows what the coupon did."
    return st.number_input(LABELS["holdout"], 0, 90, 10, 5, help=why, width=160, **bound("holdout")) / 100


def overlap_inputs(snapshot: Snapshot) -> dict[str, Any]:
    """Draw the fields about other cohorts' members, if there are any. Return them as keywords of `create_cohort`."""
    if not snapshot.cohorts:
        return {}
    why = "Nobody who has been in one of these, in any wave and either arm, is chosen."
    exclude = st.multiselect(
        LABELS["exclude"], list(snapshot.cohorts), placeholder="None", help=why, **bound("exclude")
    )
    why = (
        "Members of a cohort that is still being measured are left out, unless this is ticked. A coupon for those "
        "whom it holds out would hide its effect. Passengers who have opted out are always left out."
    )
    return {
        "exclude": tuple(exclude),
        "allow_overlap": st.checkbox(LABELS["allow-overlap"], help=why, **bound("overlap")),
    }


def save(snapshot: Snapshot, options: dict[str, Any]) -> None:
    """Draw the form, and start the job that saves the cohort when it is submitted.

    Args:
        snapshot: The workspace.
        options: The keywords of `Workspace.create_cohort` that the page has settled. Unless `holdout` is among them,
            the form asks for that and for whom to leave out.
    """
    if "holdout" not in options:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            holdout, filters = holdout_input(), overlap_inputs(snapshot)
        options = options | filters | {"holdout": holdout}
        if "ids" in options and not _can_choose_any(snapshot, options["ids"], filters):
            return
    now = audience.now(snapshot)
    with st.form("cohort form"):
        with st.container(horizontal=True):
            name = st.text_input("Cohort name", max_chars=100, width=260).strip()
            coupon = st.text_input("Coupon type", "standard", width=150).strip() or None
            why = f"Rides count from then. The data ends at {now:%Y-%m-%d %H:%M}. You can also set it after sending."
            earliest = now.ceil("min").to_pydatetime()
            sent = st.datetime_input(LABELS["at"], None, earliest, format="YYYY-MM-DD", help=why, width=220)
            hours = st.number_input(LABELS["horizon"], 1, 24 * 365, None, placeholder="As usual", width=150)
        submitted = st.form_submit_button("Save as a cohort", type="primary", disabled=job_panel.is_busy(snapshot))
    if submitted and not name:
        note("Give the cohort a name.", "warning")
    elif submitted and name in snapshot.cohorts:
        note(f"There is already a cohort {name!r}. Choose another name.", "warning")
    elif submitted:
        steps: list[Step] = [("create_cohort", options | {"name": name, "coupon": coupon, "horizon": hours})]
        if sent:  # in a step of its own, so that the members are those whom the page has shown
            steps.append(("set_sending_time", {"name": name, "at": sent.isoformat()}))
        job_panel.start(snapshot, "Saving the cohort", steps)


def note_nobody(left_out: dict[str, int]) -> None:
    """Say that nobody can be chosen, why, and which control would change that."""
    controls = {"excluded": "exclude", "not_lapsed": "lapsed", "capped": "cap", "open_wave": "allow-overlap"}
    change = " or ".join(f"“{LABELS[flag]}”" for reason, flag in controls.items() if reason in left_out)
    why = f" Left out: {audience.left_out_in_words(left_out)}." if left_out else ""
    note(f"Nobody can be chosen.{why}{f' Change {change}.' if change else ''}", "warning")


def _can_choose_any(snapshot: Snapshot, ids: list[str], filters: dict[str, Any]) -> bool:
    """Say how many of these passengers a cohort could take, and return whether it could take any."""
    eligible = audience.eligible_among(snapshot, ids, **filters)
    if eligible.scores.empty:
        note_nobody(eligible.left_out)
        return False
    left_out = f" Left out: {audience.left_out_in_words(eligible.left_out)}." if eligible.left_out else ""
    aside(f"{counted(len(eligible.scores), 'passenger')} can be chosen, less any with an open booking.{left_out}")
    return True
