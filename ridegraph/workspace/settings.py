"""Defaults from the workspace's ridegraph.toml."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator

from ml.intent.features.config import IntentConfig
from ml.phine.config import MODELS, PRESETS, PhineConfig
from ridegraph.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GridSettings(_Section):
    degrees: float = Field(default=0.001, ge=0.0001, le=1)
    minutes: PositiveInt = 10
    min_visits: PositiveInt | None = None

    @field_validator("minutes")
    @classmethod
    def _divides_the_day(cls, minutes: int) -> int:
        if 1440 % minutes:
            raise ValueError("should divide the 1440 minutes of a day evenly")
        return minutes


class TrainSettings(_Section):
    model: str = "best"
    preset: str = "default"
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: str = "auto"


class QuerySettings(_Section):
    timeout: float = Field(default=30, gt=0, le=86_400)
    limit: PositiveInt = 100_000
    memory_mib: int = Field(default=2048, ge=256)


class RetrainSettings(_Section):
    inbox: str | None = None  # relative to the workspace
    settle_seconds: float = Field(default=10, ge=0, le=3600)
    wait: float = Field(default=0, ge=0, le=1440)  # minutes
    window: float | None = Field(default=None, gt=0, le=36_500)  # days
    intent: bool = True
    min_ratings: int = Field(default=200, ge=10)
    min_requests: int = Field(default=200, ge=10)
    tolerance: float = Field(default=0.03, ge=0)
    keep_runs: PositiveInt = 10

    @property
    def span(self) -> pd.Timedelta | None:
        return pd.Timedelta(days=self.window) if self.window else None


class Settings(_Section):
    grid: GridSettings = GridSettings()
    train: TrainSettings = TrainSettings()
    phine: PhineConfig = PhineConfig()
    intent: IntentConfig = IntentConfig()
    query: QuerySettings = QuerySettings()
    retrain: RetrainSettings = RetrainSettings()

    def phine_with(self, preset: str) -> PhineConfig:
        """The preset, under whatever the file sets."""
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}. Choose --preset from {', '.join(PRESETS)}.")
        return PhineConfig(**PRESETS[preset] | self.phine.model_dump(exclude_unset=True))


def check_model(name: str) -> None:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose --model from {', '.join(MODELS)}.")


def read_settings(workspace: Path) -> Settings:
    path = workspace / "ridegraph.toml"
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from error
    return _validated(Settings, content, f"{path}: ")


def overridden(section: _Model, **arguments: Any) -> _Model:
    """A section with the arguments that were given in place of its values."""
    given = {name: value for name, value in arguments.items() if value is not None}
    return _validated(type(section), section.model_dump() | given, "--")


def _validated(model: type[_Model], content: dict[str, Any], where: str) -> _Model:
    try:
        return model(**content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        name = ".".join(map(str, first["loc"]))
        raise InputError(
            f"{where}{name.replace('_', '-') if where == '--' else name}: {problem}. Correct or remove it."
        ) from error
