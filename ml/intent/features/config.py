"""The intent model's settings. A run stores the ones it used."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class IntentConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    horizon: float = Field(default=36, ge=0.1, le=24 * 365)  # hours
    model: Literal["best", "recency", "patterns", "dnn", "gbdt", "lstm", "stacking", "embedding", "blend"] = "best"
    preset: Literal["default", "paper"] = "default"

    # Samples
    negatives: float = Field(default=10, ge=1)  # kept for each positive, in training only
    max_samples: int = Field(default=200_000, ge=1000)  # in training; half as many in validation and in the test

    # Patterns and the filter (section 4.1)
    pattern_hours: float = Field(default=48, gt=0)
    pattern_length: int = Field(default=3, ge=1, le=5)
    min_support: float = Field(default=0.005, gt=0, le=1)  # a share of the riders who have a recent sequence
    min_lift: float = Field(default=1.2, ge=1)
    filter_loss: float = Field(default=0.01, ge=0, le=1)  # the share of riders that the filter may lose

    # The LSTM (section 4.2)
    sequence_length: int = Field(default=20, ge=2, le=200)
    sequence_days: float = Field(default=90, gt=0)
    plain_sequence: bool = False  # categories alone: no times, and no requests among the queries
    embedding_size: PositiveInt = 16
    hidden_size: PositiveInt = 32
    pooling: Literal["max", "mean", "last"] = "max"
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    batch_size: PositiveInt | None = None  # None: scaled to the data
    max_epochs: PositiveInt = 30
    patience: PositiveInt = 3

    # The trees (section 4.3)
    trees: PositiveInt = 600
    tree_depth: int = Field(default=4, ge=1, le=12)
    tree_learning_rate: float = Field(default=0.05, gt=0, le=1)
    regularise_trees: bool = True  # large leaves, sampled rows and columns, and early stopping

    @property
    def horizon_seconds(self) -> int:
        return round(self.horizon * 3600)


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "model": "embedding",
        "filter_loss": 1.0,
        "sequence_days": 7,
        "plain_sequence": True,
        "embedding_size": 256,
        "hidden_size": 128,
        "learning_rate": 0.0001,
        "batch_size": 64,
        "trees": 200,
        "tree_depth": 6,
        "tree_learning_rate": 0.1,
        "regularise_trees": False,
    },
}
