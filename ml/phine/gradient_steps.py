"""The two kinds of gradient step in PHINE's Algorithm 2, one for each term of equation 1, J = J1 + lambda J2.

Within one process, neither reads anything back from a GPU.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from ml.factors.featuriser import RideTensors
from ml.phine.batches import PatternBatch, RideBatch
from ml.phine.kernels.row_adagrad import RowAdagrad
from ml.phine.kernels.row_adam import RowAdam
from ml.phine.network import Encoder, Phine
from ml.phine.process_group import ALONE, ProcessGroup
from ml.phine.skip_gram import skip_gram_loss

_ODDS_SCALE = 0.03  # half the variance of a rare label, which puts log-odds on the scale of its loss


class GradientSteps:
    """Takes rating steps and pattern steps on a network. Each kind has Adam optimisers of its own.

    Args:
        network: The network to change.
        node_codes: [nodes, factors] by entity, the binned factors of the graph's nodes.
        group: The processes over which gradients are averaged.
        propagated: Whether the node tables start from propagation, so that pattern steps should only tune them.
    """

    def __init__(
        self, network: Phine, node_codes: Mapping[str, Tensor], group: ProcessGroup = ALONE, *, propagated: bool = False
    ) -> None:
        self._propagated = propagated
        self._network, self._config, self._node_codes, self._group = network, network.config, node_codes, group
        self._encoders = {entity: cast(Encoder, network.encoders[entity]) for entity in node_codes}
        self._dense = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._rating_adam, self._pattern_adam = (
            torch.optim.Adam(self._dense, self._config.learning_rate, fused=True) for _ in range(2)
        )
        self._precision = mixed_precision(network.context.weight.device)

    def rating(self, rides: RideTensors, batch: RideBatch, rating: Tensor, restraint: float) -> Tensor:
        """Take a step on the supervised loss J1 (lines 6 and 7 of Algorithm 2), and return equation 7's value.

        Equation 7 is the mean of (predicted rating - rating)^2. The step adds two terms that the paper lacks: the cross
        entropy of the unhappy label, and a penalty on moving away from the first estimate.

        Args:
            rides: All the rides.
            batch: The rows to learn from.
            rating: [rows of the batch], their ratings.
            restraint: The weight of the penalty, which applies only with `output = "residual"`.
        """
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
        """Take a step on the skip-gram loss J2 (equation 3; lines 11 and 12 of Algorithm 2), and return its value.

        It moves the encoders, and those rows of the id vectors and of the context table that the batch names.
        """
        encoders, codes, nodes = self._encoders, self._node_codes, batch.nodes
        with self._precision:
            embedded = torch.cat([encoders[e].from_factors(codes[e].index_select(0, nodes[e])) for e in nodes])
        id_rows = {entity: node + 1 for entity, node in nodes.items() if self._config.id_vectors}
        if id_rows:
            embedded = embedded + torch.cat([self._tables[entity].rows(id_rows[entity]) for entity in id_rows])
        embedded.retain_grad()
        contexts = self._tables["context"].rows(batch.contexts).requires_grad_()
        centres = embedded.index_select(0, batch.ends[:, 0])
        loss = skip_gram_loss(centres, contexts, batch.candidates, batch.weight)
        if batch.ends.shape[1] > 1:  # the other pairs' contexts serve as negatives, being embedded already
            others = torch.stack([batch.ends[:, 1].roll(i) for i in range(batch.candidates.shape[1])], dim=1)
            loss = loss + skip_gram_loss(centres, embedded, others, batch.weight)
        self._descend(loss, self._pattern_adam)
        assert contexts.grad is not None and embedded.grad is not None
        self._tables["context"].step(*self._group.average_rows(batch.contexts, contexts.grad))
        for entity, gradient in zip(id_rows, embedded.grad.split([len(node) for node in nodes.values()]), strict=False):
            self._tables[entity].step(*self._group.average_rows(id_rows[entity], gradient))
        return loss.detach()

    @cached_property
    def _tables(self) -> dict[str, RowAdam | RowAdagrad]:
        """The optimiser of each table with a row per node. Adam's is large, so only a pattern step sets them up."""
        tables = {entity: encoder.own.weight for entity, encoder in self._encoders.items()}
        tables["context"] = self._network.context.weight
        if self._propagated:
            return {name: RowAdagrad(table, self._config.tuning_rate) for name, table in tables.items()}
        return {name: RowAdam(table, self._config.table_learning_rate) for name, table in tables.items()}

    def _descend(self, loss: Tensor, optimiser: torch.optim.Optimizer) -> None:
        """Move all weights but the node tables down the gradient of `loss`, averaged over the processes."""
        for parameter in self._dense:
            parameter.grad = None
        loss.backward()
        self._group.average([parameter.grad for parameter in self._dense if parameter.grad is not None])
        optimiser.step()


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context for bfloat16 products on a GPU that has them. Elsewhere it changes nothing.

    bfloat16 has float32's range, so no loss needs scaling or checking.
    """
    on_gpu = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if on_gpu else "cpu", torch.bfloat16, enabled=on_gpu)
