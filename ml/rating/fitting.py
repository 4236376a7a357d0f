"""Fitting any of the rating models. They share the factors, and each is a choice of the same few parts."""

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
from ml.phine.context_pairs import Contexts
from ml.phine.distributed import leader
from ml.phine.ensemble import PhineEnsemble, new_network
from ml.phine.joint_training import LabelledRides, LossCurves
from ml.rating.blend import Blend
from ml.rating.boosted_trees import BoostedTrees, TreeRows, tune
from ml.rating.linear_model import MAX_ROWS, LinearModel
from ml.rating.model import RatingInputs, RatingModel, ValidatedChoices
from ml.rating.split import within
from ml.rating.warm_start import inherit

Progress = Callable[[str, int, int], None]
GraphSource = Callable[[], HeteroData]  # called once. If it keeps no hold on the graph, training has the room
_ENSEMBLE = 3
_WARM_SHARE = 1 / 3  # of the usual pattern steps, after a warm start
_ENSEMBLE_UP_TO = 50_000  # ratings; with more, members hardly differ


@dataclass(frozen=True)
class RatingFitOptions:
    """How to fit, apart from the data."""

    model: str
    config: PhineConfig
    places: Places
    seed: int
    device: torch.device
    window: pd.Timedelta | None = None  # only ratings of so recent rides are learned; history still reaches back
    parent: RatingModel | None = None  # for a warm start


@dataclass(frozen=True)
class Examples:
    """The rated rides among `inputs`, which also holds the passengers who shared them."""

    inputs: RatingInputs
    rows: NDArray[np.int64]
    targets: Targets

    def labelled(self, device: torch.device) -> LabelledRides:
        assert self.inputs.tensors
        rating = torch.tensor(self.targets[:, 0], dtype=torch.float32, device=device)
        return LabelledRides(self.inputs.tensors.to(device), torch.tensor(self.rows, device=device), rating)

    def tree_rows(self) -> tuple[TreeRows, Targets]:
        rows = self.inputs.rows
        return replace(rows, table=rows.table[self.rows], start=rows.start[self.rows]), self.targets


def fit_model(
    past: RideData, graph: GraphSource, recipe: RatingFitOptions, given: RideData | ValidatedChoices, progress: Progress
) -> tuple[RatingModel, LossCurves]:
    """Learn from `past` and its graph alone. `given` is the later rides to make choices on, or choices already made."""
    kind, curves, learned = MODELS[recipe.model], LossCurves(), within(past, recipe.window)
    choices = given if isinstance(given, ValidatedChoices) else ValidatedChoices()
    members = recipe.config.members or (_ENSEMBLE if learned.rides["rating"].count() < _ENSEMBLE_UP_TO else 1)

    with _seeded(recipe):
        model, contexts = _begin(past, graph(), recipe)
        if kind.network:
            codes, networks = _warm_up(model, past, contexts, recipe, progress, alone=False)
            model = replace(model, networks=networks)
        progress("factors and trend", 0, 0)
        train = examples(model, past, learned)
        if kind.start == "mean":
            model = replace(model, trend=LinearModel.constant(train.targets))
        elif kind.start == "linear" and recipe.config.output == "residual":
            is_label, latest = model.featuriser.is_label, slice(-MAX_ROWS, None)
            table = train.inputs.rows.table[train.rows[latest], : len(is_label)]
            model = replace(model, trend=LinearModel.fit(table, is_label, train.targets[latest]))
        if model.trend:
            train = replace(train, inputs=train.inputs.starting_from(model.trend))
        validation = None if isinstance(given, ValidatedChoices) else examples(model, past, given)
        if kind.network:
            progress("ratings", 0, 0)
            stop = validation.labelled(recipe.device) if validation else choices.epochs
            networks, curves = networks.fitted(members, contexts, codes, train.labelled(recipe.device), stop, progress)
            model, choices = replace(model, networks=networks), choices.model_copy(update={"epochs": curves.epochs})
            del contexts, codes  # the sampler is the largest thing here

    if kind.trees:
        progress("trees", 0, 0)
        rows = train.tree_rows()
        if validation:
            tuned = tune(rows, validation.tree_rows(), recipe.seed, partial(progress, "trees"))
            choices = choices.model_copy(update={"trees": tuned})
        seeds = np.random.default_rng(recipe.seed).integers(2**31, size=members).tolist()
        model = replace(model, forest=BoostedTrees.fit(*rows, choices.trees, seeds))

    if validation:
        blend, error = _blend(model, validation, calibrate=kind.start != "mean")
        choices = choices.model_copy(update={"blend": blend, "validation_mse": error})
    return replace(model, choices=choices), curves


