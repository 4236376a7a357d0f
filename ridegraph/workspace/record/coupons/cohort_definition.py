"""How a cohort is chosen. Each wave stores one, and its fields are the options of `cohort create`."""

import zlib
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from ridegraph.errors import InputError

Source = Literal["intent", "random", "near", "unhappy", "cypher", "ids", "like", "uplift", "segment", "at_risk"]

_SOURCES = ("random", "near", "unhappy", "cypher", "ids", "like", "uplift", "segment", "at_risk")
_BY_RUN = ("intent", "unhappy", "like", "uplift")
_SCORED = (*_BY_RUN, "at_risk")
_UNBOUNDED = ("uplift", "at_risk")  # whose scores may be amounts
_SWITCHES = ("random", "unhappy", "uplift", "at_risk")  # sources that take no value
_SIZES = ("top", "size", "budget", "same_size_as")
_GOES_WITH = {"km": "near", "days": "unhappy", "cap_days": "cap", "budget": "cost"}
_DAYS = 36_500


class CohortDefinition(BaseModel):
    """The options of `cohort create`: who the candidates are, how many to take, who to leave out, and the offer.

    Attributes:
        source: Where the candidates come from. It is "intent" unless an option chooses another.
        run: The run whose scores are used. None means whichever serves when a wave is drawn.
        exclude: The cohorts whose members, of every wave and both arms, are left out.
        horizon: The hours in which rides count. None means those of the intent or uplift run, or else 36.
        every: The days after which `retrain` draws the next wave.
        origin: Where a list of ids came from, in words.
        origin_cypher: The query that gave that list. Unlike `cypher`, it is not run again for later waves.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    source: Source
    near: list[str] = []
    km: PositiveFloat = 5.0
    days: float = Field(default=30.0, gt=0, le=_DAYS)
    cypher: str | None = None
    segment: str | None = None
    run: str | None = None
    origin: str | None = None
    origin_cypher: str | None = None

    threshold: float | None = Field(default=None, ge=-1)
    top: float | None = Field(default=None, gt=0, le=1)
    size: PositiveInt | None = None
    budget: PositiveFloat | None = None
    same_size_as: str | None = None

    exclude: list[str] = []
    lapsed: float | None = Field(default=None, gt=0, le=_DAYS)
    active: float | None = Field(default=None, gt=0, le=_DAYS)
    cap: PositiveInt | None = None
    cap_days: float = Field(default=7.0, gt=0, le=_DAYS)

    coupon: str = Field(default="standard", min_length=1)
    cost: PositiveFloat | None = None
    holdout: float = Field(default=0.1, ge=0, lt=1)
    seed: int = Field(ge=0, lt=2**32)
    horizon: float | None = Field(default=None, ge=0.1, le=24 * 365)
    every: int | None = Field(default=None, ge=1, le=_DAYS)

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        """Return the definition that a cohort's options give.

        An option that is None or False was not given. The default seed follows the name, so that cohorts are drawn
        independently.

        Raises:
            InputError: An option is unknown or out of range, or the options do not go together.
        """
        given = {key: value for key, value in options.items() if value is not None and value is not False}
        if len(sources := [key for key in _SOURCES if key in given]) > 1:
            raise InputError(f"{_flags(sources)} each choose the passengers. Give one.")
        fields = {key: value for key, value in given.items() if key not in (*_SWITCHES, "ids", "like")}
        fields |= {key: [given[key]] for key in ("near", "exclude") if isinstance(given.get(key), str)}
        source = sources[0] if sources else "intent"
        try:
            definition = cls(**{"seed": zlib.crc32(name.encode())} | fields | {"source": source})
        except ValidationError as error:
            first = error.errors()[0]
            problem = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"].lower()
            hint = "Write a share like 0.1." if first["loc"][0] in ("top", "holdout") else "Correct or remove it."
            raise InputError(f"{_flags([str(first['loc'][0])])}: {problem}. {hint}") from error
        definition._check(given)
        return definition

    def _check(self, given: Mapping[str, Any]) -> None:
        if len(sizes := [key for key in _SIZES if key in given]) > 1:
            raise InputError(f"{_flags(sizes)} each set the size. Give one.")
        for option, other in _GOES_WITH.items():
            if option in given and other not in given:
                raise InputError(f"{_flags([option])} needs {_flags([other])}. Add it.")
        for option, sources, what in (("threshold", _SCORED, "scores"), ("run", _BY_RUN, "stored run")):
            if option in given and self.source not in sources:
                raise InputError(f"{_flags([self.source])} uses no {what}, so --{option} does not apply. Leave it out.")
        if (self.threshold or 0) > 1 and self.source not in _UNBOUNDED:
            raise InputError("--threshold: no score is above 1. Write a chance like 0.1.")
        if not sizes and self.threshold is None and self.source in (*_SCORED, "random"):
            threshold = "--threshold, " if self.source in _SCORED else ""
            ways = f"{threshold}--top, --size, --budget or --same-size-as"
            raise InputError(f"Say how many passengers to take, with {ways}.")
        if self.source == "uplift" and not self.holdout:
            raise InputError("--uplift needs a control arm, to show whether the model was right. Raise --holdout.")
        if self.source == "near" and not self.near:
            raise InputError("--near names no place. Give LAT,LON, or a name or category from the pois table.")
        if self.lapsed and self.active and self.active <= self.lapsed:
            raise InputError(f"Nobody is both --lapsed {self.lapsed:g} and --active {self.active:g}. Raise --active.")


def _flags(options: list[str]) -> str:
    return " and ".join(f"--{option.replace('_', '-')}" for option in options)
