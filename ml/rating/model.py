"""A fitted rating model, with all that it needs to score rides, and its files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from scipy.special import expit

from ml.embeddings.propagation import CellVectors
from ml.factors.bins import FactorVocabulary
from ml.factors.featuriser import Places, RatingFeaturiser, RideTensors
from ml.factors.ride_factors import Factors, ride_factors
from ml.history.data import ENTITIES, RideData
from ml.history.outcomes import Priors
from ml.phine.config import PhineConfig
from ml.phine.ensemble import PhineEnsemble
from ml.rating.blend import Blend, Outputs
from ml.rating.boosted_trees import BoostedTrees, TreeChoice, TreeRows
from ml.rating.linear_model import LinearModel


class ValidatedChoices(BaseModel, frozen=True):
    """All that the validation rides decide. A refit on more rides takes it over unchanged.

    Attributes:
        epochs: How long the networks train.
        restraint_share: The share of the default penalty on their residuals that they train under.
        trees: The trees' settings for the rating, and for the unhappy label.
        blend: How networks and trees are mixed, and the odds calibrated.
        validation_mse: The blend's mean squared error on the validation rides.
    """

    epochs: int = 0
    restraint_share: float = 1.0
    trees: list[TreeChoice] = []
    blend: Blend = Blend()
    validation_mse: float = 0.0


class _ModelFile(BaseModel):
    """The content of model.json. The defaults describe a run of format 1: one network, added to the shrunk means.

    `trend` is the linear model, and `networks` and `forests` count the members of the two ensembles.
    """

    config: PhineConfig
    priors: Priors
    vocabularies: dict[str, FactorVocabulary]
    bound: bool = True
    trend: LinearModel | None = None
    networks: int = 1
    forests: int = 0
    choices: ValidatedChoices = ValidatedChoices()


@dataclass(frozen=True)
class RatingInputs:
    """Rides as a model reads them: `rows` for the linear model and the trees, and `tensors` for any networks."""

    rows: TreeRows
    tensors: RideTensors | None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the parts end to end. Each must hold whole rides."""
        table, start = np.vstack([part.rows.table for part in parts]), np.vstack([part.rows.start for part in parts])
        tensors = [part.tensors for part in parts if part.tensors]
        return cls(replace(parts[0].rows, table=table, start=start), RideTensors.joined(tensors) if tensors else None)

    def starting_from(self, linear: LinearModel) -> Self:
        """Return these inputs with the linear model's outputs as their first estimate."""
        start = linear.outputs(self.rows.table)
        tensors = replace(self.tensors, start=torch.from_numpy(start)) if self.tensors else None
        return replace(self, rows=replace(self.rows, start=start), tensors=tensors)


@dataclass(frozen=True)
class RatingModel:
    """Predicts the rating that a passenger gives a ride, and the chance that it is an unhappy one.

    A first estimate comes from the `linear` model, or else from the shrunk means of the passenger and the driver. The
    `networks` correct it, and the `trees` are mixed in by the blend among the `choices`. Any of the three may be
    absent. `cells` gave the networks' vectors their start. No prediction reads them, and `save` leaves them to the run.
    """

    config: PhineConfig
    featuriser: RatingFeaturiser
    linear: LinearModel | None = None
    networks: PhineEnsemble | None = None
    trees: BoostedTrees | None = None
    choices: ValidatedChoices = field(default_factory=ValidatedChoices)
    cells: CellVectors | None = None

    def factors(self, scored: RideData, past: RideData) -> Factors:
        """Return the factors of the `scored` rides, with history and profiles taken from `past`."""
        return ride_factors(scored.rides, scored.waypoints, past, self.featuriser.priors)

    def inputs(self, factors: Factors) -> RatingInputs:
        """Turn factors into the arrays that the model's parts read, with the first estimate."""
        table = self.featuriser.table(factors)
        start = self.linear.outputs(table) if self.linear else self.featuriser.shrunk_means(factors)
        tensors = self.featuriser.tensors(factors, start) if self.networks else None
        if self.networks and self.networks.sketches and tensors:
            table = np.vstack([table.T, self.networks.sketch(tensors).T.copy()]).T  # keeps it column-major
        return RatingInputs(TreeRows(table, start, self.featuriser.is_label), tensors)

    def unblended_outputs(self, inputs: RatingInputs) -> tuple[Outputs, Outputs | None]:
        """Return the networks' outputs, or else the first estimate, and the trees' if any, [members, rows, 2] each."""
        trees = self.trees.outputs(inputs.rows) if self.trees else None
        if self.networks and inputs.tensors:
            return self.networks.outputs(inputs.tensors), trees
        return inputs.rows.start[None], trees

    def outputs(self, factors: Factors) -> Outputs:
        """Return blended ratings and unhappy log-odds, [members, rows, 2]. A prediction is the members' mean."""
        return self.choices.blend.mix(*self.unblended_outputs(self.inputs(factors)))

    def predict(self, factors: Factors) -> pd.DataFrame:
        """Return ride_id, passenger_id, predicted_rating, unhappy_probability and prior_ratings for each row."""
        rating, odds = self.outputs(factors).mean(axis=0).T
        return factors.ids[["ride_id", "passenger_id"]].assign(
            predicted_rating=rating.clip(1, 5),
            unhappy_probability=expit(odds),
            prior_ratings=factors.of("passenger")["passenger_prior_ratings"].astype("int64"),
        )

    def save(self, folder: Path) -> None:
        """Write model.json, nodes.parquet and the files of the networks and the trees into `folder`."""
        saved = _ModelFile(
            config=self.config,
            priors=self.featuriser.priors,
            vocabularies=dict(self.featuriser.vocabularies),
            bound=self.featuriser.bound,
            trend=self.linear,
            networks=len(self.networks.members) if self.networks else 0,
            forests=len(self.trees.members) if self.trees else 0,
            choices=self.choices,
        )
        (folder / "model.json").write_text(json.dumps(saved.model_dump()), encoding="utf-8")
        nodes = [pd.DataFrame({"entity": entity, "id": ids}) for entity, ids in self.featuriser.nodes.items()]
        pd.concat(nodes).to_parquet(folder / "nodes.parquet", index=False)
        if self.networks:
            self.networks.save(folder)
        if self.trees:
            self.trees.save(folder)

    @classmethod
    def load(cls, folder: Path, places: Places, device: torch.device) -> Self:
        """Read the model that `save` wrote. `places` must be the grid that it was trained with."""
        saved = _ModelFile(**json.loads((folder / "model.json").read_text(encoding="utf-8")))
        listed = pd.read_parquet(folder / "nodes.parquet")
        nodes = {entity: pd.Index(listed.loc[listed["entity"] == entity, "id"]) for entity in ENTITIES}
        featuriser = RatingFeaturiser(saved.priors, saved.vocabularies, nodes, places, saved.bound)
        networks = None
        if saved.networks:
            networks = PhineEnsemble.load(folder, saved.networks, featuriser, saved.config, device)
        trees = BoostedTrees.load(folder, saved.choices.trees, saved.forests) if saved.forests else None
        return cls(saved.config, featuriser, saved.trend, networks, trees, saved.choices)
