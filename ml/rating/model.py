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

from ml.errors import CannotTrainError
from ml.factors.bins import FactorVocabulary
from ml.factors.featuriser import Places, RatingFeaturiser, RideTensors
from ml.factors.ride_factors import Factors, ride_factors
from ml.history.asof import positions
from ml.history.data import ENTITIES, RideData
from ml.history.outcomes import Priors
from ml.phine.config import PhineConfig
from ml.phine.ensemble import PhineEnsemble
from ml.rating.blend import Blend, Outputs
from ml.rating.boosted_trees import BoostedTrees, TreeChoice, TreeRows
from ml.rating.linear_model import LinearModel


class ValidatedChoices(BaseModel, frozen=True):
    """All that validation decides. A refit on more rides takes it over unchanged."""

    epochs: int = 0
    trees: list[TreeChoice] = []
    blend: Blend = Blend()
    validation_mse: float = 0.0


class _Description(BaseModel):
    """model.json. The defaults describe a run of format 1: one network, added to the shrunk means."""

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
    rows: TreeRows
    tensors: RideTensors | None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        table, start = np.vstack([part.rows.table for part in parts]), np.vstack([part.rows.start for part in parts])
        tensors = [part.tensors for part in parts if part.tensors]
        return cls(replace(parts[0].rows, table=table, start=start), RideTensors.joined(tensors) if tensors else None)

    def starting_from(self, trend: LinearModel) -> Self:
        start = trend.outputs(self.rows.table)
        tensors = replace(self.tensors, start=torch.from_numpy(start)) if self.tensors else None
        return replace(self, rows=replace(self.rows, start=start), tensors=tensors)


@dataclass(frozen=True)
class RatingModel:
    """Starts from the trend, or else the shrunk means. Networks correct that, and trees are mixed in."""

    config: PhineConfig
    featuriser: RatingFeaturiser
    trend: LinearModel | None = None
    networks: PhineEnsemble | None = None
    forest: BoostedTrees | None = None
    choices: ValidatedChoices = field(default_factory=ValidatedChoices)

    def factors(self, scored: RideData, past: RideData) -> Factors:
        return ride_factors(scored.rides, scored.waypoints, past, self.featuriser.priors)

    def inputs(self, factors: Factors) -> RatingInputs:
        table = self.featuriser.table(factors)
        start = self.trend.outputs(table) if self.trend else self.featuriser.usual(factors)
        tensors = self.featuriser.rides(factors, start) if self.networks else None
        if self.networks and self.networks.sketches and tensors:
            table = np.vstack([table.T, self.networks.sketch(tensors).T.copy()]).T  # column by column, as it was
        return RatingInputs(TreeRows(table, start, self.featuriser.is_label), tensors)

    def parts(self, inputs: RatingInputs) -> tuple[Outputs, Outputs | None]:
        """[members, rows, 2] before they are mixed: from the networks, or else the start, and from the trees."""
        smooth = self.networks.outputs(inputs.tensors) if self.networks and inputs.tensors else inputs.rows.start[None]
        return smooth, self.forest.outputs(inputs.rows) if self.forest else None

    def outputs(self, factors: Factors) -> Outputs:
        """[members, rows, 2]. A prediction is their mean."""
        return self.choices.blend.mix(*self.parts(self.inputs(factors)))

    def predict(self, factors: Factors) -> pd.DataFrame:
        rating, odds = self.outputs(factors).mean(axis=0).T
        return factors.ids[["ride_id", "passenger_id"]].assign(
            predicted_rating=rating.clip(1, 5),
            unhappy_probability=expit(odds),
            prior_ratings=factors.of("passenger")["passenger_prior_ratings"].astype("int64"),
        )

    @torch.no_grad()
    def embeddings(self, entity: str, ids: pd.Index, past: RideData) -> pd.DataFrame:
        """Columns id, e0, e1..., from the first network. An id that training never saw is embedded from its factors."""
        assert self.networks
        codes = self.featuriser.entities(entity, ids, past).to(self.networks.device)
        node = torch.from_numpy(positions(ids, self.featuriser.nodes[entity])).to(codes.device)
        vectors = self.networks.members[0].encoders[entity](codes, node).cpu().numpy()
        return pd.DataFrame(vectors, index=ids.rename("id"), copy=False).add_prefix("e").reset_index()

    def save(self, folder: Path) -> None:
        description = _Description(
            config=self.config,
            priors=self.featuriser.priors,
            vocabularies=dict(self.featuriser.vocabularies),
            bound=self.featuriser.bound,
            trend=self.trend,
            networks=len(self.networks.members) if self.networks else 0,
            forests=len(self.forest.members) if self.forest else 0,
            choices=self.choices,
        )
        (folder / "model.json").write_text(json.dumps(description.model_dump()), encoding="utf-8")
        nodes = [pd.DataFrame({"entity": entity, "id": ids}) for entity, ids in self.featuriser.nodes.items()]
        pd.concat(nodes).to_parquet(folder / "nodes.parquet", index=False)
        if self.networks:
            self.networks.save(folder)
        if self.forest:
            self.forest.save(folder)

    @classmethod
    def load(cls, folder: Path, places: Places, device: torch.device) -> Self:
        saved = _Description(**json.loads((folder / "model.json").read_text(encoding="utf-8")))
        listed = pd.read_parquet(folder / "nodes.parquet")
        nodes = {entity: pd.Index(listed.loc[listed["entity"] == entity, "id"]) for entity in ENTITIES}
        featuriser = RatingFeaturiser(saved.priors, saved.vocabularies, nodes, places, saved.bound)
        networks = (
            PhineEnsemble.load(folder, saved.networks, featuriser, saved.config, device) if saved.networks else None
        )
        forest = BoostedTrees.load(folder, saved.choices.trees, saved.forests) if saved.forests else None
        return cls(saved.config, featuriser, saved.trend, networks, forest, saved.choices)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise CannotTrainError(f"{name!r} is not a device. Use --device auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise CannotTrainError(f"PyTorch finds no GPU for --device {name}. Use --device cpu, or check the CUDA driver.")
    return torch.device(kind, int(number or 0)) if kind == "cuda" else torch.device("cpu")
