"""The rating models that can be chosen with `--model`, and their settings. A run stores the ones that it used."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt


class RatingModelSpec(NamedTuple):
    """The parts that a rating model is made of.

    Attributes:
        start: The first estimate, which networks and trees may correct: the overall mean, the shrunk means of the
            passenger and the driver ("bias"), or the linear model.
        network: Whether the model has PHINE's network.
        contexts: How the network's encoders learn from the graph, if they do. It is a `kind` of `ContextSampler`.
        trees: Whether the model has boosted trees.
        bound: Whether stops are grouped into spots. Only the paper's NOBIND baseline leaves them apart.
    """

    start: Literal["mean", "bias", "linear"] = "linear"
    network: bool = False
    contexts: str | None = None
    trees: bool = False
    bound: bool = True


MODELS = {
    "best": RatingModelSpec(network=True, contexts="phine", trees=True),
    "phine": RatingModelSpec(network=True, contexts="phine"),
    "neighbor": RatingModelSpec(network=True, contexts="neighbor"),
    "path": RatingModelSpec(network=True, contexts="path"),
    "nonet": RatingModelSpec(network=True),
    "nobind": RatingModelSpec(network=True, bound=False),
    "lightgbm": RatingModelSpec("bias", trees=True),
    "linear": RatingModelSpec(),
    "bias": RatingModelSpec("bias"),
    "mean": RatingModelSpec("mean"),
}


class PhineConfig(BaseModel):
    """The settings under `[phine]` in ridegraph.toml. `PRESETS["paper"]` has those that give the paper's own model."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # The network
    bins: int = Field(default=10, ge=2, le=100)
    ordered_bins: bool = True  # neighbouring bins of a number share most of their weights
    embedding_size: PositiveInt = 64
    layers: tuple[PositiveInt, ...] = (64, 32, 16)
    combine: Literal["lstm", "max", "sum"] = "lstm"  # a ride's passengers, and its spots
    output: Literal["residual", "sigmoid"] = "residual"  # added to the linear model, or the paper's 5 x sigmoid
    id_vectors: bool = True
    propagation: bool = True  # id vectors start from where and when each node travels, rather than from zero
    id_dropout: float = Field(default=0.3, ge=0, lt=1)
    dropout: float = Field(default=0.2, ge=0, lt=1)
    restraint: NonNegativeFloat | None = None  # the penalty on the size of a residual. None: scaled to the data

    # Patterns (Algorithm 1)
    pattern_mix: dict[str, NonNegativeFloat] = {}  # a pattern that is not named has weight 1
    requests: bool = True  # the `request` pattern is sampled too
    pattern_size: int = Field(default=8, ge=2)
    pairs_per_pattern: PositiveInt = 10
    negatives: PositiveInt = 5
    walks: Literal["torch", "dgl"] = "torch"  # for PATH

    # Training (Algorithm 2)
    pattern_weight: float = Field(default=0.1, ge=0)  # lambda: pattern steps for each rating step
    warm_up_steps: int | None = Field(default=None, ge=0)  # None: scaled to the graph
    batch_size: PositiveInt | None = None  # None: scaled to the data
    learning_rate: float = Field(default=0.001, gt=0)
    table_learning_rate: float = Field(default=0.02, gt=0)  # for the id and context tables, whose rows move rarely
    tuning_rate: NonNegativeFloat = 0.01  # in place of that, for tables that start from propagation
    max_epochs: PositiveInt = 100
    patience: PositiveInt = 6
    members: PositiveInt | None = None  # of the seed ensembles of networks and of trees. None: scaled to the data

    unhappy_stars: float = Field(default=3, ge=1, lt=5)
    ofat_rides: int = Field(default=1000, ge=20)
    layout_landmarks: int = Field(default=2000, ge=10)

    @property
    def uses_patterns(self) -> bool:
        """Whether a rating model learns from the graph at all."""
        return bool(self.pattern_weight or self.warm_up_steps)

    def propagates(self, contexts: str | None) -> bool:
        """Return whether a model with these `contexts` starts from propagation. The paper's baselines never do."""
        return self.propagation and self.id_vectors and contexts == "phine"


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "output": "sigmoid",
        "ordered_bins": False,
        "id_vectors": False,
        "requests": False,
        "dropout": 0.0,
        "warm_up_steps": 0,
        "members": 1,
        "restraint": 0.0,
        "batch_size": 10_000,
        "table_learning_rate": 0.001,
    },
}
