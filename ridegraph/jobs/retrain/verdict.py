"""What became of one model on one night."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ml.promotion.gate import GateResult, Outcome

_REGROWN = 0.5  # choices are made again once the data has grown by this share of what they were made on


@dataclass
class Verdict:
    outcome: Outcome
    reason: str
    run: str | None  # the one that serves afterwards
    labels: int = 0  # that the models were compared on; else the unseen ones so far
    warm_start: bool = False
    judged_from: str | None = None
    contests: dict[str, GateResult] = field(default_factory=dict)  # by loss; the first decides, and any can reject

    @classmethod
    def of(cls, contests: dict[str, GateResult], tolerance: float, run: str, labels: int, noun: str) -> "Verdict":
        worse = [name for name, contest in contests.items() if contest.outcome(tolerance) == "reject"]
        name = (*worse, *contests)[0]
        contest = contests[name]
        outcome = contest.outcome(tolerance)
        conclusion = {
            "promote": "so it is better"
            if contest.difference_high < 0
            else f"so it is at most {100 * tolerance:g}% worse",
            "reject": "so it is worse",
            "wait": f"so it may yet be over {100 * tolerance:g}% worse" if tolerance else "so it may yet be worse",
        }[outcome]
        reason = (
            f"On {labels:,} {noun} that neither had seen, the candidate's {name} was {contest.candidate:.4f} against "
            f"the serving model's {contest.serving:.4f}. The difference lies between {contest.difference_low:+.4f} and "
            f"{contest.difference_high:+.4f}, {conclusion}."
        )
        return cls(outcome, reason, run, labels, contests=contests)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def choices_hold(summary: dict[str, Any], count: int) -> bool:
    """Whether a run's validated choices may be taken over, now that there are `count` labels in all."""
    chosen = summary.get("chosen_on")
    return chosen is not None and count - chosen["all"] <= _REGROWN * chosen["used"]
