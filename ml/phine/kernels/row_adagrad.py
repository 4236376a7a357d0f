"""A light optimiser for a table that starts near where it should end."""

from torch import Tensor

_EPSILON = 1e-12


class RowAdagrad:
    """Adagrad with one sum of squares for each row, where Adam keeps two moments for each of a row's numbers.

    It takes next to no memory, and a row's steps shrink the more often it is touched, so long training cannot wash out
    where it started.

    Args:
        table: [rows, size], the weights to change in place.
        learning_rate: The root mean square of a row's first step.
    """

    def __init__(self, table: Tensor, learning_rate: float) -> None:
        self._table, self._rate = table.detach(), learning_rate
        self._squares = table.new_zeros(len(table))

    def rows(self, rows: Tensor) -> Tensor:
        """Return a copy of these rows of the table."""
        return self._table.index_select(0, rows)

    def step(self, rows: Tensor, gradient: Tensor) -> None:
        """Move these distinct `rows` by their `gradient` [rows, size]. No other row changes."""
        squares = self._squares.index_select(0, rows).add_(gradient.square().mean(dim=1))
        self._squares.index_copy_(0, rows, squares)
        self._table.index_add_(0, rows, gradient / squares.sqrt_().add_(_EPSILON)[:, None], alpha=-self._rate)
