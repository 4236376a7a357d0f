"""The saved cohorts: where each came from, when it was sent, and what its coupon did."""

from datetime import timedelta

import pandas as pd
import streamlit as st

from app import address, cohort_downloads, job_panel
from app.address import bound
from app.screens import campaign_results
from app.tables import table
from app.text import aside, counted, explained, lead, note
from ridegraph import Cohort
from ridegraph.views.coupons import campaigns
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.snapshot import Snapshot

_ALL = "All"
_HEADERS = {"treatment": "Get it", "control": "Held out", "is_open": "Still open"}


def show(snapshot: Snapshot) -> None:
    """Draw the chosen cohort with its results, and the table of all of them."""
    if not snapshot.cohorts:
        lead("No cohort is saved yet.")
        aside("Save one under “New audience”, from a selection on Embeddings, or from a result on the Cypher page.")
        return
    waves = campaigns.waves(snapshot)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox(LABELS["cohort"], waves["cohort"].unique(), width=280, **bound("cohort"))
        own, cohort, number = waves[waves["cohort"] == name], snapshot.cohorts[name], None
        if len(own) > 1:
            chosen = st.selectbox(LABELS["wave"], [_ALL, *own["wave"]], width=110, **bound("wave"))
            number = None if chosen == _ALL else int(chosen)
        cohort_downloads.show(snapshot, name, number or cohort.wave)
    wave = own[own["wave"] == (number or cohort.wave)].iloc[0]
    _facts(cohort, wave, is_one_of_several=len(own) > 1)
    results = st.container()
    st.subheader("Change this cohort")
    _changes(snapshot, cohort, wave, own)
    st.subheader("All cohorts")
    headers = {column: st.column_config.Column(header) for column, header in _HEADERS.items()}
    table(waves, "cohorts", headers | {"chosen_by": st.column_config.TextColumn("Chosen by", width=200)})
    with results, explained():
        campaign_results.show(snapshot, name, number, pools=len(own) > 1 and number is None)


def _facts(cohort: Cohort, wave: pd.Series, *, is_one_of_several: bool) -> None:
    """Say where the cohort came from, and who is in a wave and which hours it is measured over."""
    which = f"Wave {wave['wave']}, which the downloads hold: " if is_one_of_several else ""
    aside(
        f"{which}{wave['treatment']:,} get the coupon “{wave['coupon']}” and {wave['control']:,} are held out. Rides "
        f"count from {wave['sent']:%d %B %Y, %H:%M} to {wave['measured_until']:%d %B %Y, %H:%M}."
    )
    rules = cohort.definition
    cypher, excluded = rules["cypher"] or rules["origin_cypher"], ", ".join(rules["exclude"])
    source = "A query" if rules["cypher"] and not rules["origin"] else wave["chosen_by"]
    aside(f"Chosen by: {source}.{f' It leaves out {excluded}.' if excluded else ''}")
    if cypher:
        with st.expander("The query that it came from"):
            st.code(cypher, "cypher", wrap_lines=True)
            address.link("Open it on the Cypher page", address.to("cypher", tab="Your own", cypher=cypher))


def _changes(snapshot: Snapshot, cohort: Cohort, wave: pd.Series, own: pd.DataFrame) -> None:
    """Offer to set a wave's sending time, to draw the next wave, and to delete the cohort, whose waves are `own`."""
    name, number = cohort.name, int(wave["wave"])
    earliest = campaigns.earliest_sending_time(snapshot, name, number)
    latest = (own.loc[own["wave"] > number, "sent"] - timedelta(minutes=1)).min()
    start = max(wave["sent"].floor("min"), earliest)

    def say() -> None:
        members = counted(int(own["treatment"].sum() + own["control"].sum()), "member")
        lead(f"Cohort {name} will go, with its {counted(len(own), 'wave')} and {members}. Their rides stay.")
        aside("Its campaign can then no longer be measured, and this cannot be undone.")
        if own["is_open"].any():
            note("It is still being measured. Those whom it holds out could then get other coupons.", "warning")
        if others := [repr(other.name) for other in snapshot.cohorts.values() if _relies_on(other, name)]:
            note(f"No later wave of {' or '.join(others)} can then be drawn, as it is defined by this one.", "warning")

    with st.container(horizontal=True, vertical_alignment="bottom"):
        sent = st.datetime_input(
            LABELS["at"],
            start.to_pydatetime(),
            earliest.to_pydatetime(),
            None if pd.isna(latest) else max(latest, start).to_pydatetime(),
            format="YYYY-MM-DD",
            help="When the coupons really went out. It cannot be before the members were chosen.",
            key=f"sent {name} {number} {start}",
            width=220,
        )
        step = ("set_sending_time", {"name": name, "wave": number, "at": sent.isoformat()})
        job_panel.button(snapshot, "Set the sending time", "Setting the sending time", [step], disabled=sent == start)
        if campaigns.can_draw_next_wave(snapshot, cohort):
            job_panel.button(snapshot, "Draw the next wave", "Drawing the wave", [("refresh_cohort", {"name": name})])
        steps = [("delete_cohort", {"name": name})]
        job_panel.asking_button(snapshot, "Delete this cohort", "Deleting the cohort", steps, say)


def _relies_on(other: Cohort, name: str) -> bool:
    return other.name != name and name in (*other.definition["exclude"], other.definition["same_size_as"])
