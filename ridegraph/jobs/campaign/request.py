"""The options of a campaign report, and the check that they fit together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ridegraph.errors import InputError
from ridegraph.ingest.readers.frames import Source


@dataclass(frozen=True)
class ReportRequest:
    """What a campaign report is asked for. Options that contradict each other raise an `InputError`.

    Attributes:
        file: A file of outcomes. Without one, the outcomes come from the stored rides.
        cohorts: The saved cohorts that give the arms. Without any, the file gives them.
        arm: The file's column of arms. None means `arm`.
        control: The control arm's name in that column. None means `control`.
        outcomes: The file's columns to measure, or else any of `rode`, `rides`, `spend` and `requested`.
        by: What to break the results down by.
        wave: The file's column of waves. With a cohort, it may also be a wave's number or `latest`.
        plan: The share of participants that was planned for each arm.
        cost: What each coupon costs to send.
        cost_per_use: What each coupon costs if it is used.
        horizon: The hours in which stored rides count, in place of each wave's own.
        finished: Whether to leave out the waves whose hours the stored rides do not cover yet.
        encoding: The file's text encoding.
    """

    file: Source | None = None
    cohorts: Sequence[str] = ()
    arm: str | None = None
    control: str | None = None
    outcomes: Sequence[str] = ()
    by: Sequence[str] = ()
    wave: str | None = None
    plan: Mapping[str, float] = field(default_factory=dict)
    cost: float | None = None
    cost_per_use: float | None = None
    horizon: float | None = None
    finished: bool = False
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.file is None and not self.cohorts:
            raise InputError("There is nothing to report on. Name a FILE of outcomes, a --cohort, or both.")
        if self.file and not self.outcomes:
            raise InputError(f"Say which column of {self.file} holds the result, as in --outcome clicked.")
        if self.cohorts and (self.arm is not None or self.control is not None or self.plan):
            raise InputError("A saved cohort knows its own arms and plan. Leave out --arm, --control and --plan.")
        if self.file and len(self.cohorts) > 1:
            raise InputError("A file of outcomes is matched to one cohort. Give one --cohort.")
        if self.file and self.horizon is not None:
            raise InputError("--horizon limits the stored rides that count, and a FILE replaces them. Leave it out.")
        if self.file and self.finished:
            raise InputError("--finished goes by the stored rides, and a FILE replaces them. Leave it out.")
        if self.wave and not self.file and not (self.wave == "latest" or self.wave.isdecimal()):
            raise InputError("With no FILE, --wave takes a wave's number or `latest`. To compare waves, use --by wave.")
        for flag, amount in {"--cost": self.cost, "--cost-per-use": self.cost_per_use}.items():
            if amount is not None and not 0 <= amount < math.inf:
                raise InputError(f"{flag} {amount:g} is not an amount of money. Give 0 or more.")
        if self.horizon is not None and not 0 < self.horizon <= 24 * 365:
            raise InputError(f"--horizon {self.horizon:g} is out of range. Give hours, up to a year's.")