def fit_embeddings(past: RideData, graph: GraphSource, recipe: RatingFitOptions, progress: Progress) -> RatingModel:
    """PHINE on the patterns alone, for a run without ratings or whose model does not use the graph."""
    recipe = replace(recipe, model="phine")
    with _seeded(recipe):
        model, contexts = _begin(past, graph(), recipe)
        return replace(model, networks=_warm_up(model, past, contexts, recipe, progress, alone=True)[1])


def unfitted(past: RideData, graph: HeteroData, recipe: RatingFitOptions) -> RatingModel:
    """With priors and bins, and no more."""
    config, bound = recipe.config, MODELS[recipe.model].bound
    priors = Priors.fit(past.rides, config.unhappy_stars)
    factors = ride_factors(past.sample().rides, past.waypoints, past, priors)
    nodes = {entity: pd.Index(graph[entity].id, dtype="str") for entity in ENTITIES}
    return RatingModel(config, RatingFeaturiser.fit(factors, priors, nodes, recipe.places, config.bins, bound=bound))


def examples(model: RatingModel, past: RideData, data: RideData) -> Examples:
    rated = data.rated()
    parts = rated.even_parts()
    inputs = RatingInputs.joined([model.inputs(model.factors(rated.take(rows), past)) for rows in parts])
    rating = rated.rides["rating"].iloc[np.concatenate(parts)]
    return Examples(inputs, np.flatnonzero(rating.notna()), model.featuriser.targets(rating.dropna()))


def _begin(past: RideData, graph: HeteroData, recipe: RatingFitOptions) -> tuple[RatingModel, Contexts | None]:
    """All that needs the graph."""
    model, kind = unfitted(past, graph, recipe), MODELS[recipe.model].contexts
    return model, Contexts(kind, graph, recipe.config, recipe.device, sendable=bool(leader.get())) if kind else None


def _warm_up(
    model: RatingModel,
    past: RideData,
    contexts: Contexts | None,
    recipe: RatingFitOptions,
    progress: Progress,
    *,
    alone: bool,
) -> tuple[dict[str, Tensor], PhineEnsemble]:
    featuriser, config, device, codes = model.featuriser, recipe.config, recipe.device, {}
    for entity in ENTITIES if contexts else ():
        known = featuriser.entities(entity, featuriser.nodes[entity], past)
        # These sum up all of a person's ratings, which would reach the trees through the embeddings.
        hidden = [f"{entity}_{name}" for name in FROM_RATINGS]
        known[:, featuriser.vocabularies[entity].columns(hidden)] = MISSING
        codes[entity] = known.to(device)
    network, share = new_network(featuriser, config).to(device), 1.0
    if contexts and recipe.parent:
        inherit(network, featuriser, recipe.parent)
        share = _WARM_SHARE
    return codes, PhineEnsemble.warmed_up(network, contexts, codes, progress, alone=alone, share=share)


def _blend(model: RatingModel, validation: Examples, *, calibrate: bool) -> tuple[Blend, float]:
    """The blend, and its error on the rides that chose it."""
    smooth, trees = model.parts(validation.inputs)
    smooth = smooth.mean(axis=0)[validation.rows]
    blend = Blend()
    if trees is not None:
        trees = trees.mean(axis=0)[validation.rows]
        blend = Blend.choose(smooth, trees, validation.targets) if model.networks else Blend(tree_shares=(1, 1))
    mixed = blend.mix(smooth, trees)
    error = float(((mixed[:, 0].clip(1, 5) - validation.targets[:, 0]) ** 2).mean())
    return blend.calibrated(mixed, validation.targets) if calibrate else blend, error


@contextmanager
def _seeded(recipe: RatingFitOptions) -> Iterator[None]:
    with torch.random.fork_rng(devices=[recipe.device] if recipe.device.type == "cuda" else []):
        torch.manual_seed(recipe.seed)
        yield
