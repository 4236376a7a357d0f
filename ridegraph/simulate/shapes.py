"""How large a city is: its rides, days and people, and how much is known about each person."""

from dataclasses import dataclass, replace

from ridegraph.errors import InputError

_DEFAULT_RIDES = 30_000
_LEAST_DRIVERS, _LEAST_PASSENGERS = 12, 20


@dataclass(frozen=True)
class Shape:
    """The size of a simulated city.

    Attributes:
        rides: The number of completed rides.
        is_census: Whether everyone takes part in a request, and has as many attributes as in the PHINE paper.
    """

    rides: int
    days: int
    drivers: int
    passengers: int
    is_census: bool = False


# The PHINE paper's random_day and random_week (its table II).
PRESETS = {
    "day": Shape(1_178_478, 1, 79_486, 712_210, is_census=True),
    "week": Shape(7_762_695, 7, 129_713, 2_634_123, is_census=True),
}


def shape_of(preset: str | None, rides: int | None) -> Shape:
    """Return a preset's shape, or the default city's if `preset` is None.

    With `rides`, a preset keeps its days, and its people are scaled in proportion to the rides.

    Raises:
        InputError: There is no such preset.
    """
    if preset is None:
        rides = _DEFAULT_RIDES if rides is None else rides
        days = min(max(rides // 400, 14), 84)
        return Shape(rides, days, max(rides // 120, _LEAST_DRIVERS), max(rides // 8, _LEAST_PASSENGERS))
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose --preset from {', '.join(PRESETS)}.")
    full = PRESETS[preset]
    if rides is None:
        return full
    drivers = max(full.drivers * rides // full.rides, _LEAST_DRIVERS)
    passengers = max(full.passengers * rides // full.rides, _LEAST_PASSENGERS)
    return replace(full, rides=rides, drivers=drivers, passengers=passengers)
