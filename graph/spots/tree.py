"""A k-d tree over grid cells whose leaves are the merged cells (PHINE section III-B2).

Splitting from the whole city downwards, and stopping where a half would be too sparse, gives the same kind of result
as merging sparse cells upwards, without ever listing the vacant ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
LEAF = -1


@dataclass(frozen=True)
class BoxTree:
    """Half-open boxes of whole cells. Node 0 is the root, and a node's children are `child` and `child + 1`."""

    low: Ints  # [nodes, 3]
    high: Ints  # [nodes, 3]
    axis: Ints  # [nodes], LEAF where the node is not split
    child: Ints  # [nodes]

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.axis == LEAF)

    def descend(self, cells: Ints) -> Ints:
        """The leaf that holds each cell. A cell outside the root goes to the nearest leaf on its border."""
        node = np.zeros(len(cells), dtype=np.int64)
        moving = np.flatnonzero(self.axis[node] != LEAF)
        while len(moving):
            axis, first = self.axis[node[moving]], self.child[node[moving]]
            node[moving] = first + (cells[moving, axis] >= self.high[first, axis])
            moving = moving[self.axis[node[moving]] != LEAF]
        return node

    def overlapping(self, low: Ints, high: Ints) -> tuple[Ints, Ints]:
        """Every pair of a given box (by position) and a leaf that shares a cell with it."""
        box = np.arange(len(low))
        node = np.zeros(len(low), dtype=np.int64)
        boxes, leaves = [box[:0]], [node[:0]]
        while len(box):
            meets = ((low[box] < self.high[node]) & (self.low[node] < high[box])).all(axis=1)
            box, node = box[meets], node[meets]
            done = self.axis[node] == LEAF
            boxes.append(box[done])
            leaves.append(node[done])
            first = self.child[node[~done]]
            box, node = np.tile(box[~done], 2), np.concatenate([first, first + 1])
        return np.concatenate(boxes), np.concatenate(leaves)


def grow_tree(cells: Ints, low: Ints, high: Ints, min_visits: int) -> BoxTree:
    """Halve the box at the median visit, a whole level at a time, while both halves keep `min_visits`."""
    low, high = low[None, :], high[None, :]
    node = np.zeros(len(cells), dtype=np.int64)
    levels, total = [], 0
    while len(low):
        total += len(low)
        cuts = [_median_cut(node, cells[:, axis], low[:, axis], high[:, axis]) for axis in range(3)]
        position, smaller_half, spread = (np.column_stack(part) for part in zip(*cuts, strict=True))
        allowed = smaller_half >= min_visits
        axis = np.where(allowed.any(axis=1), np.where(allowed, spread, -1.0).argmax(axis=1), LEAF)
        split = np.flatnonzero(axis != LEAF)
        rank = np.cumsum(axis != LEAF) - 1
        levels.append((low, high, axis, np.where(axis != LEAF, total + 2 * rank, LEAF)))

        cut = position[np.arange(len(low)), axis]
        low, high = np.repeat(low[split], 2, axis=0), np.repeat(high[split], 2, axis=0)
        high[2 * rank[split], axis[split]] = low[2 * rank[split] + 1, axis[split]] = cut[split]
        stays = axis[node] != LEAF
        cells, node = cells[stays], node[stays]
        node = 2 * rank[node] + (cells[np.arange(len(cells)), axis[node]] >= cut[node])
    return BoxTree(*(np.concatenate(part) for part in zip(*levels, strict=True)))


def _median_cut(node: Ints, cell: Ints, low: Ints, high: Ints) -> tuple[Ints, Ints, NDArray[np.float64]]:
    """For each node on one axis: the most even cut, the visits on its smaller side, and the visits' variance."""
    width = high - low
    start = np.cumsum(width) - width
    owner = np.repeat(np.arange(len(low)), width)  # one histogram per node, laid end to end
    offset = np.arange(len(owner)) - start[owner]
    visits = np.bincount(start[node] + cell - low[node], minlength=len(owner))
    total = np.add.reduceat(visits, start)
    left = np.cumsum(visits) - (np.cumsum(total) - total)[owner]
    smaller = np.minimum(left, total[owner] - left)
    best = np.maximum.reduceat(smaller, start)

    # Equally good cuts span a vacant stretch: cut in its middle, so that vacant cells join the nearer side.
    tied = smaller == best[owner]
    first = np.minimum.reduceat(np.where(tied, offset, width[owner]), start)
    last = np.maximum.reduceat(np.where(tied, offset, 0), start)

    mean = np.add.reduceat(visits * offset, start) / total
    variance = np.add.reduceat(visits * (offset - mean[owner]) ** 2, start) / total
    return low + (first + last) // 2 + 1, best, variance
