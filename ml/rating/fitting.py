"""Fitting any of the rating models. They share the factors, and each is a choice of the same few parts.

The parts are fitted in this order: the networks' warm-up on the graph, the linear model, the networks on the ratings,
the trees, and the blend.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from ml.factors.bins import MISSING
from ml.factors.featuriser import Places, RatingFeaturiser, Targets
from ml.factors.ride_factors import ride_factors
from ml.history.data import ENTITIES, RideData
from ml.history.outcomes import FROM_RATINGS, Priors
from ml.phine.config import MODELS, PhineConfig
from ml.phine.context_pairs import ContextSampler
from ml.phine.distributed import leader
from ml.phine.ensemble import PhineEnsemble, new_network
from ml.phine.joint_training import LabelledRides, LossCurves
from ml.phine.schedule import Schedule
from ml.rating.blend import Blend
from ml.rating.boosted_trees import BoostedTrees, TreeRows, tune
from ml.rating.linear_model import MAX_ROWS, LinearModel
from ml.rating.model import RatingInputs, RatingModel, ValidatedChoices
from ml.rating.node_vectors import start_from_cells
from ml.rating.split import keep_recent_ratings
from ml.rating.warm_start import inherit

Progress = Callable[[str, int, int], None]
GraphSource = Callable[[], HeteroData]  # called once. If it keeps no hold on the graph, training has the room
_ENSEMBLE = 3
_WARM_SHARE = 1 / 3  # of the usual pattern steps, after a warm start
_ENSEMBLE_UP_TO = 50_000  # ratings; with more, members hardly differ


@dataclass(frozen=True)
class RatingFitOptions:
    """How to fit a rating model, apart from the data.

    Attributes:
        model: A name in `MODELS`.
        config: The settings under `[phine]`.
        places: The grid that gives each stop its spot.
        seed: The seed of all random draws.
        device: Where the networks are trained.
        window: If set, only the ratings of rides this recent are learned. History factors still reach further back.
        parent: An earlier model whose embeddings give the networks a warm start.
    """

    model: str
    config: PhineConfig
    places: Places
    seed: int
    device: torch.device
    window: pd.Timedelta | None = None
    parent: RatingModel | None = None


@dataclass(frozen=True)
class Examples:
    """Rated rides, ready for any part of a model.

    Attributes:
        inputs: The rated rows, and those of the passengers who shared their rides.
        rows: [rated], the rated rows of `inputs`.
        targets: [rated, 2], their ratings and whether each is an unhappy one.
    """

    inputs: RatingInputs
    rows: NDArray[np.int64]
    targets: Targets

    def labelled(self, device: torch.device) -> LabelledRides:
        """Return the examples as the networks read them, on `device`."""
        assert self.inputs.tensors
        rating = torch.tensor(self.targets[:, 0], dtype=torch.float32, device=device)
        return LabelledRides(self.inputs.tensors.to(device), torch.tensor(self.rows, device=device), rating)

    def tree_rows(self) -> tuple[TreeRows, Targets]:
        """Return the rated rows as the trees read them, and their targets."""
        rows = self.inputs.rows
        return replace(rows, table=rows.table[self.rows], start=rows.start[self.rows]), self.targets


def fit_model(
    past: RideData,
    graph: GraphSource,
    options: RatingFitOptions,
    held_out: RideData | ValidatedChoices,
    progress: Progress,
) -> tuple[RatingModel, LossCurves]:
    """Fit a rating model on `past` and its graph alone.

    Args:
        past: The rides to learn from.
        graph: Returns the graph of `past`.
        options: The model to fit, and its settings.
        held_out: Later rides on which to choose the epochs, the trees and the blend, or such choices already made.
        progress: Called with the stage's name, the steps done and their total.

    Returns:
        The model, and its first network's losses, which are empty if it has no network.

    Raises:
        CannotTrainError: The window has too few ratings, the graph cannot be sampled, or training diverged.
    """
    spec, curves, learned = MODELS[options.model], LossCurves(), keep_recent_ratings(past, options.window)
    choices = held_out if isinstance(held_out, ValidatedChoices) else ValidatedChoices()
    members = options.config.members or (_ENSEMBLE if learned.rides["rating"].count() < _ENSEMBLE_UP_TO else 1)

    with _seeded(options):
        model, contexts = _read_graph(past, graph(), options)
        if spec.network:
            model, codes = _warm_up(model, past, contexts, options, progress, patterns_only=False)
        progress("factors and linear model", 0, 0)
        train = examples(model, past, learned)
        if spec.start == "mean":
            model = replace(model, linear=LinearModel.constant(train.targets))
        elif spec.start == "linear" and options.config.output == "residual":
            is_label, latest = model.featuriser.is_label, slice(-MAX_ROWS, None)
            table = train.inputs.rows.table[train.rows[latest], : len(is_label)]
            model = replace(model, linear=LinearModel.fit(table, is_label, train.targets[latest]))
        if model.linear:
            train = replace(train, inputs=train.inputs.starting_from(model.linear))
        validation = None if isinstance(held_out, ValidatedChoices) else examples(model, past, held_out)
        if networks := model.networks:
            progress("ratings", 0, 0)
            chosen = Schedule(choices.epochs, choices.restraint_share)
            stop, rated = validation.labelled(options.device) if validation else chosen, train.labelled(options.device)
            networks, chosen, curves = networks.fitted(members, contexts, codes, rated, stop, progress)
            model, choices = replace(model, networks=networks), choices.model_copy(update=chosen._asdict())
            del contexts, codes, rated  # the sampler is the largest thing here

    if spec.trees:
        progress("trees", 0, 0)
        rows = train.tree_rows()
        if validation:
            tuned = tune(rows, validation.tree_rows(), options.seed, partial(progress, "trees"))
            choices = choices.model_copy(update={"trees": tuned})
        seeds = np.random.default_rng(options.seed).integers(2**31, size=members).tolist()
        model = replace(model, trees=BoostedTrees.fit(*rows, choices.trees, seeds))

    if validation:
        blend, error = _blend(model, validation, calibrate=spec.start != "mean")
        choices = choices.model_copy(update={"blend": blend, "validation_mse": error})
    return replace(model, choices=choices), curves


def fit_embeddings(past: RideData, graph: GraphSource, options: RatingFitOptions, progress: Progress) -> RatingModel:
    """Train PHINE on the patterns alone, for a run without ratings or whose model does not use the graph."""
    options = replace(options, model="phine")
    with _seeded(options):
        model, contexts = _read_graph(past, graph(), options)
        return _warm_up(model, past, contexts, options, progress, patterns_only=True)[0]


def unfitted_model(past: RideData, graph: HeteroData, options: RatingFitOptions) -> RatingModel:
    """Return a model that has its priors and bins, and no networks, trees or linear model yet."""
    config, bound = options.config, MODELS[options.model].bound
    priors = Priors.fit(past.rides, config.unhappy_stars)
    factors = ride_factors(past.sample().rides, past.waypoints, past, priors)
    nodes = {entity: pd.Index(graph[entity].id, dtype="str") for entity in ENTITIES}
    return RatingModel(config, RatingFeaturiser.fit(factors, priors, nodes, options.places, config.bins, bound=bound))


def examples(model: RatingModel, past: RideData, data: RideData) -> Examples:
    """Return the rated rides of `data` as the model's inputs, with history factors taken from `past`."""
    rated = data.rated()
    parts = rated.even_parts()
    inputs = RatingInputs.joined([model.inputs(model.factors(rated.take(rows), past)) for rows in parts])
    rating = rated.rides["rating"].iloc[np.concatenate(parts)]
    return Examples(inputs, np.flatnonzero(rating.notna()), model.featuriser.targets(rating.dropna()))


