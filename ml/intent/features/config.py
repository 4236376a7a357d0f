"""The intent model's settings. A run stores the ones it used."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class IntentConfig(BaseModel):
    """The settings under `[intent]` in ridegraph.toml.

    Attributes:
        horizon: The hours within which a request must follow. It is the paper's T.
        model: Which of `CANDIDATES` to serve, or "best" for the one with the highest validation AUC.
        preset: Which of `PRESETS` supplies the settings that the user leaves out.
        negatives: The negative samples kept for each positive one, in training only.
        max_samples: The most samples in training. Validation and the test each get half as many.
        pattern_hours: How far back patterns are sought.
        pattern_length: The most steps in a pattern.
        min_support: The least share of the riders with a recent sequence who must hold a pattern.
        min_lift: The least rate of requests after a pattern, as a multiple of the usual rate.
        filter_loss: The share of riders that the coarse filter may lose. 0 turns it off, and 1 uses patterns alone.
        sequence_length: The most steps in a sequence.
        sequence_days: How far back a sequence reaches.
        plain_sequence: Whether the LSTM reads categories alone, with no times and no requests among the queries.
        pooling: How the LSTM's states are merged (equation 11).
        batch_size: The samples in a network's batch. None scales it to the data.
        patience: The epochs without a lower validation loss after which a network stops training.
        regularise_trees: Whether the trees get large leaves, sampled rows and columns, and early stopping.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    horizon: float = Field(default=36, ge=0.1, le=24 * 365)
    model: Literal["best", "recency", "patterns", "dnn", "gbdt", "lstm", "stacking", "embedding", "blend"] = "best"
    preset: Literal["default", "paper"] = "default"

    negatives: float = Field(default=10, ge=1)
    max_samples: int = Field(default=200_000, ge=1000)

    pattern_hours: float = Field(default=48, gt=0)
    pattern_length: int = Field(default=3, ge=1, le=5)
    min_support: float = Field(default=0.005, gt=0, le=1)
    min_lift: float = Field(default=1.2, ge=1)
    filter_loss: float = Field(default=0.01, ge=0, le=1)

    sequence_length: int = Field(default=20, ge=2, le=200)
    sequence_days: float = Field(default=90, gt=0)
    plain_sequence: bool = False
    embedding_size: PositiveInt = 16
    hidden_size: PositiveInt = 32
    pooling: Literal["max", "mean", "last"] = "max"
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    batch_size: PositiveInt | None = None
    max_epochs: PositiveInt = 30
    patience: PositiveInt = 3

    trees: PositiveInt = 600
    tree_depth: int = Field(default=4, ge=1, le=12)
    tree_learning_rate: float = Field(default=0.05, gt=0, le=1)
    regularise_trees: bool = True

    @property
    def horizon_seconds(self) -> int:
        """The horizon in whole seconds."""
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
