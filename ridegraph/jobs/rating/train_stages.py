"""The stages of training a rating model, which `train` and `retrain` share: evaluate, refit, and write the run."""

import gc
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

from ml.embeddings.alignment import rotated, rotation_towards
from ml.embeddings.evaluation import NeighbourTest
from ml.embeddings.layout import lay_out
from ml.embeddings.traits import traits
from ml.history.data import PEOPLE, RideData
from ml.history.strays import last_usual
from ml.phine.config import MODELS
from ml.phine.distributed import leader
from ml.rating.evaluation import held_out
from ml.rating.evaluation.embedding_study import recalls
from ml.rating.explain.ranking import rank_factors
from ml.rating.fitting import GraphSource, RatingFitOptions, fit_embeddings, fit_model
from ml.rating.model import RatingModel, ValidatedChoices
from ml.rating.node_vectors import embeddings
from ml.rating.scoring import score
from ml.rating.split import RideSplit
from ridegraph.ingest.schema.tables import FACTOR
from ridegraph.jobs.scores.factor_files import WHOLE
from ridegraph.jobs.scores.staleness import HOUR_DIGESTS, hour_digests, input_version
from ridegraph.memory import release_memory
from ridegraph.results import Progress
from ridegraph.workspace.commit import Transaction
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.record.rides import people
from ridegraph.workspace.runs.rating_runs import CELL_VECTORS, FACTOR_VIEWS, Run

_LIBRARIES = ("ridegraph", "torch", "torch-geometric", "lightgbm", "scikit-learn", "pandas", "numpy")
_WORTH_COLLECTING = 300_000  # rides. Each collection takes a third of a second


