"""A city's graph and binned rides, as `train` makes them for its evaluation. Making them is no part of any timing."""

from dataclasses import dataclass, replace
from functools import lru_cache

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.speed.city import City
from ml.factors.bins import FactorVocabulary
from ml.history.data import ENTITIES
from ml.phine.ensemble import PhineEnsemble
from ml.phine.joint_training import LabelledRides
from ml.rating.fitting import examples, unfitted
from ml.rating.split import split_by_time
from ridegraph.jobs.recipe import RecipeRequest, prepare
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record import Record
from ridegraph.workspace.settings import read_settings


@dataclass(frozen=True)
class Prepared:
    graph: HeteroData
    vocabularies: dict[str, FactorVocabulary]
    node_codes: dict[str, Tensor]
    train: LabelledRides
    validation: LabelledRides
    test: LabelledRides

    @property
    def nodes(self) -> dict[str, int]:
        return {entity: len(codes) for entity, codes in self.node_codes.items()}

    @property
    def widths(self) -> dict[str, int]:
        return {entity: vocabulary.size for entity, vocabulary in self.vocabularies.items()}


@lru_cache(maxsize=1)
def prepared(city: City, device: str) -> Prepared:
    """Cut where `train` cuts. The graph is the whole city's, as for the served model."""
    folder = Folder(city.workspace.path)
    given = prepare(Record(folder, folder.manifest()), read_settings(folder.path), RecipeRequest(device=device))
    data, recipe = given.data, given.recipe
    (split,), graph = split_by_time(data), city.workspace.hetero_data()
    model = unfitted(split.training, graph, recipe)
    featuriser = model.featuriser
    model = replace(model, networks=PhineEnsemble([], {}))  # so that its inputs include the networks'
    codes = {e: featuriser.entities(e, featuriser.nodes[e], split.training).to(device) for e in ENTITIES}
    rated = []
    for part, past in (
        (split.training, split.training),
        (split.validation, split.training),
        (split.test, split.history),
    ):
        rated.append(examples(model, past, part).labelled(recipe.device))
    return Prepared(graph, dict(featuriser.vocabularies), codes, *rated)


def finished(device: str) -> None:
    """A GPU works on after a call returns, so a timing must end with this."""
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
