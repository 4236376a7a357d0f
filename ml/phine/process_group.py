"""The processes that train one network together, and the sums that keep their replicas equal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


class LostContactError(Exception):
    """Another process of the group has ended, or cannot be reached."""


@contextmanager
def detect_lost_contact() -> Iterator[None]:
    """Turn the `RuntimeError` with which `torch.distributed` reports a failed exchange into `LostContactError`."""
    try:
        yield
    except RuntimeError as error:
        raise LostContactError(str(error).partition("\n")[0]) from error


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one training, as one of them sees it. The default is a process that trains alone.

    Every process must make the same calls in the same order.

    Attributes:
        rank: This process's number, from 0.
        size: The number of processes.
        torch_group: PyTorch's handle for the exchanges within a step.
    """

    rank: int = 0
    size: int = 1
    torch_group: "distributed.ProcessGroup | None" = None

    def total(self, values: Tensor) -> Tensor:
        """Return the sum of `values` over all processes."""
        if self.size > 1:
            values = values.clone()
            with detect_lost_contact():
                distributed.all_reduce(values, group=self.torch_group)
        return values

    def average(self, gradients: Sequence[Tensor]) -> None:
        """Replace each gradient, in place, by its mean over all processes."""
        if self.size > 1:
            mean = self.total(torch.cat([gradient.flatten() for gradient in gradients])) / self.size
            for gradient, part in zip(gradients, mean.split([each.numel() for each in gradients]), strict=True):
                gradient.copy_(part.view_as(gradient))

    def gather(self, local: Tensor) -> list[Tensor]:
        """Return every process's tensor, by rank. All must have one shape."""
        parts = [torch.empty_like(local) for _ in range(self.size)]
        with detect_lost_contact():
            distributed.all_gather(parts, local, group=self.torch_group)
        return parts

    def average_rows(self, rows: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Average a gradient [rows, size] that each process has for different `rows` of a table.

        Returns:
            The rows that any process touched, each once, and their mean gradient.
        """
        if self.size == 1:
            return rows, gradient
        most = int(torch.cat(self.gather(rows.new_full((1,), len(rows)))).max())
        touched = torch.cat(self.gather(torch.nn.functional.pad(rows, (0, most + 1 - len(rows)), value=-1)))
        touched = touched.unique()[1:]  # without the padding, of which every process sends some
        spread = gradient.new_zeros(len(touched), gradient.shape[1])
        return touched, self.total(spread.index_copy_(0, torch.searchsorted(touched, rows), gradient)) / self.size


ALONE = ProcessGroup()
