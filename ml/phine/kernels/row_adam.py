"""Adam for a table of which a step touches few rows."""

import math

from torch import Tensor

from ml.phine.kernels.lookups import large_zeros

_BETAS = (0.9, 0.999)
_EPSILON = 1e-8


class RowAdam:
    """The update of `torch.optim.SparseAdam`, for rows known to be distinct, which need no sorting or counting.

    Args:
        table: [rows, size], the weights to change in place.
        learning_rate: Adam's step size.
    """

    def __init__(self, table: Tensor, learning_rate: float) -> None:
        self._table, self._rate, self._steps = table.detach(), learning_rate, 0
        self._moments = large_zeros((len(table), 2, table.shape[1]), "float32", table.device)  # fetched together

    def rows(self, rows: Tensor) -> Tensor:
        """Return a copy of these rows of the table."""
        return self._table.index_select(0, rows)

    def step(self, rows: Tensor, gradient: Tensor) -> None:
        """Move these distinct `rows` by their `gradient` [rows, size]. No other row or its moments change."""
        self._steps += 1
        moments = self._moments.index_select(0, rows)
        mean, square = moments.unbind(dim=1)
        mean.lerp_(gradient, 1 - _BETAS[0])
        square.mul_(_BETAS[1]).addcmul_(gradient, gradient, value=1 - _BETAS[1])
        self._moments.index_copy_(0, rows, moments)
        size = self._rate * math.sqrt(1 - _BETAS[1] ** self._steps) / (1 - _BETAS[0] ** self._steps)
        self._table.index_add_(0, rows, mean.div(square.sqrt_().add_(_EPSILON)).mul_(-size))
