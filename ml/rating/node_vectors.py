"""The vectors of drivers, passengers and spots: where a network's begin, and what a run exports of them."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import pandas as pd
import torch

from ml.embeddings.propagation import CellVectors, drawn_to_passengers
from ml.factors.featuriser import RatingFeaturiser
from ml.history.asof import positions
from ml.history.data import ENTITIES, PEOPLE, RideData
from ml.phine.network import Encoder, Phine
from ml.rating.model import RatingModel

_LENGTH = 4.0  # of a vector inside the network, where the factor encoder's output is added to it


@torch.no_grad()
def start_from_cells(network: Phine, featuriser: RatingFeaturiser, past: RideData) -> CellVectors:
    """Set each node's own vector and context vector by `ml.embeddings.propagation`, and return the cells' vectors."""
    visits, places, nodes = past.visits(), featuriser.places, featuriser.nodes
    cells = CellVectors.fit(visits, network.config.embedding_size)
    vectors = {entity: cells.of_people(visits, entity, nodes[entity]) for entity in PEOPLE}
    vectors["spot"] = cells.of_places(places.spots)
    rows = {entity: positions(visits[f"{entity}_id"], nodes[entity]) for entity in PEOPLE}
    rows["spot"] = places.locate(visits["lat"], visits["lon"], visits["minute"])
    for entity in ("driver", "spot"):
        vectors[entity] = drawn_to_passengers(vectors[entity], rows[entity], rows["passenger"], vectors["passenger"])
    contexts = network.context.weight.split([len(nodes[entity]) for entity in ENTITIES])
    for entity, context in zip(ENTITIES, contexts, strict=True):
        context.copy_(torch.from_numpy(vectors.pop(entity)))
        torch.mul(context, _LENGTH, out=cast(Encoder, network.encoders[entity]).own.weight[1:])
    return cells


@torch.no_grad()
def embeddings(model: RatingModel, ids: Mapping[str, pd.Index], past: RideData) -> dict[str, pd.DataFrame]:
    """Return the first network's vectors for the `ids` of each entity, as the columns id, e0, e1...

    A vector is the node's own, without the factor encoder's output, which would make people alike for having equally
    many rides. A node that had no edge in training gets zeros. Without id vectors, as in the paper, there is only the
    encoder's output, from the factors at the end of `past`.
    """
    assert model.networks
    tables = {}
    for entity, wanted in ids.items():
        encoder = cast(Encoder, model.networks.members[0].encoders[entity])
        node = torch.from_numpy(positions(wanted, model.featuriser.nodes[entity])).to(model.networks.device)
        if model.config.id_vectors:
            vectors = encoder.own(node + 1).div_(_LENGTH)
        else:
            codes = model.featuriser.node_codes(entity, wanted, past).to(node.device)
            if entity in PEOPLE and not model.config.requests:
                node[torch.from_numpy(positions(wanted, past.rides[f"{entity}_id"]) < 0)] = -1
            vectors = encoder.from_factors(codes).masked_fill_(node[:, None] < 0, 0)
        numbers = vectors.cpu().numpy().astype(np.float32, copy=False)
        tables[entity] = pd.DataFrame(numbers, wanted.rename("id"), copy=False).add_prefix("e").reset_index()
    return tables
