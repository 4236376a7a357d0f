"""The controls and sentences that every way of choosing an audience has.

No control's range or first value depends on another control, or changing one would change the other unasked.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app import cohort_form, job_panel
from app.address import bound
from app.text import aside, warn
from ridegraph.views.coupons import audience
from ridegraph.views.managing.messages import LABELS
from ridegraph.views.snapshot import Snapshot


@dataclass(frozen=True)
class Choice:
    """What the shared controls have settled, and the places that they leave for the rest.

    Attributes:
        everyone: Those who are eligible.
        candidates: The scores from which other controls take their first values. No control changes them.
        cost: What a coupon costs.
        holdout: The share that gets none.
        options: All that, as keywords of `Workspace.create_cohort`.
        answer: Where the page's answer goes.
        sizing: Where the controls for the audience's size go.
        picture: The place beside the controls.
    """

    everyone: audience.Eligible
    candidates: pd.Series
    cost: float
    holdout: float
    options: dict[str, Any]
    answer: DeltaGenerator
    sizing: DeltaGenerator
    picture: DeltaGenerator


def choose(snapshot: Snapshot, **source: Any) -> Choice:
    """Draw the shared controls and find who is eligible from a source. If nobody is, say so."""
    surveyed = audience.survey(snapshot, **source)
    answer, (controls, picture) = st.container(), st.columns([2, 3], gap="large")
    with controls:
        sizing = st.container()
        with st.container(horizontal=True):
            cost = st.number_input(LABELS["cost"], 0.01, value=1.0, step=0.5, width=160, **bound("cost"))
            holdout = cohort_form.holdout_input()
        with st.expander("Leave some out"):
            lapsed = st.number_input(LABELS["lapsed"], 1, 3650, None, placeholder="Any", **bound("lapsed"))
            cap = st.number_input(LABELS["cap"], 1, 100, None, placeholder="Any", **bound("cap"))
            filters = {"lapsed": lapsed, "cap": cap} | cohort_form.overlap_inputs(snapshot)
    with answer:
        survey, _ = job_panel.wait_for(surveyed, "Scoring passengers")
        everyone = audience.eligible(snapshot, surveyed, **{name: value for name, value in filters.items() if value})
        unfiltered = audience.eligible(snapshot, surveyed).scores
        if everyone.scores.empty:
            cohort_form.note_nobody(everyone.left_out)
    options = source | filters | {"cost": cost, "holdout": holdout}
    candidates = unfiltered if len(unfiltered) else survey.found.scores
    return Choice(everyone, candidates, cost, holdout, options, answer, sizing, picture)


def budget_input(choice: Choice) -> tuple[int, int]:
    """Ask for a budget, and return it with the size of the audience that it buys."""
    start = max(int(float(f"{len(choice.candidates) / 10:.1g}")), 1)
    budget = choice.sizing.number_input(LABELS["budget"], 1, None, start, max(start // 10, 1), **bound("budget"))
    return budget, audience.size_for_budget(budget, choice.cost, choice.holdout, len(choice.everyone.scores))


def hours_in_words(snapshot: Snapshot, choice: Choice) -> str:
    """Return the hours that an audience's scores are about, such as "the 36 hours from 02 May 2025, 18:00"."""
    return f"the {choice.everyone.hours:g} hours from {audience.now(snapshot):%d %B %Y, %H:%M}"


def say_left_out(choice: Choice) -> None:
    """Say who is not eligible, if anyone is not."""
    if choice.everyone.left_out:
        aside(f"Left out: {audience.left_out_in_words(choice.everyone.left_out)}.")


def offer_to_save(snapshot: Snapshot, choice: Choice, size: int, rule: dict[str, Any]) -> None:
    """Say who was left out, and draw the form that saves the best `size`. `rule` is the keyword that gives it."""
    everyone = choice.everyone
    say_left_out(choice)
    warn(audience.warnings(snapshot, everyone, everyone.scores.index[:size]))
    cohort_form.save(snapshot, choice.options | rule)


def figures(choice: Choice, size: int, more: dict[str, str]) -> None:
    """Draw an audience's size, its control arm, its cost, and `more` figures by their labels."""
    control = audience.control_size(size, choice.holdout)
    shown = {
        "Audience": f"{size:,}",
        "Held out": f"{control:,}",
        "Cost of coupons": f"{(size - control) * choice.cost:,.0f}",
    }
    with st.container(horizontal=True):
        for label, value in (shown | more).items():
            st.metric(label, value, border=True, width=175)
