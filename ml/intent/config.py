"""The intent model's settings. A run stores the ones it used."""

from pydantic import BaseModel, ConfigDict, Field


class IntentConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    horizon: float = Field(default=36, gt=0)  # hours