@dataclass
class TrainingStages:
    """One training, which gathers what its run will store.

    Call `evaluate`, `evaluate_candidate` or both, and then `stage_run`. With no ratings, evaluate with
    `evaluate_vectors` instead.

    Attributes:
        data: The rides to learn from.
        read_graph: Returns the pattern edges of the rides before a time, or of all rides for None.
        earlier: The run whose embeddings and layouts the new ones should resemble.
        metrics: The figures of the latest evaluation.
        embedding_metrics: Its figures for the passengers' vectors, if any passenger could be judged.
        judged: The test of those vectors, and each judged passenger's recall.
        curves: The losses by epoch, of the "evaluation" fit and the "serving" one.
        timings: The seconds that each stage took.
        tables: The run's small tables, by file name. Large ones are written as soon as they are made.
    """

    record: Record
    data: RideData
    options: RatingFitOptions
    progress: Progress
    read_graph: Callable[[pd.Timestamp | None], HeteroData]
    earlier: Run | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    embedding_metrics: dict[str, Any] = field(default_factory=dict)
    judged: tuple[NeighbourTest, pd.Series] | None = None
    curves: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def evaluate(self, split: RideSplit) -> ValidatedChoices:
        """Fit a model that sees nothing of the test period, measure it there, and return what validation chose."""
        assert split.validation_from
        test = self._neighbour_test(split.validation_from)
        graph = self._graph_source("Model for evaluation", split.validation_from, self._fits)
        with self._timed("Model for evaluation: training"):
            result = held_out.evaluate(split, graph, self.options, self._reporter("Model for evaluation"))
        self._keep_evaluation(result, split)
        self._judge_vectors(test, split.training, graph, result.model)
        return result.model.choices

    def evaluate_candidate(self, split: RideSplit, choices: ValidatedChoices) -> pd.DataFrame:
        """Fit a candidate for the promotion gate, and return its scores of the test rides.

        It is fitted as for serving, with `choices`, but only on what was known when the test period began.
        """
        assert split.test_from
        test = self._neighbour_test(split.test_from)
        graph = self._graph_source("Candidate", split.test_from, self._fits)
        with self._timed("Candidate: training"):
            model, curves = fit_model(split.history, graph, self.options, choices, self._reporter("Candidate"))
            scored = held_out.predict_held_out(model, split.test, split.history)
        self._keep_evaluation(held_out.Evaluation(model, curves, scored), split)
        self._judge_vectors(test, split.history, graph, model)
        return scored

    def evaluate_vectors(self, cut: pd.Timestamp) -> None:
        """Learn vectors from the trips before `cut`, and judge the passengers' on the trips after it."""
        test = self._neighbour_test(cut)
        self._judge_vectors(test, self.data.before(cut), self._graph_source("Model for evaluation", cut), None)

    def _neighbour_test(self, cut: pd.Timestamp) -> NeighbourTest:
        """Set up the test of the passengers' vectors. That needs much room, so it comes before the fit."""
        return NeighbourTest.of("passenger", self.data.visits(), cut, self.options.places)

    def _judge_vectors(
        self, test: NeighbourTest, past: RideData, graph: GraphSource, model: RatingModel | None
    ) -> None:
        """Judge the vectors of a model that was fitted on `past`. If it has none, they are learned from `graph`."""
        self.judged, self.embedding_metrics = None, {}
        with self._timed("Judging embeddings"):
            if not len(test.judged):
                return
            if not (model and self._embeds):
                model = fit_embeddings(past, graph, self.options, self._reporter("Model for evaluation"))
            self.judged = test, recalls(test, "passenger", model, past)
            self.embedding_metrics = {
                "passengers": len(test.judged),
                "recall": float(self.judged[1].mean()),
                "recall_of_popularity": float(test.recalls_of_popularity().mean()),
                "judged_from": test.cut.tz_localize(None).isoformat(),
            }

    @property
    def _embeds(self) -> bool:
        """Whether the rating model learns from the graph, and so has vectors of its own."""
        return bool(MODELS[self.options.model].contexts) and self.options.config.uses_patterns

    @property
    def _fits(self) -> int:
        """How many fits read the graph, for a rating model and its vectors."""
        return 1 if self._embeds else 2

    def _keep_evaluation(self, result: held_out.Evaluation, split: RideSplit) -> None:
        assert split.validation_from and split.test_from
        stars = self.options.config.unhappy_stars
        self.curves["evaluation"] = asdict(result.curves)
        self.tables |= {"evaluation": result.scored, "reliability": held_out.reliability(result.scored, stars)}
        self.metrics = held_out.held_out_metrics(result.scored, stars) | {
            "beats_the_mean": held_out.beats_the_mean(result.scored),
            "validation_mse": result.model.choices.validation_mse,
            "epochs": result.model.choices.epochs,
            "tree_share": result.model.choices.blend.tree_shares[0],
            "validation_from": split.validation_from.tz_localize(None).isoformat(),
            "test_from": split.test_from.tz_localize(None).isoformat(),
        }

    def stage_run(self, transaction: Transaction, choices: ValidatedChoices | None, description: dict[str, Any]) -> Run:
        """Fit the model on all the data, write the run's folder, and list it in the manifest without serving it.

        Args:
            transaction: The change under way.
            choices: What validation chose. None means that there are no ratings, and the model then only embeds.
            description: The beginning of the run's run.json.
        """
        model, embedder = self._refit(choices)
        run, featuriser = Run(transaction.new_path("runs")), embedder.featuriser
        run.path.mkdir()
        assert self.record.grid
        self.record.grid.save(run.grid_file)
        model.save(run.path)
        ids = {entity: people(self.record, entity) for entity in PEOPLE}
        ids["spot"] = pd.Index(self.options.places.spots["id"])
        # Vectors of another kind would only hold the new ones to a picture that no longer fits.
        earlier = self.earlier if self.earlier and self.earlier.embeds_newcomers == bool(embedder.cells) else None
        self._write_embeddings(run, embedder, ids, earlier)
        predictions = self._explain(run, model) if choices else None
        del model, embedder  # the layouts need the room
        with self._timed("Laying out embeddings"):
            for name in ids:
                before = earlier.layout(name) if earlier else None
                layout = lay_out(run.embeddings(name), self.options.config.layout_landmarks, before)
                self._make_room()
                known = traits(name, ids[name], self.data, featuriser, predictions)
                run.write(f"layout-{name}", layout.join(known.add_prefix(FACTOR)))
        self.progress("Saving the run", 0, 0)
        run.save(self._summary(description), self.tables)
        transaction.update(runs=[*transaction.manifest.runs, run.path.name])
        return run

    def _refit(self, choices: ValidatedChoices | None) -> tuple[RatingModel, RatingModel]:
        """Return the model, and the one whose embeddings are kept. They are the same if the model uses the graph."""
        graph = self._graph_source("Model for serving", None, self._fits if choices else 1)
        with self._timed("Model for serving: training"):
            fitting, progress = (self.data, graph, self.options), self._reporter("Model for serving")
            if choices:
                model, curves = fit_model(*fitting, choices, progress)
                self.curves["serving"] = asdict(curves)
            embedder = model if choices and self._embeds else fit_embeddings(*fitting, progress)
        return model if choices else embedder, embedder

    def _graph_source(self, title: str, before: pd.Timestamp | None, fits: int = 1) -> GraphSource:
        """Read the graph now, and return a function that hands it out `fits` times, so that the last fit frees it."""
        with self._timed(f"{title}: reading edges"):
            references = [self.read_graph(before)] * fits
        return references.pop

    def _write_embeddings(self, run: Run, embedder: RatingModel, ids: dict[str, pd.Index], earlier: Run | None) -> None:
        """Write the vectors of each entity's `ids`, and those of the cells, turned to resemble the `earlier` run's."""
        with self._timed("Embedding"):
            vectors = embeddings(embedder, ids, self.data)
            rotation = rotation_towards(vectors, {name: earlier.embeddings(name) for name in ids}) if earlier else None
            tables = {f"embeddings-{name}": table for name, table in vectors.items()}
            tables |= {CELL_VECTORS: embedder.cells.to_table()} if embedder.cells else {}
            for name, table in tables.items():
                run.write(name, table if rotation is None else rotated(table, rotation))

    def _explain(self, run: Run, model: RatingModel) -> pd.DataFrame:
        """Score every ride and rank the factors. Return the scores."""
        with self._timed("Scoring rides"):
            predictions = score(
                model, self.data, self.data, partial(self.progress, "Scoring rides"), str(run.path / WHOLE)
            )
            run.write("predictions", predictions)
            self.tables[HOUR_DIGESTS] = hour_digests(self.data)
        with self._timed("Ranking factors"):
            sample, progress = self.data.sample(), partial(self.progress, "Ranking factors")
            factors = model.factors(sample, self.data)
            views = rank_factors(model, factors, sample.rides["rating"], self.options.seed, progress)
            self.tables |= {FACTOR_VIEWS[view]: table for view, table in views.items()}
        return predictions

    def _summary(self, description: dict[str, Any]) -> dict[str, Any]:
        return description | {
            "device": str(self.options.device),
            "replicas": lead.replicas if (lead := leader.get()) else [],
            "config": self.options.config.model_dump(),
            "data": {
                "fingerprint": fingerprint(self.data),
                "version": input_version(self.record.manifest),
                "rows": len(self.data.rides),
                "rated": int(self.data.rides["rating"].count()),
                "last_start_at": last_usual(self.data.visits()["at"]).isoformat(),
                "simulated": self.record.manifest.simulated,
            },
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            "timings": self.timings,
            "metrics": self.metrics,
            "embedding_metrics": self.embedding_metrics,
            "losses": self.curves,
        }

    def _make_room(self) -> None:
        """Give back what earlier stages have finished with. Libraries leave some of it in cycles of references."""
        if len(self.data.rides) > _WORTH_COLLECTING:
            gc.collect()
        release_memory()

    def _reporter(self, title: str) -> Progress:
        """Return a progress callback that adds `title`, and gives memory back as each part of a fit begins."""

        def report(part: str, done: int, total: int) -> None:
            if done <= 1:
                self._make_room()
            self.progress(f"{title}: {part}", done, total)

        return report

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        self.progress(name, 0, 0)
        started = time.perf_counter()
        self._make_room()
        yield
        self.timings[name] = round(time.perf_counter() - started, 3)


def fingerprint(data: RideData) -> str:
    """Return a hash of the rides, cancellations, waypoints and profiles, which tells whether scores are up to date."""
    digest = hashlib.sha256()
    for frame in (data.rides, data.cancellations, data.waypoints, *data.profiles.values()):
        digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()
