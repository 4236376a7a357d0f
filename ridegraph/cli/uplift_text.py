"""The result of `uplift train`, in words and a table."""

from ridegraph.cli.terminal import preview
from ridegraph.results import UpliftResult

_SHARES = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
_PEOPLE = 10_000


def describe_uplift(result: UpliftResult) -> str:
    """Return whether the model tells people apart, its gains, and some points of its Qini curve."""
    people = "simulated people" if result.simulated else "people"
    verdict = "It cannot tell them apart, so `cohort create --uplift` will refuse it. Choose by intent instead."
    if result.tells_apart:
        verdict = f"It tells them apart, mostly by {', '.join(result.attributes[:4])}."
    gains = {
        "Over random": (result.gain, result.gain_low, result.gain_high),
        "Over intent": (result.gain_over_intent, result.gain_over_intent_low, result.gain_over_intent_high),
    }
    curve = result.to_frame().set_index("share").loc[list(_SHARES)].map(lambda extra: f"{round(_PEOPLE * extra):,}")
    table = curve.assign(
        reached=[f"{share:.0%}" for share in _SHARES], interval=curve["uplift_low"] + " to " + curve["uplift_high"]
    )
    headers = {"reached": "coupons to", "uplift": "by uplift", "interval": "95% interval", "intent": "by intent"}
    headers |= {"random": "at random"}
    lines = [
        f"Trained uplift run {result.run} on {result.treatment:,} treated {people} and {result.control:,} controls.",
        verdict,
        "",
        f"Gain in {result.outcome!r} for each coupon, averaged over all budgets, on people whom it had not seen:",
        *(f"  {name}  {g:+.3f} (95% interval {low:+.3f} to {high:+.3f})" for name, (g, low, high) in gains.items()),
        "",
        f"Qini curve: the extra {result.outcome!r} in an audience of {_PEOPLE:,}, when some of it gets the coupon.",
        preview(table[list(headers)].rename(columns=headers)),
    ]
    return "\n".join(lines)
