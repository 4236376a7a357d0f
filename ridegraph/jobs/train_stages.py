"""The stages of one training, and what they leave for the run folder."""

import hashlib
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import pandas as pd
from torch_geometric.data import HeteroData

from ml.history.data import PEOPLE, RideData
from ml.rating.evaluation import measure, predict_held_out
from ml.rating.model import RatingModel, Recipe
from ml.rating.ofat import ofat
from ml.rating.split import Split
from ridegraph.results import Progress
from ridegraph.workspace.record import Record
from ridegraph.workspace.traffic import people

_LIBRARIES = ("ridegraph", "torch", "torch-geometric", "pandas", "numpy")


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

    def evaluate(self, split: Split) -> int:
        """Measure a model that saw nothing after the cut. Returns the number of epochs that validation chose."""
        model = self._fit("evaluation", split.training(self.data), split.validation_from, split.validation(self.data))
        with self._stage("Testing"):
            self.tables["evaluation"] = predict_held_out(
                model, split.test(self.data), self.data.before(split.test_from)
            )
        curves = self.curves["evaluation"]
        self.metrics = measure(self.tables["evaluation"], self.recipe.config.unhappy_stars) | {
            "validation_mse": min(curves["validation"]),
            "epochs": curves["epochs"],
            "validation_from": split.validation_from.tz_localize(None).isoformat(),
            "test_from": split.test_from.tz_localize(None).isoformat(),
        }
        return int(curves["epochs"])

    def fit_for_serving(self, epochs: int) -> RatingModel:
        model = self._fit("serving", self.data, None, epochs)
        with self._stage("Embedding"):
            ids = {entity: people(self.record, entity) for entity in PEOPLE}
            ids["spot"] = pd.Index(self.recipe.places.spots["id"])
            self.tables |= {f"embeddings-{name}": model.embeddings(name, ids[name], self.data) for name in ids}
        if epochs:
            with self._stage("Scoring rides"):
                factors = model.factors(self.data, self.data)
                self.tables["predictions"] = model.predict(factors)
            with self._stage("Ranking factors"):
                self.tables["factors"] = ofat(
                    model, factors, self.recipe.seed, lambda done, total: self.progress("Ranking factors", done, total)
                )
        return model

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

    def _fit(self, purpose: str, past: RideData, cut: pd.Timestamp | None, stop: RideData | int) -> RatingModel:
        title = f"Model for {purpose}"
        with self._stage(f"{title}: reading edges"):
            graph = self.read_graph(cut)
        with self._stage(f"{title}: training"):
            model, curves = RatingModel.fit(
                past, graph, self.recipe, stop, lambda part, done, total: self.progress(f"{title}: {part}", done, total)
            )
        self.curves[purpose] = asdict(curves)
        return model

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        self.progress(name, 0, 0)
        started = time.perf_counter()
        yield
        self.timings[name] = round(time.perf_counter() - started, 3)
