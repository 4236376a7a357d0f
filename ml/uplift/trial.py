"""A randomised trial, in the form that an uplift model learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Trial:
    """Each array has an entry for each member of each wave. Every wave has both arms.

    Attributes:
        attributes: What was known of the member before the arms were drawn, as columns of numbers or of text.
        treated: Whether they were drawn for the coupon.
        outcome: What they then did, as 1 or 0 or as an amount.
        wave: A number from 0 for their wave.
        person: A number from 0, which is the same for one person in several waves.
        intent: Their chance of riding with no coupon, if a model gave it before the arms were drawn.
    """

    attributes: pd.DataFrame
    treated: NDArray[np.bool_]
    outcome: Floats
    wave: NDArray[np.intp]
    person: NDArray[np.intp]
    intent: Floats | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def is_binary(self) -> bool:
        """Whether every outcome is 0 or 1."""
        return bool(np.isin(self.outcome, [0, 1]).all())

    @cached_property
    def chance(self) -> Floats:
        """Each member's chance of being treated, which is the treated share of their wave."""
        return self.wave_mean(self.treated.astype(float))

    def wave_mean(self, values: Floats) -> Floats:
        """Return, for each member, the mean of `values` over their wave."""
        return (np.bincount(self.wave, values) / np.bincount(self.wave))[self.wave]
