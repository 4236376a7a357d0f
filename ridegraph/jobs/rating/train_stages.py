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
import pyarrow as pa
from torch_geometric.data import HeteroData

from ml.embeddings.alignment import align_embeddings
from ml.embeddings.layout import lay_out
from ml.embeddings.traits import traits
from ml.history.data import PEOPLE, RideData
from ml.history.strays import last_usual
from ml.phine.config import MODELS
from ml.phine.distributed import leader
from ml.rating.evaluation.held_out import (
    Evaluation,
    beats_the_mean,
    evaluate,
    held_out_metrics,
    predict_held_out,
    reliability,
)
from ml.rating.explain.ofat import ofat
from ml.rating.fitting import GraphSource, RatingFitOptions, fit_embeddings, fit_model
from ml.rating.model import RatingModel, ValidatedChoices
from ml.rating.scoring import score
from ml.rating.split import RideSplit
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.runs.rating_runs import FACTOR_VIEWS, Run

_LIBRARIES = ("ridegraph", "torch", "torch-geometric", "lightgbm", "scikit-learn", "pandas", "numpy")


@dataclass
class TrainingStages:
    record: Record
    data: RideData
    recipe: RatingFitOptions
    progress: Progress
    read_graph: Callable[[pd.Timestamp | None], HeteroData]
    earlier: Run | None = None  # whose embeddings and layouts the new ones should resemble
    metrics: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    _ride_factors: pa.BufferOutputStream | None = None  # as Parquet, a fraction of its size as a table

    def evaluate(self, split: RideSplit) -> ValidatedChoices:
        """Measure a model that saw nothing after the cut. Returns what validation chose."""
        graph = self._graph("Model for evaluation", split.validation_from)
        with self._stage("Model for evaluation: training"):
            result = evaluate(split, graph, self.recipe, self._reporter("Model for evaluation"))
        self._record(result, split)
        return result.choices

    def audition(self, split: RideSplit, choices: ValidatedChoices) -> pd.DataFrame:
        """Fit as for serving, but on what was known at the cut. Returns the scored test rides."""
        graph = self._graph("Candidate", split.test_from)
        with self._stage("Candidate: training"):
            model, curves = fit_model(split.history, graph, self.recipe, choices, self._reporter("Candidate"))
            scored = predict_held_out(model, split.test, split.history)
        self._record(Evaluation(choices, curves, scored), split)
        return scored

    def _record(self, result: Evaluation, split: RideSplit) -> None:
        assert split.validation_from and split.test_from
        stars = self.recipe.config.unhappy_stars
        self.curves["evaluation"] = asdict(result.curves)
        self.tables |= {"evaluation": result.scored, "reliability": reliability(result.scored, stars)}
        self.metrics = held_out_metrics(result.scored, stars) | {
            "beats_the_mean": beats_the_mean(result.scored),
            "validation_mse": result.choices.validation_mse,
            "epochs": result.choices.epochs,
            "tree_share": result.choices.blend.tree_shares[0],
            "validation_from": split.validation_from.tz_localize(None).isoformat(),
            "test_from": split.test_from.tz_localize(None).isoformat(),
        }

    def fit_for_serving(self, choices: ValidatedChoices | None) -> RatingModel:
        """With no `choices`, there are no ratings, and the model only embeds."""
        model, embedder = self._refit(choices)
        with self._stage("Embedding"):
            ids = {entity: people(self.record, entity) for entity in PEOPLE}
            ids["spot"] = pd.Index(self.recipe.places.spots["id"])
            vectors = {name: embedder.embeddings(name, ids[name], self.data) for name in ids}
            if self.earlier:
                vectors = align_embeddings(vectors, {name: self.earlier.embeddings(name) for name in ids})
            self.tables |= {f"embeddings-{name}": table for name, table in vectors.items()}
        if choices:
            self._explain(model)
        with self._stage("Laying out embeddings"):
            for name in ids:
                release_memory()
                before = self.earlier.layout(name) if self.earlier else None
                layout = lay_out(vectors[name], self.recipe.config.layout_landmarks, self.recipe.seed, before)
                known = traits(name, ids[name], self.data, embedder.featuriser, self.tables.get("predictions"))
                self.tables[f"layout-{name}"] = layout.join(known.add_prefix(FACTOR))
        return model

    def _refit(self, choices: ValidatedChoices | None) -> tuple[RatingModel, RatingModel]:
        """The model, and the one whose embeddings are kept, which is the same if it uses the graph."""
        embeds = bool(MODELS[self.recipe.model].contexts)
        graph = self._graph("Model for serving", None, fits=2 if choices and not embeds else 1)
        with self._stage("Model for serving: training"):
            fitting, progress = (self.data, graph, self.recipe), self._reporter("Model for serving")
            if choices:
                model, curves = fit_model(*fitting, choices, progress)
                self.curves["serving"] = asdict(curves)
            embedder = model if choices and embeds else fit_embeddings(*fitting, progress)
        return model if choices else embedder, embedder

    def _graph(self, title: str, before: pd.Timestamp | None, fits: int = 1) -> GraphSource:
        """Reads it now, and holds it until so many fits have taken it."""
        with self._stage(f"{title}: reading edges"):
            return ([self.read_graph(before)] * fits).pop

    def _explain(self, model: RatingModel) -> None:
        with self._stage("Scoring rides"):
            self._ride_factors, progress = pa.BufferOutputStream(), partial(self.progress, "Scoring rides")
            self.tables["predictions"] = score(model, self.data, self.data, progress, self._ride_factors)
        with self._stage("Ranking factors"):
            factors = model.factors(self.data.sample(), self.data)
            views = ofat(model, factors, self.recipe.seed, partial(self.progress, "Ranking factors"))
            self.tables |= {FACTOR_VIEWS[view]: table for view, table in views.items()}

    def stage(self, change: Transaction, model: RatingModel, description: dict[str, Any]) -> Run:
        """Write the run's folder, and list it."""
        run = Run(change.new_path("runs"))
        self.progress("Saving the run", 0, 0)
        run.path.mkdir()
        assert self.record.grid
        self.record.grid.save(run.grid_file)
        if self._ride_factors is not None:
            (run.path / "ride-factors.parquet").write_bytes(self._ride_factors.getvalue())
        run.save(self._summary(description), self.tables)
        self.tables, self._ride_factors = {}, None
        release_memory()
        model.save(run.path)  # last, since it makes a copy of the weights
        change.update(runs=[*change.manifest.runs, run.path.name])
        return run

    def _summary(self, choice: dict[str, Any]) -> dict[str, Any]:
        return choice | {
            "device": str(self.recipe.device),
            "replicas": lead.replicas if (lead := leader.get()) else [],
            "config": self.recipe.config.model_dump(),
            "data": {
                "fingerprint": fingerprint(self.data),
                "rows": len(self.data.rides),
                "rated": int(self.data.rides["rating"].count()),
                "last_start_at": last_usual(self.data.rides["start_at"]).isoformat(),
                "simulated": self.record.manifest.simulated,
            },
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            "timings": self.timings,
            "metrics": self.metrics,
            "losses": self.curves,
        }

    def _reporter(self, title: str) -> Progress:
        def report(part: str, done: int, total: int) -> None:
            if done <= 1:
                release_memory()
            self.progress(f"{title}: {part}", done, total)

        return report

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        self.progress(name, 0, 0)
        started = time.perf_counter()
        release_memory()
        yield
        self.timings[name] = round(time.perf_counter() - started, 3)


def fingerprint(data: RideData) -> str:
    digest = hashlib.sha256()
    for frame in (data.rides, data.cancellations, data.waypoints, *data.profiles.values()):
        digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()
