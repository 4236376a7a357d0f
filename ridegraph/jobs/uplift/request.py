"""The options of `uplift train`, and what it reads from either kind of trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ml.uplift.trial import Trial
from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import Source


@dataclass(frozen=True)
class UpliftRequest:
    """What to learn from. Options that contradict each other raise an `InputError`.

    Attributes:
        file: A trial with a row for each person. Without one, the finished cohorts are the trial.
        cohorts: The cohorts to learn from. Without any, they are those of the coupon that was tried most.
        arm: The file's column of arms. None means `arm`.
        control: The control arm's name in that column. None means `control`.
        treatment: The treated arm to learn about, if the file has several.
        outcome: The file's column of results, or else `rode` or `rides`.
        ignore: The attributes to leave out.
        seed: Deals people into folds.
        encoding: The file's text encoding.
    """

    file: Source | None = None
    cohorts: Sequence[str] = ()
    arm: str | None = None
    control: str | None = None
    treatment: str | None = None
    outcome: str | None = None
    ignore: Sequence[str] = ()
    seed: int = 0
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.file and self.cohorts:
            raise InputError("A FILE and --cohort each give the trial. Give one.")
        if self.file and not self.outcome:
            raise InputError(f"Say which column of {self.file} holds the result, as in --outcome rode.")
        if not self.file and (self.arm, self.control, self.treatment) != (None, None, None):
            raise InputError("--arm, --control and --treatment describe a FILE. Name one, or leave them out.")
        if not self.file and self.outcome not in (None, "rode", "rides"):
            raise InputError(f"Cohorts teach no outcome {self.outcome!r}. Choose --outcome from rode and rides.")
        if self.seed < 0:
            raise InputError(f"--seed {self.seed} is below zero. Give 0 or more.")


@dataclass(frozen=True)
class FoundTrial:
    """A trial, and what its reader has to tell.

    Attributes:
        outcome: The outcome's name.
        facts: Entries for the run's run.json, which say how to find the same attributes again.
        left_out: The attributes that may not be used, each with a clause that says why.
        warnings: Anything else that the user should know.
    """

    trial: Trial
    outcome: str
    facts: dict[str, Any]
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
