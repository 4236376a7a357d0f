"""Choosing, on validation rides, how long a network trains and how far it may stray from the first estimate.

The penalty on straying is heavy where ratings are few, which suits the usual case: a faint signal, and id vectors that
invite memorising. Under a penalty r, though, a network learns only 1 / (1 + r) of a signal that is really there. So
where the validation rides ask for clearly more of the network's corrections, it is trained again with little penalty.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

from ml.phine.joint_training import RESTRAINT, LabelledRides, LossCurves, predict
from ml.phine.network import Phine

_LOOSE_SHARE = 0.05
_LEAST_GAIN = 1.5  # the corrections must be too small by this factor, with 95% confidence


class Schedule(NamedTuple):
    """The number of epochs to train for, and the share of the default penalty to apply."""

    epochs: int
    restraint_share: float


def find_schedule(
    network: Phine, fit: Callable[..., LossCurves], rated: int, validation: LabelledRides
) -> tuple[Phine, Schedule, LossCurves]:
    """Return the trained network with the least validation error, its schedule and its losses.

    Args:
        network: The warmed-up network, which is changed.
        fit: Trains a network in place, given the `stop` and `restraint_share` of `Trainer.fit`.
        rated: The number of ratings that it trains on.
        validation: The rides on which to choose.
    """
    config = network.config
    is_held_back = config.restraint is None and config.output == "residual" and 1 + RESTRAINT / rated > _LEAST_GAIN
    spare = copy.deepcopy(network) if is_held_back else None
    curves = fit(network, stop=validation, restraint_share=1.0)
    if spare and _least_gain(network, validation) > _LEAST_GAIN:
        loose = fit(spare, stop=validation, restraint_share=_LOOSE_SHARE)
        if min(loose.validation) < min(curves.validation):
            return spare, Schedule(loose.epochs, _LOOSE_SHARE), loose
    return network, Schedule(curves.epochs, 1.0), curves


def _least_gain(network: Phine, validation: LabelledRides) -> float:
    """Return the slope of the needed corrections on the network's own, less two standard errors."""
    start = validation.rides.start[validation.rows, 0]
    made, needed = predict(network, validation.rides, validation.rows)[:, 0] - start, validation.rating - start
    made, needed = made - made.mean(), needed - needed.mean()
    spread = made.square().sum()
    slope = made @ needed / spread
    return float(slope - 2 * (made * (needed - slope * made)).norm() / spread)
