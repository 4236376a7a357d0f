"""Reading a ride's passengers, or its spots, into one vector (equations 4 and 5), with no work spent on padding."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Packing:
    """Sequences laid out as every first member, then every second, and so on, the longest sequences first."""

    order: Tensor  # [sequences]
    counts: list[int]  # how many sequences reach each step

    @classmethod
    def of(cls, members: Tensor, counts: list[int]) -> Self:
        """`members` is [sequences, steps], where -1 pads the end."""
        return cls((members < 0).sum(dim=1).argsort(stable=True), [count for count in counts if count])

    def pack(self, padded: Tensor) -> Tensor:
        """[sequences, steps, ...] to [members, ...]."""
        return torch.cat([padded[:, step].index_select(0, self.order[:n]) for step, n in enumerate(self.counts)])

    def combine(self, members: Tensor, how: nn.LSTM | str) -> Tensor:
        """[members, size] to [sequences, size]: an LSTM's last state, or the max or the sum."""
        states: list[Tensor] = []
        ended = []
        for step, going_on in zip(members.split(self.counts), [*self.counts[1:], 0], strict=True):
            if isinstance(how, nn.LSTM):
                states = _lstm_step(how, step, *states)
            else:
                states = [(torch.maximum if how == "max" else torch.add)(states[0], step) if states else step]
            if going_on < len(step):
                last, rest = states[0].split([going_on, len(step) - going_on])
                ended.append(rest)
                states = [last, *(state[:going_on] for state in states[1:])]
        joined = torch.cat(ended[::-1])
        return torch.empty_like(joined).index_copy(0, self.order, joined)


def _lstm_step(lstm: nn.LSTM, member: Tensor, hidden: Tensor | None = None, cell: Tensor | None = None) -> list[Tensor]:
    """What `lstm` computes for one step. The first has no state to read or to forget, which spares most of its work."""
    own = dict(lstm.named_parameters())
    weight = torch.cat([own["weight_ih_l0"], own["weight_hh_l0"]], dim=1)
    member = member if hidden is None else torch.cat([member, hidden], dim=1)
    bias = own["bias_ih_l0"] + own["bias_hh_l0"]
    enter, keep, new, out = zip(weight[:, : member.shape[1]].chunk(4), bias.chunk(4), strict=True)
    entering = functional.linear(member, *enter).sigmoid_() * _tanh(functional.linear(member, *new))
    cell = entering if cell is None else entering.addcmul_(functional.linear(member, *keep).sigmoid_(), cell)
    return [functional.linear(member, *out).sigmoid_() * _tanh(cell), cell]


class _Tanh(torch.autograd.Function):
    """As 2 sigmoid(2x) - 1, which on a CPU takes half the time of PyTorch's tanh."""

    @staticmethod
    def forward(saved: Any, values: Tensor) -> Tensor:
        result = values.mul(2).sigmoid_().mul_(2).sub_(1)
        saved.save_for_backward(result)
        return result

    @staticmethod
    def backward(saved: Any, slope: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(slope, *saved.saved_tensors)


def _tanh(values: Tensor) -> Tensor:
    return _Tanh.apply(values) if values.is_cpu and values.dtype == torch.float32 else values.tanh()
