"""The stages of one training, and what they leave for the run folder."""

import hashlib
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any

import pandas as pd
from torch_geometric.data import HeteroData

from ml.history.data import PEOPLE, RideData
from ml.layout import lay_out
from ml.rating.config import MODELS
from ml.rating.evaluation import evaluate, measure, reliability
from ml.rating.fitting import Recipe, fit_embeddings, fit_model
from ml.rating.model import Choices, RatingModel
from ml.rating.ofat import ofat
from ml.rating.split import Split
from ml.rating.traits import traits
from ridegraph.ingest.tables import FACTOR
from ridegraph.results import Progress
from ridegraph.workspace.record import Record
from ridegraph.workspace.runs import FACTOR_VIEWS
from ridegraph.workspace.traffic import people

_LIBRARIES = ("ridegraph", "torch", "torch-geometric", "lightgbm", "scikit-learn", "pandas", "numpy")


@dataclass
class Training:
    record: Record
    data: RideData
    recipe: Recipe
    progress: Progress
    read_graph: Callable[[pd.Timestamp | None], HeteroData]
    metrics: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def evaluate(self, split: Split) -> Choices:
        """Measure a model that saw nothing after the cut. Returns what validation chose."""
        assert split.validation_from and split.test_from
        with self._stage("Model for evaluation: reading edges"):
            graph = self.read_graph(split.validation_from)
        with self._stage("Model for evaluation: training"):
            result = evaluate(split, graph, self.recipe, self._reporter("Model for evaluation"))
        stars = self.recipe.config.unhappy_stars
        self.curves["evaluation"] = asdict(result.curves)
        self.tables |= {"evaluation": result.scored, "reliability": reliability(result.scored, stars)}
        self.metrics = measure(result.scored, stars) | {
            "validation_mse": result.choices.validation_mse,
            "epochs": result.choices.epochs,
            "tree_share": result.choices.blend.tree_shares[0],
            "validation_from": split.validation_from.tz_localize(None).isoformat(),
            "test_from": split.test_from.tz_localize(None).isoformat(),
        }
        return result.choices

    def fit_for_serving(self, choices: Choices | None) -> RatingModel:
        """With no `choices`, there are no ratings, and the model only embeds."""
        with self._stage("Model for serving: reading edges"):
            graph = self.read_graph(None)
        with self._stage("Model for serving: training"):
            fitting, progress = (self.data, graph, self.recipe), self._reporter("Model for serving")
            if choices:
                model, curves = fit_model(*fitting, choices, progress)
                self.curves["serving"] = asdict(curves)
            embedder = model if choices and MODELS[self.recipe.model].contexts else fit_embeddings(*fitting, progress)
        with self._stage("Embedding"):
            ids = {entity: people(self.record, entity) for entity in PEOPLE}
            ids["spot"] = pd.Index(self.recipe.places.spots["id"])
            self.tables |= {f"embeddings-{name}": embedder.embeddings(name, ids[name], self.data) for name in ids}
        if choices:
            self._explain(model)
        with self._stage("Laying out embeddings"):
            for name in ids:
                layout = lay_out(
                    self.tables[f"embeddings-{name}"], self.recipe.config.layout_landmarks, self.recipe.seed
                )
                known = traits(name, ids[name], self.data, embedder.featuriser, self.tables.get("predictions"))
                self.tables[f"layout-{name}"] = layout.join(known.add_prefix(FACTOR))
        return model if choices else embedder

    def _explain(self, model: RatingModel) -> None:
        with self._stage("Scoring rides"):
            factors = model.factors(self.data, self.data)
            self.tables |= {"predictions": model.predict(factors), "ride-factors": factors.to_table()}
        with self._stage("Ranking factors"):
            views = ofat(model, factors, self.recipe.seed, partial(self.progress, "Ranking factors"))
            self.tables |= {FACTOR_VIEWS[view]: table for view, table in views.items()}

    def summary(self, choice: dict[str, Any]) -> dict[str, Any]:
        fingerprint = hashlib.sha256()
        for frame in (self.data.rides, self.data.cancellations, self.data.waypoints, *self.data.profiles.values()):
            fingerprint.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return choice | {
            "device": str(self.recipe.device),
            "config": self.recipe.config.model_dump(),
            "data": {
                "fingerprint": fingerprint.hexdigest(),
                "rows": len(self.data.rides),
                "rated": int(self.data.rides["rating"].count()),
                "last_start_at": self.data.rides["start_at"].max().isoformat(),
                "simulated": self.record.manifest.simulated,
            },
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            "timings": self.timings,
            "metrics": self.metrics,
            "losses": self.curves,
        }

    def _reporter(self, title: str) -> Progress:
        return lambda part, done, total: self.progress(f"{title}: {part}", done, total)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        self.progress(name, 0, 0)
        started = time.perf_counter()
        yield
        self.timings[name] = round(time.perf_counter() - started, 3)
