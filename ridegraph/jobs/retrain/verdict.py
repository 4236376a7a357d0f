"""What a retrain decided about one model, in the form that its report stores. The rule is in `ml.promotion.gate`."""

from dataclasses import dataclass, field
from typing import Any

from ml.promotion.gate import GateResult, Outcome

_MOST_GROWTH = 0.5  # validation chooses again once the data has grown by this share of what it last chose on


@dataclass
class Verdict:
    """Whether a new model was promoted, rejected or must wait, and why.

    Attributes:
        reason: The explanation for the user.
        run: The run that serves afterwards.
        labels: How many labels the models were compared on, or, if too few have come, how many there are so far.
        warm_start: Whether the candidate began from the serving model's weights.
        judged_from: The local time at which the labels of the comparison begin.
        contests: The gate's result for each loss, by the loss's name.
    """

    outcome: Outcome
    reason: str
    run: str | None
    labels: int = 0
    warm_start: bool = False
    judged_from: str | None = None
    contests: dict[str, GateResult] = field(default_factory=dict)

    @classmethod
    def of(cls, results: dict[str, GateResult], tolerance: float, run: str, labels: int, noun: str) -> "Verdict":
        """Return the verdict on the gate's results. Any loss can reject the candidate, and otherwise the first decides.

        Args:
            results: The gate's result for each loss, by the loss's name.
            tolerance: The allowed relative rise in a loss.
            run: The serving run.
            labels: How many labels the models were compared on.
            noun: What the reason calls them, such as "ratings".
        """
        worse = [name for name, result in results.items() if result.outcome(tolerance) == "reject"]
        name = worse[0] if worse else next(iter(results))
        result = results[name]
        outcome, allowed = result.outcome(tolerance), f"{100 * tolerance:g}%"
        conclusion = {
            "promote": "so it is better" if result.difference_high < 0 else f"so it is at most {allowed} worse",
            "reject": "so it is worse",
            "wait": f"so it may yet be over {allowed} worse" if tolerance else "so it may yet be worse",
        }[outcome]
        reason = (
            f"On {labels:,} {noun} that neither had seen, the candidate's {name} was {result.candidate:.4f} against "
            f"the serving model's {result.serving:.4f}. The difference lies between {result.difference_low:+.4f} and "
            f"{result.difference_high:+.4f}, {conclusion}."
        )
        return cls(outcome, reason, run, labels, contests=results)


def choices_hold(summary: dict[str, Any], count: int) -> bool:
    """Return whether what validation chose for a run may be used again, now that there are `count` labels in all.

    `summary` is the run's run.json. Its `chosen_on` says how many labels there were when the choices were made, and how
    many were used. A run of `train` has none, so its choices are always made again.
    """
    chosen = summary.get("chosen_on")
    return chosen is not None and count - chosen["all"] <= _MOST_GROWTH * chosen["used"]
