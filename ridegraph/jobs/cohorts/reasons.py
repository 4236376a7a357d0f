"""Why candidates were left out of a wave, in words for the terminal and the app."""

from ridegraph.results import Cohort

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


def left_out_in_words(cohort: Cohort) -> str:
    """Return a phrase such as "3 opted out, 12 in an open wave", which is empty if nobody was left out."""
    return ", ".join(f"{count:,} {_REASONS[reason]}" for reason, count in cohort.left_out.items())