def _read_graph(
    past: RideData, graph: HeteroData, options: RatingFitOptions
) -> tuple[RatingModel, ContextSampler | None]:
    """Return the unfitted model and its source of pairs, which are all that needs the graph."""
    model, sampling = unfitted_model(past, graph, options), MODELS[options.model].contexts
    if not sampling:
        return model, None
    return model, ContextSampler(sampling, graph, options.config, options.device, sendable=bool(leader.get()))


def _warm_up(
    model: RatingModel,
    past: RideData,
    contexts: ContextSampler | None,
    options: RatingFitOptions,
    progress: Progress,
    *,
    patterns_only: bool,
) -> tuple[RatingModel, dict[str, Tensor]]:
    """Return the model with a new network that has been trained on the patterns, and the nodes' binned factors."""
    featuriser, config, device, codes = model.featuriser, options.config, options.device, {}
    for entity in ENTITIES if contexts else ():
        known = featuriser.node_codes(entity, featuriser.nodes[entity], past)
        # These sum up all of a person's ratings, which would reach the trees through the embeddings.
        hidden = [f"{entity}_{name}" for name in FROM_RATINGS]
        known[:, featuriser.vocabularies[entity].columns(hidden)] = MISSING
        codes[entity] = known.to(device)
    network, share = new_network(featuriser, config).to(device), 1.0
    if contexts and options.parent:
        inherit(network, featuriser, options.parent)
        share = _WARM_SHARE
    if contexts and config.propagates(contexts.kind) and (patterns_only or config.uses_patterns):
        progress("patterns", 0, 0)
        model = replace(model, cells=start_from_cells(network, featuriser, past))
    networks = PhineEnsemble.warmed_up(network, contexts, codes, progress, patterns_only=patterns_only, share=share)
    return replace(model, networks=networks), codes


def _blend(model: RatingModel, validation: Examples, *, calibrate: bool) -> tuple[Blend, float]:
    """Return the blend that the validation rides choose, and its mean squared error on them."""
    networks, trees = model.unblended_outputs(validation.inputs)
    networks = networks.mean(axis=0)[validation.rows]
    blend = Blend()
    if trees is not None:
        trees = trees.mean(axis=0)[validation.rows]
        blend = Blend.choose(networks, trees, validation.targets) if model.networks else Blend(tree_shares=(1, 1))
    mixed = blend.mix(networks, trees)
    error = float(((mixed[:, 0].clip(1, 5) - validation.targets[:, 0]) ** 2).mean())
    return (blend.calibrated(mixed, validation.targets) if calibrate else blend), error


@contextmanager
def _seeded(options: RatingFitOptions) -> Iterator[None]:
    """Seed PyTorch within the block, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[options.device] if options.device.type == "cuda" else []):
        torch.manual_seed(options.seed)
        yield
