"""A k-d tree over grid cells whose leaves are the merged cells (PHINE section III-B2).

Splitting from the whole city downwards, and stopping where a half would be too sparse, gives the same kind of result
as merging sparse cells upwards, without ever listing the vacant ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
LEAF = -1
_BLOCK = 2**15  # cells that descend together, and stay in the cache meanwhile


@dataclass(frozen=True)
class BoxTree:
    """A k-d tree of half-open boxes of whole cells. Node 0 is the root.

    Attributes:
        low: The first cell of each node's box, [nodes, 3].
        high: The cell just past the end of each node's box, [nodes, 3].
        axis: The axis along which each node is split, or LEAF, [nodes].
        child: Each node's first child, which its second follows, [nodes].
    """

    low: Ints
    high: Ints
    axis: Ints
    child: Ints

    @property
    def leaves(self) -> Ints:
        """The nodes that are not split, in ascending order."""
        return np.flatnonzero(self.axis == LEAF)

    def descend(self, cells: Ints) -> Ints:
        """Return the leaf that holds each cell. A cell outside the root goes to the nearest leaf on its border."""
        axis, cut, child = self._steps
        leaves = np.zeros(len(cells), dtype=np.int64)
        for first in range(0, len(cells), _BLOCK):
            block = cells[first : first + _BLOCK].ravel()
            row = np.arange(0, len(block), 3)
            node = np.zeros(len(row), dtype=np.int64)
            while ((below := child[node]) != node).any():
                node = below + (block[row + axis[node]] >= cut[node])
            leaves[first : first + _BLOCK] = node
        return leaves

    def overlapping(self, low: Ints, high: Ints) -> tuple[Ints, Ints]:
        """Return every pair of a box's position and a leaf that it overlaps. Each box must meet the root."""
        axis, cut, child = self._steps
        low, high = low.ravel(), high.ravel()
        box = np.arange(len(low) // 3)
        node = np.zeros(len(box), dtype=np.int64)
        boxes, leaves = [box[:0]], [node[:0]]
        while len(box):
            if (done := child[node] == node).any():
                boxes.append(box[done])
                leaves.append(node[done])
                box, node = box[~done], node[~done]
            side, at, below = 3 * box + axis[node], cut[node], child[node]
            right = high[side] > at
            both = np.flatnonzero(right & (low[side] < at))
            box, node = np.concatenate([box, box[both]]), np.concatenate([below + right, below[both]])
        return np.concatenate(boxes), np.concatenate(leaves)

    @cached_property
    def _steps(self) -> tuple[Ints, Ints, Ints]:
        """Each node's axis, the first cell of its second child, and its first child. A leaf leads back to itself."""
        is_leaf, axis = self.axis == LEAF, np.maximum(self.axis, 0)
        child = np.where(is_leaf, np.arange(len(axis)), self.child)
        return axis, np.where(is_leaf, np.iinfo(np.int64).max, self.high[child, axis]), child


def grow_tree(cells: Ints, low: Ints, high: Ints, min_visits: int) -> BoxTree:
    """Halve a box at its median visit, a whole level at a time, while both halves keep `min_visits`.

    Of the axes that allow a cut, each node takes the one along which its visits vary most.

    Args:
        cells: The cell of each visit, [visits, 3].
        low: The first cell of the root's box, [3].
        high: The cell just past its end, [3].
        min_visits: The fewest visits that a half may have.
    """
    low, high = low[None, :], high[None, :]
    node, cells = np.zeros(len(cells), dtype=np.int64), np.ascontiguousarray(cells.T)
    levels, total = [], 0
    while len(low):
        total += len(low)
        cuts = [_median_cut(node, cells[axis], low[:, axis], high[:, axis]) for axis in range(3)]
        position, smaller_half, spread = (np.column_stack(part) for part in zip(*cuts, strict=True))
        allowed = smaller_half >= min_visits
        axis = np.where(allowed.any(axis=1), np.where(allowed, spread, -1.0).argmax(axis=1), LEAF)
        split = np.flatnonzero(axis != LEAF)
        rank = np.cumsum(axis != LEAF) - 1
        levels.append((low, high, axis, np.where(axis != LEAF, total + 2 * rank, LEAF)))

        cut = position[np.arange(len(low)), axis]
        low, high = np.repeat(low[split], 2, axis=0), np.repeat(high[split], 2, axis=0)
        high[2 * rank[split], axis[split]] = low[2 * rank[split] + 1, axis[split]] = cut[split]
        if len(split) < len(axis):
            stays = (axis != LEAF)[node]
            cells, node = np.compress(stays, cells, axis=1), node[stays]
        along = cells.ravel()[(axis * len(node))[node] + np.arange(len(node))]
        node = (2 * rank)[node] + (along >= cut[node])
    return BoxTree(*(np.concatenate(part) for part in zip(*levels, strict=True)))


def _median_cut(node: Ints, cell: Ints, low: Ints, high: Ints) -> tuple[Ints, Ints, NDArray[np.float64]]:
    """Return for each node the most even cut on one axis, the visits on its smaller side, and their variance."""
    width = high - low
    start = np.cumsum(width) - width
    offset = np.arange(width.sum()) - np.repeat(start, width)  # one histogram per node, laid end to end
    visits = np.bincount((start - low)[node] + cell, minlength=len(offset))
    total = np.add.reduceat(visits, start)
    left = np.cumsum(visits) - np.repeat(np.cumsum(total) - total, width)
    smaller = np.minimum(left, np.repeat(total, width) - left)
    best = np.maximum.reduceat(smaller, start)

    # Equally good cuts span a vacant stretch: cut in its middle, so that vacant cells join the nearer side.
    tied = np.flatnonzero(smaller == np.repeat(best, width))
    first = offset[tied[np.searchsorted(tied, start)]]
    last = offset[tied[np.searchsorted(tied, start + width) - 1]]

    mean = np.add.reduceat(visits * offset, start) / total
    variance = np.add.reduceat(visits * (offset - np.repeat(mean, width)) ** 2, start) / total
    return low + (first + last) // 2 + 1, best, variance
