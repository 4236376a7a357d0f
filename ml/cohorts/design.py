"""The design of a trial: who is held out, how many a budget reaches, and the smallest effect that it can detect."""

import hashlib
import math
from bisect import bisect_right

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, stats

from ml.cohorts.lift import ALPHA

POWER = 0.8


def lots(ids: pd.Index, seed: int, purpose: str) -> NDArray[np.uint64]:
    """Return a random number for each id, which is the same whatever other ids are given and in whatever order.

    The number is a hash of the id, the seed and the purpose, so the numbers for different purposes are independent.
    """
    key = hashlib.sha256(f"{seed} {purpose}".encode()).hexdigest()[:16]
    return pd.util.hash_array(ids.to_numpy(dtype=object), hash_key=key, categorize=False)


def control_size(size: int, holdout: float) -> int:
    """Return how many of `size` people to hold out: the share `holdout`, rounded so as to leave somebody in each arm.

    It is 0 if `holdout` is 0, or if there are fewer than two people.
    """
    return min(max(round(size * holdout), 1), size - 1) if holdout and size else 0


def held_out(
    ids: pd.Index, holdout: float, seed: int, wave: int, earlier: pd.Series | None = None
) -> NDArray[np.bool_]:
    """Draw the control arm at random, and return whether each passenger is in it.

    Args:
        ids: The wave's members.
        holdout: The share to hold out.
        seed: The cohort's seed.
        wave: The wave's number. Each is drawn afresh, or earlier coupons would change who qualifies for which arm.
        earlier: By passenger, whether a draw for the same hours and share held them out. They keep that arm, and the
            rest of the control arm comes from the others, so that everyone has the same chance of it as in a single
            draw.
    """
    earlier = pd.Series(dtype=bool) if earlier is None else earlier
    held, is_new = ids.isin(earlier.index[earlier]), ~ids.isin(earlier.index)
    order = lots(ids[is_new], seed, f"holdout {wave}").argsort().argsort()
    held[is_new] = order < control_size(len(ids), holdout) - held.sum()
    return held


def size_for_budget(budget: float, cost: float, holdout: float, most: int) -> int:
    """Return the largest cohort, up to `most`, whose coupons the budget covers. Its control arm costs nothing."""
    coupons = budget / cost * (1 + 1e-12)  # 0.3 / 0.1 falls just short of 3
    return bisect_right(range(1, most + 1), coupons, key=lambda size: size - control_size(size, holdout))


def size_to_detect(lift: float, size: int, margin: float) -> int:
    """Return how many people find `lift` with `POWER`, where a like trial of `size` had this 95% margin of error.

    The standard error falls with the square root of the size, and must reach lift / (z(1 - ALPHA / 2) + z(POWER)).
    """
    z = stats.norm.isf(ALPHA / 2)
    needed = math.ceil(size * ((z + stats.norm.ppf(POWER)) * (margin / z) / lift) ** 2)
    step = 10 ** max(len(str(needed)) - 2, 0)  # Only its first two digits mean anything.
    return int(math.ceil(needed / step) * step)


def power(rate: float, lift: float, treated: int, control: int, explained: float = 0.0) -> float:
    """Return the chance that a two-sided z-test of two proportions finds a rise in a rate.

    Args:
        rate: The control arm's expected rate.
        lift: The true rise, as a difference of rates.
        treated: The size of the treatment arm.
        control: The size of the control arm.
        explained: The part of a control's variance, rate * (1 - rate), that regression adjustment removes. Less is
            removed among the treated, since those whom the coupon persuades act against their habits.
    """
    rate = min(max(rate, 1e-6), 1 - 1e-6)
    pooled, raised = rate + lift * treated / (treated + control), min(rate + lift, 1)
    critical_lift = stats.norm.isf(ALPHA / 2) * math.sqrt(pooled * (1 - pooled) * (1 / treated + 1 / control))
    variance = raised * (1 - raised) / treated + rate * (1 - rate) / control
    removed = min(explained, 0.8 * rate * (1 - rate)) * (((1 - raised) / (1 - rate)) ** 2 / treated + 1 / control)
    narrowing = math.sqrt(1 - removed / variance)
    return float(stats.norm.cdf((lift / narrowing - critical_lift) / math.sqrt(variance)))


def detectable_lift(rate: float, treated: int, control: int, explained: float = 0.0) -> float | None:
    """Return the least rise in a rate that is found with `POWER`. The arguments are those of `power`.

    Returns:
        The rise as a difference of rates, or None if an arm is empty or even the largest rise would be missed.
    """
    if not treated or not control:
        return None

    def surplus(lift: float) -> float:
        return power(rate, lift, treated, control, explained) - POWER

    most = (1 - min(max(rate, 1e-6), 1 - 1e-6)) * (1 - 1e-9)
    return float(optimize.brentq(surplus, 0, most)) if surplus(most) > 0 else None
