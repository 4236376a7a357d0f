"""A trained PHINE with all that it needs to score rides: fitting, predicting, embedding, saving and loading."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch_geometric.data import HeteroData

from ml.errors import CannotTrainError
from ml.history.data import ENTITIES, RideData
from ml.history.outcomes import Priors
from ml.rating.bins import Vocabulary
from ml.rating.config import PhineConfig
from ml.rating.factors import Factors, ride_factors
from ml.rating.features import Featuriser, Places
from ml.rating.phine import Phine
from ml.rating.sampler import PatternSampler
from ml.rating.training import Labelled, LossCurves, Trainer, predict


@dataclass(frozen=True)
class Recipe:
    """How to fit, apart from the data."""

    config: PhineConfig
    places: Places
    seed: int
    device: torch.device


@dataclass(frozen=True)
class RatingModel:
    featuriser: Featuriser
    network: Phine

    @classmethod
    def fit(
        cls,
        past: RideData,
        graph: HeteroData,
        recipe: Recipe,
        stop: RideData | int,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> tuple[Self, LossCurves]:
        """Learn from `past` and its graph alone.

        `stop` is a number of epochs, where 0 learns the patterns only, or later rides to stop early on.
        """
        config, device = recipe.config, recipe.device
        priors = Priors.fit(past.rides, config.unhappy_stars)
        factors = ride_factors(past.rides, past.waypoints, past, priors)
        nodes = {entity: pd.Index(graph[entity].id, dtype="str") for entity in ENTITIES}
        featuriser = Featuriser.fit(factors, priors, nodes, recipe.places, config.bins)
        node_codes = {entity: featuriser.entities(entity, nodes[entity], past).to(device) for entity in ENTITIES}

        def labelled(rides: pd.DataFrame, factors: Factors) -> Labelled:
            rating = torch.tensor(rides["rating"].to_numpy(np.float32), device=device)
            rows = rating.isfinite().nonzero().flatten()
            return Labelled(featuriser.rides(factors).to(device), rows, rating[rows])

        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(recipe.seed)
            model = cls(featuriser, _network(featuriser, node_codes["spot"], config).to(device))
            sampler = PatternSampler(graph, config.pattern_size, device, config.pattern_mix)
            trainer = Trainer(model.network, sampler, node_codes)
            trainer.warm_up(partial(progress, "patterns"), alone=stop == 0)
            until = stop if isinstance(stop, int) else labelled(stop.rides, model.factors(stop, past))
            curves = trainer.fit(labelled(past.rides, factors), until, partial(progress, "ratings"))
        return model, curves

    def factors(self, scored: RideData, past: RideData) -> Factors:
        return ride_factors(scored.rides, scored.waypoints, past, self.featuriser.priors)

    def predict(self, factors: Factors) -> pd.DataFrame:
        rides = self.featuriser.rides(factors).to(self._device)
        rating, unhappy = predict(self.network, rides, torch.arange(len(factors.ids), device=self._device))
        return factors.ids[["ride_id", "passenger_id"]].assign(
            predicted_rating=rating.cpu().numpy(),
            unhappy_probability=unhappy.cpu().numpy(),
            prior_ratings=factors.of("passenger")["passenger_prior_ratings"].astype("int64"),
        )

    @torch.no_grad()
    def embeddings(self, entity: str, ids: pd.Index, past: RideData) -> pd.DataFrame:
        """Columns id, e0, e1... An id that training never saw is embedded from its factors."""
        self.network.eval()
        codes = self.featuriser.entities(entity, ids, past).to(self._device)
        node = torch.from_numpy(self.featuriser.nodes[entity].get_indexer(ids)).to(self._device)
        vectors = self.network.encoders[entity](codes, node).cpu().numpy()
        return pd.DataFrame(vectors, index=ids.rename("id")).add_prefix("e").reset_index()

    def save(self, folder: Path) -> None:
        featuriser = self.featuriser
        description = {
            "config": self.network.config.model_dump(),
            "priors": featuriser.priors.model_dump(),
            "vocabularies": {name: vocabulary.model_dump() for name, vocabulary in featuriser.vocabularies.items()},
        }
        (folder / "model.json").write_text(json.dumps(description), encoding="utf-8")
        nodes = [pd.DataFrame({"entity": entity, "id": ids}) for entity, ids in featuriser.nodes.items()]
        pd.concat(nodes).to_parquet(folder / "nodes.parquet", index=False)
        # Cloned, because on CUDA an LSTM's weights are views of one buffer, which safetensors refuses.
        weights = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        (folder / "weights.safetensors").write_bytes(safetensors.torch.save(weights))

    @classmethod
    def load(cls, folder: Path, places: Places, device: torch.device) -> Self:
        description = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        nodes = pd.read_parquet(folder / "nodes.parquet")
        featuriser = Featuriser(
            Priors(**description["priors"]),
            {name: Vocabulary(**vocabulary) for name, vocabulary in description["vocabularies"].items()},
            {entity: pd.Index(nodes.loc[nodes["entity"] == entity, "id"]) for entity in ENTITIES},
            places,
        )
        weights = safetensors.torch.load_file(folder / "weights.safetensors")
        with torch.random.fork_rng(devices=[]):  # the initial weights must not use up the caller's random numbers
            network = _network(featuriser, weights["spot_codes"], PhineConfig(**description["config"]))
        network.load_state_dict(weights)
        return cls(featuriser, network.to(device))

    @property
    def _device(self) -> torch.device:
        return self.network.spot_codes.device


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise CannotTrainError(f"{name!r} is not a device. Use --device auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise CannotTrainError(f"PyTorch finds no GPU for --device {name}. Use --device cpu, or check the CUDA driver.")
    return torch.device(kind, int(number or 0)) if kind == "cuda" else torch.device("cpu")


def _network(featuriser: Featuriser, spot_codes: torch.Tensor, config: PhineConfig) -> Phine:
    nodes = {entity: len(ids) for entity, ids in featuriser.nodes.items()}
    return Phine(featuriser.vocabularies, nodes, spot_codes, config)
