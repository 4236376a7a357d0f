"""Starting a network from what an earlier one learned of the graph, though bins, labels and nodes have changed."""

from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ml.factors.bins import FactorVocabulary
from ml.factors.featuriser import RatingFeaturiser
from ml.history.data import ENTITIES
from ml.phine.config import PhineConfig
from ml.phine.network import Encoder, Phine
from ml.rating.model import RatingModel

_MUST_MATCH = ("embedding_size", "id_vectors", "ordered_bins")


def can_inherit(parent: RatingModel, config: PhineConfig) -> bool:
    """Return whether `parent` learned from the graph, with encoders of the shape that `config` asks for."""
    learned_the_graph = bool(parent.networks and parent.networks.sketches)
    return learned_the_graph and all(getattr(parent.config, name) == getattr(config, name) for name in _MUST_MATCH)


@torch.no_grad()
def inherit(network: Phine, featuriser: RatingFeaturiser, parent: RatingModel) -> None:
    """Copy the parent's encoders and node tables into `network`, wherever `featuriser` has the same bins and nodes.

    What only ratings train starts afresh, since it would otherwise overfit more with each retraining. Vectors that
    start from propagation are overwritten afterwards, so that they follow the newest rides.
    """
    assert parent.networks
    old, old_offset, offset = parent.networks.members[0], 0, 0
    for entity in ENTITIES:
        encoder, source = (cast(Encoder, model.encoders[entity]) for model in (network, old))
        encoder.layers.load_state_dict(source.layers.state_dict())
        positions = _positions(parent.featuriser.vocabularies[entity]).get_indexer(
            _positions(featuriser.vocabularies[entity])
        )
        _copy_rows(encoder.one_hot.weight, source.one_hot.weight, positions)
        nodes = parent.featuriser.nodes[entity].get_indexer(featuriser.nodes[entity])
        if network.config.id_vectors:
            _copy_rows(encoder.own.weight[1:], source.own.weight[1:], nodes)
        _copy_rows(network.context.weight[offset:], old.context.weight[old_offset:], nodes)
        offset, old_offset = offset + len(nodes), old_offset + len(parent.featuriser.nodes[entity])


def _positions(vocabulary: FactorVocabulary) -> pd.Index:
    """Return a name for each one-hot position. A number's bins correspond only while there are as many of them."""
    names = ["missing"]
    for factor in vocabulary.factors:
        parts = factor.labels or [f"bin {i} of {factor.size}" for i in range(factor.size)]
        names += [repr((factor.name, part)) for part in parts]
    return pd.Index(names)


def _copy_rows(target: Tensor, source: Tensor, found: np.ndarray) -> None:
    """Copy row `found[i]` of `source` into row i of `target`, except where it is -1."""
    rows = np.flatnonzero(found >= 0)
    target[torch.from_numpy(rows)] = source[torch.from_numpy(found[rows])].to(target)
