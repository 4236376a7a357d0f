"""The processes that train one network together, and the sums that keep their replicas equal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


class LostContactError(Exception):
    """Another process of the team has ended, or cannot be reached."""


@contextmanager
def in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostContactError(str(error).partition("\n")[0]) from error


@dataclass(frozen=True)
class ProcessGroup:
    """Every member must make the same calls in the same order. A team of one sums nothing."""

    rank: int = 0
    size: int = 1
    group: "distributed.ProcessGroup | None" = None

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            with in_contact():
                distributed.all_reduce(values := values.clone(), group=self.group)
        return values

    def average(self, gradients: Sequence[Tensor]) -> None:
        if self.size > 1:
            mean = self.total(torch.cat([gradient.flatten() for gradient in gradients])) / self.size
            for gradient, part in zip(gradients, mean.split([own.numel() for own in gradients]), strict=True):
                gradient.copy_(part.view_as(gradient))

    def gathered(self, own: Tensor) -> list[Tensor]:
        """Every member's tensor of one shape."""
        parts = [torch.empty_like(own) for _ in range(self.size)]
        with in_contact():
            distributed.all_gather(parts, own, group=self.group)
        return parts

    def average_rows(self, rows: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of a table that any member touched, each once, and their mean gradient."""
        if self.size == 1:
            return rows, gradient
        most = int(torch.cat(self.gathered(rows.new_full((1,), len(rows)))).max())
        touched = torch.cat(self.gathered(torch.nn.functional.pad(rows, (0, most + 1 - len(rows)), value=-1)))
        touched = touched.unique()[1:]
        spread = gradient.new_zeros(len(touched), gradient.shape[1])
        return touched, self.total(spread.index_copy_(0, torch.searchsorted(touched, rows), gradient)) / self.size


ALONE = ProcessGroup()
