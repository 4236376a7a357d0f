"""The last step of a rating model, fitted on validation rides: mixing networks with trees, and calibrating the odds."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.optimize import minimize

from ml.factors.featuriser import Targets

Outputs = NDArray[np.float32]  # [..., rows, 2]: the rating, and the log-odds that it is an unhappy one
_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)  # the most even first
_CALIBRATION_PRIOR_SD = np.array([0.25, 0.2])  # of the shift and of the slope


class Blend(BaseModel, frozen=True):
    """A weighted mean of the networks' and the trees' outputs, followed by Platt scaling of the unhappy log-odds.

    The log-odds z become centre + shift + slope * (z - centre). The default blend changes nothing.

    Attributes:
        tree_shares: The trees' weight in the rating, and in the log-odds.
        centre: The mean log-odds of the validation rides.
    """

    tree_shares: tuple[float, float] = (0.0, 0.0)
    centre: float = 0.0
    shift: float = 0.0
    slope: float = 1.0

    @classmethod
    def choose(cls, networks: Outputs, trees: Outputs, targets: Targets) -> Self:
        """Return, for each output, the most even mix whose loss is within two standard errors of the least.

        A few hundred ratings seldom show which of two close models is better, and their mean is then the safer bet. All
        three arguments are [rides, 2].
        """
        losses = np.array([_losses(cls(tree_shares=(s, s)).mix(networks, trees), targets) for s in _SHARES])
        shares = []
        for output in np.moveaxis(losses, 2, 0):
            excess = output - output[output.mean(axis=1).argmin()]
            close = excess.mean(axis=1) <= 2 * excess.std(axis=1) / np.sqrt(len(targets))
            shares.append(_SHARES[close.argmax()])
        return cls(tree_shares=(shares[0], shares[1]))

    def calibrated(self, outputs: Outputs, targets: Targets) -> Self:
        """Return this blend with Platt scaling fitted to its mixed `outputs` [rides, 2].

        A prior holds it near no change while unhappy rides are few.
        """
        odds = outputs[:, 1].astype(np.float64)
        centre = float(odds.mean())

        def loss(change: NDArray[np.float64]) -> float:
            moved = odds + change[0] + change[1] * (odds - centre)
            return float(_log_loss(moved, targets[:, 1]).sum() + ((change / _CALIBRATION_PRIOR_SD) ** 2).sum() / 2)

        shift, steeper = minimize(loss, np.zeros(2), bounds=[(None, None), (-0.9, None)]).x
        return self.model_copy(update={"centre": centre, "shift": float(shift), "slope": 1 + float(steeper)})

    def mix(self, networks: Outputs, trees: Outputs | None) -> Outputs:
        """Return the mixed and calibrated outputs, [..., rows, 2]. Without trees, `networks` is only calibrated."""
        shares = np.array(self.tree_shares, dtype=np.float32)
        mixed = networks.copy() if trees is None else networks * (1 - shares) + trees * shares
        mixed[..., 1] = self.centre + self.shift + self.slope * (mixed[..., 1] - self.centre)
        return mixed


def _losses(outputs: Outputs, targets: Targets) -> NDArray[np.float64]:
    """Return each ride's squared error and log loss, [rides, 2]."""
    error = outputs[:, 0].clip(1, 5) - targets[:, 0]
    return np.column_stack([error**2, _log_loss(outputs[:, 1], targets[:, 1])])


def _log_loss(odds: NDArray[np.floating], label: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.logaddexp(0, odds) - label * odds
