"""The two kinds of gradient step in PHINE's Algorithm 2. Within one process, neither reads anything back from a GPU."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from ml.factors.featuriser import RideTensors
from ml.phine.batches import PatternBatch, RideBatch
from ml.phine.kernels.row_adam import RowAdam
from ml.phine.network import Encoder, Phine, skip_gram_loss
from ml.phine.process_group import ALONE, ProcessGroup

_ODDS_SCALE = 0.03  # half the variance of a rare label, which puts log-odds on the scale of its loss


class Steps:
    """Each kind has optimisers of its own, and returns its loss."""

    def __init__(self, network: Phine, node_codes: Mapping[str, Tensor], team: ProcessGroup = ALONE) -> None:
        self._network, self._config, self._node_codes, self._team = network, network.config, node_codes, team
        self._encoders = {entity: cast(Encoder, network.encoders[entity]) for entity in node_codes}
        self._dense = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._rating_adam, self._pattern_adam = (
            torch.optim.Adam(self._dense, self._config.learning_rate, fused=True) for _ in range(2)
        )
        self._precision = mixed_precision(network.context.weight.device)

    def rating(self, rides: RideTensors, batch: RideBatch, rating: Tensor, restraint: float) -> Tensor:
        with self._precision:
            predicted, unhappy = self._network(rides, batch)
        error = functional.mse_loss(predicted, rating)  # equation 7
        label = (rating <= self._config.unhappy_stars).float()
        loss = error + functional.binary_cross_entropy_with_logits(unhappy, label)
        if self._config.output == "residual":  # without this, the id vectors are used to memorise single ratings
            start_rating, start_unhappy = rides.start[batch.rows].unbind(dim=1)
            odds_moved = functional.mse_loss(unhappy, start_unhappy)
            loss = loss + restraint * (functional.mse_loss(predicted, start_rating) + _ODDS_SCALE * odds_moved)
        self._descend(loss, self._rating_adam)
        return error.detach()

    def pattern(self, batch: PatternBatch) -> Tensor:
        encoders, nodes = self._encoders, batch.nodes
        with self._precision:
            embedded = torch.cat(
                [encoders[e].from_factors(self._node_codes[e].index_select(0, nodes[e])) for e in nodes]
            )
        own = {entity: node + 1 for entity, node in nodes.items() if self._config.id_vectors}
        if own:
            embedded = embedded + torch.cat([self._tables[entity].rows(own[entity]) for entity in own])
        embedded.retain_grad()
        contexts = self._tables["context"].rows(batch.contexts).requires_grad_()
        centres = embedded.index_select(0, batch.ends[:, 0])
        loss = skip_gram_loss(centres, contexts, batch.candidates, batch.weight)
        if batch.ends.shape[1] > 1:  # the other pairs' contexts serve as negatives, being embedded already
            others = torch.stack([batch.ends[:, 1].roll(i) for i in range(batch.candidates.shape[1])], dim=1)
            loss = loss + skip_gram_loss(centres, embedded, others, batch.weight)
        self._descend(loss, self._pattern_adam)
        assert contexts.grad is not None and embedded.grad is not None
        self._tables["context"].step(*self._team.average_rows(batch.contexts, contexts.grad))
        for entity, gradient in zip(own, embedded.grad.split([len(node) for node in nodes.values()]), strict=False):
            self._tables[entity].step(*self._team.average_rows(own[entity], gradient))
        return loss.detach()

    @cached_property
    def _tables(self) -> dict[str, RowAdam]:
        tables = {entity: encoder.own for entity, encoder in self._encoders.items()}
        tables["context"] = self._network.context
        return {name: RowAdam(table.weight, self._config.table_learning_rate) for name, table in tables.items()}

    def _descend(self, loss: Tensor, optimiser: torch.optim.Optimizer) -> None:
        for parameter in self._dense:
            parameter.grad = None
        loss.backward()
        self._team.average([parameter.grad for parameter in self._dense if parameter.grad is not None])
        optimiser.step()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 products on a GPU that has them. They have float32's range, so no loss needs scaling or checking."""
    on_gpu = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if on_gpu else "cpu", torch.bfloat16, enabled=on_gpu)
