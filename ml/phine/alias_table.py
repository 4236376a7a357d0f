"""Walker's alias method for many weighted lists at once: a draw costs one look-up, however long its list."""

from itertools import pairwise

import torch
from torch import Tensor

UNIT = 2**24  # what a slot holds. In whole numbers, every list's slots come out exactly full
_SLOTS_AT_ONCE = 2**19  # working one out takes ten times its room


def alias_table(lengths: Tensor, values: Tensor, weights: Tensor) -> Tensor:
    """Build the alias table of many weighted lists that are laid end to end.

    Args:
        lengths: [lists], the length of each list.
        values: [slots], the items of all the lists.
        weights: [slots], the weight of each item within its list.

    Returns:
        [slots, 3]: the share of `UNIT` that a slot gives to its own value, that value, and the alias that gets the
            rest.
    """
    firsts = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    cuts = torch.searchsorted(firsts, torch.arange(0, len(values), _SLOTS_AT_ONCE)).tolist()
    table = torch.empty(len(values), 3, dtype=torch.int32)
    for first, end in pairwise([*cuts, len(lengths)]):
        part = slice(int(firsts[first]), int(firsts[end]))
        table[part] = _fill_slots(lengths[first:end], values[part], weights[part])
    return table


def _fill_slots(lengths: Tensor, values: Tensor, weights: Tensor) -> Tensor:
    """Let slots with more than `UNIT` fill those with less, both in order, so running sums say who fills whom."""
    ends = lengths.cumsum(0).repeat_interleave(lengths)
    length = lengths.repeat_interleave(lengths)
    running = torch.nn.functional.pad(weights.double().cumsum(0), (1, 0))
    before = running[ends - length]
    reached = ((running[1:] - before) / (running[ends] - before) * (length * UNIT)).round().long()
    spare = (reached + (ends - length) * UNIT).diff(prepend=reached.new_zeros(1)) - UNIT
    short, full = (spare < 0).nonzero().flatten(), (spare > 0).nonzero().flatten()
    needed, given = torch.nn.functional.pad(-spare[short].cumsum(0), (1, 0)), spare[full].cumsum(0)

    table = torch.stack([(UNIT + spare.clamp(max=0)).int(), values.int(), values.int()], dim=1)
    table[short, 2] = table[full[torch.searchsorted(given, needed[:-1], right=True)], 1]
    # A giver fills its last slot whole, and the next giver makes up what that took too much.
    table[full, 0] = (UNIT + given - needed[torch.searchsorted(needed, given)]).int()
    table[full[:-1], 2] = table[full[1:], 1]
    return table


def draw(table: Tensor, first: Tensor, length: Tensor, uniform: Tensor) -> Tensor:
    """Draw one value from each of some lists, in proportion to the weights.

    Args:
        table: The result of `alias_table`.
        first: [draws], the first slot of each list to draw from.
        length: [draws], the length of each of those lists.
        uniform: [draws], float64 numbers in [0, 1). The leading bits choose a slot, and the rest its value or its
            alias.
    """
    place = uniform * length
    share, value, alias = table.index_select(0, first + place.long()).unbind(dim=1)
    return torch.where(place.frac_().mul_(UNIT) < share, value, alias)
