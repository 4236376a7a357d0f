"""The stages of training a rating model, which `train` and `retrain` share: evaluate, refit, and write the run."""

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
from ml.rating.evaluation import held_out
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
    """One training, which gathers what its run will store.

    Call `evaluate`, `evaluate_candidate` or both, then `fit_for_serving`, then `stage_run`. With no ratings, skip the
    evaluation.

    Attributes:
        data: The rides to learn from.
        read_graph: Returns the pattern edges of the rides before a time, or of all rides for None.
        earlier: The run whose embeddings and layouts the new ones should resemble.
        metrics: The figures of the latest evaluation.
        curves: The losses by epoch, of the "evaluation" fit and the "serving" one.
        timings: The seconds that each stage took.
        tables: The run's tables, by file name.
    """

    record: Record
    data: RideData
    options: RatingFitOptions
    progress: Progress
    read_graph: Callable[[pd.Timestamp | None], HeteroData]
    earlier: Run | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    _ride_factors: pa.BufferOutputStream | None = None  # as Parquet, a fraction of its size as a table

    def evaluate(self, split: RideSplit) -> ValidatedChoices:
        """Fit a model that sees nothing of the test period, measure it there, and return what validation chose."""
        graph = self._graph_source("Model for evaluation", split.validation_from)
        with self._timed("Model for evaluation: training"):
            result = held_out.evaluate(split, graph, self.options, self._reporter("Model for evaluation"))
        self._keep_evaluation(result, split)
        return result.choices

    def evaluate_candidate(self, split: RideSplit, choices: ValidatedChoices) -> pd.DataFrame:
        """Fit a candidate for the promotion gate, and return its scores of the test rides.

        It is fitted as for serving, with `choices`, but only on what was known when the test period began.
        """
        graph = self._graph_source("Candidate", split.test_from)
        with self._timed("Candidate: training"):
            model, curves = fit_model(split.history, graph, self.options, choices, self._reporter("Candidate"))
            scored = held_out.predict_held_out(model, split.test, split.history)
        self._keep_evaluation(held_out.Evaluation(choices, curves, scored), split)
        return scored

    def _keep_evaluation(self, result: held_out.Evaluation, split: RideSplit) -> None:
        assert split.validation_from and split.test_from
        stars = self.options.config.unhappy_stars
        self.curves["evaluation"] = asdict(result.curves)
        self.tables |= {"evaluation": result.scored, "reliability": held_out.reliability(result.scored, stars)}
        self.metrics = held_out.held_out_metrics(result.scored, stars) | {
            "beats_the_mean": held_out.beats_the_mean(result.scored),
            "validation_mse": result.choices.validation_mse,
            "epochs": result.choices.epochs,
            "tree_share": result.choices.blend.tree_shares[0],
            "validation_from": split.validation_from.tz_localize(None).isoformat(),
            "test_from": split.test_from.tz_localize(None).isoformat(),
        }

    def fit_for_serving(self, choices: ValidatedChoices | None) -> RatingModel:
        """Fit and return the model on all the data, and compute the run's embeddings, layouts, scores and factors.

        Args:
            choices: What validation chose. None means that there are no ratings, and the model then only embeds.
        """
        model, embedder = self._refit(choices)
        with self._timed("Embedding"):
            ids = {entity: people(self.record, entity) for entity in PEOPLE}
            ids["spot"] = pd.Index(self.options.places.spots["id"])
            vectors = {name: embedder.embeddings(name, ids[name], self.data) for name in ids}
            if self.earlier:
                vectors = align_embeddings(vectors, {name: self.earlier.embeddings(name) for name in ids})
            self.tables |= {f"embeddings-{name}": table for name, table in vectors.items()}
        if choices:
            self._explain(model)
        with self._timed("Laying out embeddings"):
            for name in ids:
                release_memory()
                before = self.earlier.layout(name) if self.earlier else None
                layout = lay_out(vectors[name], self.options.config.layout_landmarks, self.options.seed, before)
                known = traits(name, ids[name], self.data, embedder.featuriser, self.tables.get("predictions"))
                self.tables[f"layout-{name}"] = layout.join(known.add_prefix(FACTOR))
        return model

    def _refit(self, choices: ValidatedChoices | None) -> tuple[RatingModel, RatingModel]:
        """Return the model, and the one whose embeddings are kept. They are the same if the model uses the graph."""
        embeds = bool(MODELS[self.options.model].contexts)
        graph = self._graph_source("Model for serving", None, fits=2 if choices and not embeds else 1)
        with self._timed("Model for serving: training"):
            fitting, progress = (self.data, graph, self.options), self._reporter("Model for serving")
            if choices:
                model, curves = fit_model(*fitting, choices, progress)
                self.curves["serving"] = asdict(curves)
            embedder = model if choices and embeds else fit_embeddings(*fitting, progress)
        return model if choices else embedder, embedder

    def _graph_source(self, title: str, before: pd.Timestamp | None, fits: int = 1) -> GraphSource:
        """Read the graph now, and return a function that hands it out `fits` times, so that the last fit frees it."""
        with self._timed(f"{title}: reading edges"):
            references = [self.read_graph(before)] * fits
        return references.pop

    def _explain(self, model: RatingModel) -> None:
        """Score every ride, and rank the factors by varying one at a time."""
        with self._timed("Scoring rides"):
            self._ride_factors, progress = pa.BufferOutputStream(), partial(self.progress, "Scoring rides")
            self.tables["predictions"] = score(model, self.data, self.data, progress, self._ride_factors)
        with self._timed("Ranking factors"):
            factors = model.factors(self.data.sample(), self.data)
            views = ofat(model, factors, self.options.seed, partial(self.progress, "Ranking factors"))
            self.tables |= {FACTOR_VIEWS[view]: table for view, table in views.items()}

    def stage_run(self, transaction: Transaction, model: RatingModel, description: dict[str, Any]) -> Run:
        """Write the run's folder and list it in the manifest, without serving it. `description` begins its run.json."""
        run = Run(transaction.new_path("runs"))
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
        transaction.update(runs=[*transaction.manifest.runs, run.path.name])
        return run

    def _summary(self, description: dict[str, Any]) -> dict[str, Any]:
        return description | {
            "device": str(self.options.device),
            "replicas": lead.replicas if (lead := leader.get()) else [],
            "config": self.options.config.model_dump(),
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
        """Return a progress callback that adds `title`, and gives memory back as each part of a fit begins."""

        def report(part: str, done: int, total: int) -> None:
            if done <= 1:
                release_memory()
            self.progress(f"{title}: {part}", done, total)

        return report

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        self.progress(name, 0, 0)
        started = time.perf_counter()
        release_memory()
        yield
        self.timings[name] = round(time.perf_counter() - started, 3)


def fingerprint(data: RideData) -> str:
    """Return a hash of the rides, cancellations, waypoints and profiles, which tells whether scores are up to date."""
    digest = hashlib.sha256()
    for frame in (data.rides, data.cancellations, data.waypoints, *data.profiles.values()):
        digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()
