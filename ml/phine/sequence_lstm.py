"""Reading a ride's passengers, or its spots, into one vector (PHINE's equations 4 and 5).

A shared ride has several passengers p_1..p_m, and every ride visits several spots s_1..s_k. An LSTM g reads their
embeddings in order, and its last hidden state stands for the whole list:

    g(p) = g(x(p_1), ..., x(p_m))    (4)
    g(s) = g(x(s_1), ..., x(s_k))    (5)

The maximum or the sum can take the LSTM's place, as in the paper's Table IV. No work is spent on padding.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class PackedOrder:
    """The layout of a batch of sequences as every first member, then every second, and so on, longest first.

    It is that of PyTorch's `PackedSequence`, but is made without reading the lengths back from a GPU.

    Attributes:
        order: [sequences], their positions in the batch, longest first.
        counts: How many sequences reach each step.
    """

    order: Tensor
    counts: list[int]

    @classmethod
    def of(cls, members: Tensor, counts: list[int]) -> Self:
        """Return the layout of `members` [sequences, steps], in which -1 pads the end and `counts` are not padding."""
        return cls((members < 0).sum(dim=1).argsort(stable=True), [count for count in counts if count])

    def pack(self, padded: Tensor) -> Tensor:
        """Turn [sequences, steps, ...] into [members, ...] in this layout, without the padding."""
        return torch.cat([padded[:, step].index_select(0, self.order[:n]) for step, n in enumerate(self.counts)])

    def combine(self, members: Tensor, how: nn.LSTM | str) -> Tensor:
        """Reduce packed `members` [members, size] to [sequences, size], in the batch's own order.

        `how` is an LSTM, whose last hidden state is taken (equations 4 and 5), or else "max" or "sum".
        """
        states: list[Tensor] = []
        ended = []
        for step, continuing in zip(members.split(self.counts), [*self.counts[1:], 0], strict=True):
            if isinstance(how, nn.LSTM):
                states = _lstm_step(how, step, *states)
            elif not states:
                states = [step]
            else:
                states = [torch.maximum(states[0], step) if how == "max" else states[0] + step]
            if continuing < len(step):
                running, done = states[0].split([continuing, len(step) - continuing])
                ended.append(done)
                states = [running, *(state[:continuing] for state in states[1:])]
        joined = torch.cat(ended[::-1])
        return torch.empty_like(joined).index_copy(0, self.order, joined)


def _lstm_step(lstm: nn.LSTM, member: Tensor, hidden: Tensor | None = None, cell: Tensor | None = None) -> list[Tensor]:
    """Return the hidden state and the cell, [sequences, size] each, that `lstm` computes in one step.

    The first step has no state to read or to forget, which spares most of its work, and most sequences have only one or
    two members. With `nn.LSTM` on packed sequences, a whole rating step of 10,000 rides takes 1.37 times as long on one
    CPU thread. At 100 rides there is no difference.
    """
    weights = dict(lstm.named_parameters())
    weight = torch.cat([weights["weight_ih_l0"], weights["weight_hh_l0"]], dim=1)
    member = member if hidden is None else torch.cat([member, hidden], dim=1)
    bias = weights["bias_ih_l0"] + weights["bias_hh_l0"]
    weight = weight[:, : member.shape[1]]
    input_gate, forget_gate, cell_gate, output_gate = zip(weight.chunk(4), bias.chunk(4), strict=True)
    entering = functional.linear(member, *input_gate).sigmoid_() * functional.linear(member, *cell_gate).tanh_()
    cell = entering if cell is None else entering.addcmul_(functional.linear(member, *forget_gate).sigmoid_(), cell)
    return [functional.linear(member, *output_gate).sigmoid_() * cell.tanh(), cell]
