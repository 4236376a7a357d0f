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
from ml.rating.fitting import examples, unfitted_model
from ml.rating.split import split_by_time
from ridegraph.jobs.rating.training_input import FitRequest, prepare
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.settings import read_settings


@dataclass(frozen=True)
class Prepared:
    """All that a network needs to be trained and tested on a city."""

    graph: HeteroData
    vocabularies: dict[str, FactorVocabulary]
    node_codes: dict[str, Tensor]
    train: LabelledRides
    validation: LabelledRides
    test: LabelledRides

    @property
    def nodes(self) -> dict[str, int]:
        """The number of nodes of each entity."""
        return {entity: len(codes) for entity, codes in self.node_codes.items()}

    @property
    def widths(self) -> dict[str, int]:
        """The width of each entity's one-hot input."""
        return {entity: vocabulary.size for entity, vocabulary in self.vocabularies.items()}


@lru_cache(maxsize=1)
def prepared(city: City, device: str) -> Prepared:
    """Return the city's rides cut where `train` cuts them, with the whole city's graph, as for the served model."""
    folder = Folder(city.workspace.path)
    given = prepare(Record(folder, folder.manifest()), read_settings(folder.path), FitRequest(device=device))
    data, options = given.data, given.options
    (split,), graph = split_by_time(data), city.workspace.hetero_data()
    model = unfitted_model(split.training, graph, options)
    featuriser = model.featuriser
    model = replace(model, networks=PhineEnsemble([], {}))  # so that its inputs include the networks'
    codes = {e: featuriser.node_codes(e, featuriser.nodes[e], split.training).to(device) for e in ENTITIES}
    parts = [(split.training, split.training), (split.training, split.validation), (split.history, split.test)]
    rated = [examples(model, past, part).labelled(options.device) for past, part in parts]
    return Prepared(graph, dict(featuriser.vocabularies), codes, *rated)


def wait_for_device(device: str) -> None:
    """Wait until a GPU has done its work. It works on after a call returns, so a timing must end with this."""
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
