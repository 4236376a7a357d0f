"""How a wave was chosen and why candidates were left out, in words for the terminal and the app."""

from collections.abc import Mapping
from typing import Any

_SOURCES = {
    "intent": "Intent to ride",
    "uplift": "What a coupon would add",
    "random": "Chance",
    "near": "Last position within {km:g} km of {places}",
    "unhappy": "The chance that a ride of the last {days:g} days went badly",
    "at_risk": "Spend at risk in the next 30 days",
    "segment": "The segment {segment!r}",
    "cypher": "{cypher}",
    "ids": "A list of ids",
    "like": "Likeness to a list of passengers",
}
_REASONS = {
    "opted_out": "opted out",
    "forgotten": "forgotten",
    "not_yet_seen": "who had not appeared yet",
    "suppressed": "suppressed",
    "excluded": "in an excluded cohort",
    "open_booking": "with an open booking",
    "not_lapsed": "not lapsed",
    "not_active": "not active",
    "capped": "at the frequency cap",
    "open_wave": "in an open wave",
    "untried": "unlike those in the trial",
    "put_off": "whom a coupon would put off",
    "below_threshold": "below the threshold",
    "over_size": "beyond the size",
}


def source_in_words(definition: Mapping[str, Any]) -> str:
    """Return what a cohort's members were chosen by, or where its list came from if it says so."""
    return definition["origin"] or _SOURCES[definition["source"]].format(
        **definition, places=" or ".join(definition["near"])
    )


def left_out_in_words(left_out: Mapping[str, int]) -> str:
    """Return a phrase such as "3 opted out, 12 in an open wave", which is empty if nobody was left out."""
    return ", ".join(f"{count:,} {_REASONS[reason]}" for reason, count in left_out.items())
