"""The results of the `cohort` commands, in words and as JSON."""

import math
from typing import Any

from ridegraph.cli.terminal import preview
from ridegraph.jobs.cohorts.reasons import left_out_in_words, source_in_words
from ridegraph.results import Cohort, TrialPlan


def summary(cohort: Cohort) -> dict[str, Any]:
    """Return a cohort's fields for `--json`, without its table of members."""
    return {name: value for name, value in vars(cohort).items() if name != "members"}


def describe_cohort(cohort: Cohort) -> str:
    """Return how a wave was chosen, who was left out, its two arms, and the lift that it can detect."""
    rules, scores = cohort.definition, cohort.members["score"]
    chosen = source_in_words(rules)
    if scores.count():
        chosen += f", scoring {scores.min():,.3f} to {scores.max():,.3f}" + (
            f" in run {cohort.run}" if cohort.run else ""
        )
    spend = f", costing {cohort.treatment * rules['cost']:,.2f} in all" if rules["cost"] else ""
    lines = {
        "Chosen by": chosen,
        **({"Its query": " ".join(rules["origin_cypher"].split())} if rules["origin_cypher"] else {}),
        **{f"The {group}": sentence for group, sentence in cohort.travel.items()},
        "Left out": left_out_in_words(cohort.left_out) or "Nobody",
        "Treatment arm": f"{cohort.treatment:,}, with coupon {rules['coupon']!r}{spend}",
        "Control arm": f"{cohort.control:,}, with nothing",
        "Measured over": f"{cohort.horizon:g} hours from {cohort.at}",
        "Can detect": _power(cohort),
    }
    if extra := cohort.expected_extra_rides:
        price = f", at {cohort.treatment * rules['cost'] / extra:,.2f} each" if rules["cost"] else ""
        lines["Should add"] = f"About {extra:,.0f} extra rides{price}"
    if better := cohort.larger_holdout:
        reach = ", though the coupons would reach further down the ranking" if scores.count() else ""
        lines["At no cost"] = (
            f"--holdout {better['holdout']:g} would give {better['control']:,} controls, and detect about "
            f"{_points(better['detectable_lift'])}{reach}"
        )
    wave = f", wave {cohort.wave}" if cohort.wave > 1 else ""
    passengers = "simulated passengers" if cohort.simulated else "passengers"
    title = f"Cohort {cohort.name!r}{wave}: {cohort.size:,} {passengers}"
    return "\n".join([title, *(f"  {label:<16}{value}" for label, value in lines.items())])


def describe_cohorts(cohorts: list[Cohort]) -> str:
    """Return a table with a row for each wave, or a hint if there are none."""
    import pandas as pd

    rows = [
        {
            "name": cohort.name,
            "wave": cohort.wave,
            "at": cohort.at,
            "source": cohort.definition["source"],
            "coupon": cohort.definition["coupon"],
            "treatment": cohort.treatment,
            "control": cohort.control,
            "can detect": _points(cohort.detectable_lift) if cohort.detectable_lift else "",
        }
        for cohort in cohorts
    ]
    return preview(pd.DataFrame(rows)) if rows else "No cohorts yet. Save one with `ridegraph cohort create NAME`."


def describe_plan(plan: TrialPlan, flags: list[str]) -> str:
    """Return a planned trial, what each holdout would buy, and the command that starts it with these `flags`."""
    import pandas as pd

    if plan.lift is None:
        return f"The budget buys {plan.coupons:,} coupons, which is too few to detect any lift. Raise --budget."
    passengers = "simulated passengers" if plan.simulated else "passengers"
    spend = f", costing {plan.cost:,.2f}" if plan.cost else ""
    lines = {
        "People": f"{plan.people:,}, or {plan.people_adjusted:,} to judge by the lift adjusted for earlier riding",
        "Waves": f"{plan.waves:,} of {plan.size:,} members, from the {plan.eligible:,} {passengers} who are eligible",
        "Holdout": f"{plan.holdout:.0%}, which is {plan.people - plan.coupons:,} controls",
        "Coupons": f"{plan.coupons:,}{spend}{', which is over the budget' if plan.within_budget is False else ''}",
    }
    title = (
        f"To detect a rise of {_points(plan.lift)} in the share who ride within {plan.horizon:g} hours, from an "
        f"expected {plan.expected_rate:.1%}, four times in five:"
    )
    sections = ["\n".join([title, *(f"  {label:<9}{value}" for label, value in lines.items())])]
    if plan.holdouts:
        table = pd.DataFrame(
            {"holdout": f"{row['holdout']:.0%}"}
            | {name: f"{row[name]:,}" for name in ("coupons", "control", "waves")}
            | {"can detect": _points(row["detectable_lift"]), "adjusted": _points(row["detectable_lift_adjusted"])}
            for row in plan.holdouts
        )
        sections.append(f"A control costs nothing. With each holdout, the budget buys:\n{preview(table)}")
    flags = [*flags, f"--size {plan.size}", f"--holdout {plan.holdout:g}"]
    flags += [f"--every {math.ceil(plan.horizon / 24) + 1}"] * (plan.waves > 1)
    start = f"To start it:\n  ridegraph cohort create NAME {' '.join(flags)}"
    if plan.waves > 1:
        start += f"\nAfter wave {plan.waves:,}, stop it with `ridegraph cohort repeat NAME --every 0`."
    return "\n\n".join([*sections, start])


def _points(lift: float | None) -> str:
    return "nothing" if lift is None else f"{100 * lift:.{1 if lift >= 0.001 else 3}f} points"


def _power(cohort: Cohort) -> str:
    """Return the smallest lift that the wave can detect, or why there is no such figure."""
    if not cohort.control:
        return "Nothing: with no control arm, the coupon's effect cannot be measured"
    if cohort.expected_rate is None:
        return f"Unknown, with under {cohort.horizon:g} hours of earlier rides to go by"
    if cohort.detectable_lift is None:
        return "Nothing: the arms are too small. Take more passengers, raise --holdout, or pool several waves"
    return (
        f"A rise of {_points(cohort.detectable_lift)} or more in the share who ride, from an expected "
        f"{cohort.expected_rate:.1%} (80% power)"
    )
