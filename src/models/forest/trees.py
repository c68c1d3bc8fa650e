"""A forest's trees as plain arrays, which a model file can hold."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.jit import Floats, Ints, allocating_kernel

_INTERLEAVED = 8  # walks down a tree that are taken together, so that their memory reads overlap


class Trees(NamedTuple):
    """Every tree's nodes, end to end. A leaf is its own child."""

    roots: Ints
    inputs: Ints
    thresholds: Floats
    children: Ints
    """[node, 0] if the input is at most the threshold, and otherwise [node, 1]."""
    values: Floats
    """[node, output]"""

    @classmethod
    def taken_from(cls, forest: Any) -> Self:
        """Empties scikit-learn's forest tree by tree, so that the nodes are never held twice."""
        ends = np.cumsum([0, *(one.tree_.node_count for one in forest.estimators_)])
        size, width = ends[-1], forest.estimators_[0].tree_.value[0].size
        inputs, children = np.empty(size, np.int64), np.empty((size, 2), np.int64)
        thresholds, values = np.empty(size), np.empty((size, width))
        for start, end in reversed(list(pairwise(ends))):
            tree = forest.estimators_.pop().tree_
            inputs[start:end], thresholds[start:end] = np.maximum(tree.feature, 0), tree.threshold
            values[start:end] = tree.value.reshape(-1, width)
            for side, child in enumerate([tree.children_left, tree.children_right]):
                children[start:end, side] = start + np.where(
                    child < 0, np.arange(len(child)), child
                )
        return cls(ends[:-1], inputs, thresholds, children, values)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        """The kernel trusts its indices, and that every path ends."""
        size = len(self.inputs)
        shapes = [(self.roots.size,), (size,), (size,), (size, 2), (size, n_outputs)]
        if not len(self.roots) or [array.shape for array in self] != shapes:
            raise ValueError("the trees' arrays do not fit each other")
        for indices, low, end in (
            (self.roots, 0, size),
            (self.inputs, 0, n_inputs),
            (self.children, np.arange(size)[:, None], size),
        ):
            if indices.dtype != np.int64 or not ((low <= indices) & (indices < end)).all():
                raise ValueError("a tree has an index out of range")


@allocating_kernel
def mean_leaves(trees: Trees, Z: Floats) -> Floats:
    """Walks are taken in order of tree and then row, so one row's walks overlap too."""
    roots, inputs, thresholds, children, values = trees
    sums, (nodes, rows) = (
        np.zeros((len(Z), values.shape[1])),
        np.empty((2, _INTERLEAVED), np.uint64),
    )
    tree = row = 0
    while tree < len(roots):
        count, moving = 0, True
        while count < _INTERLEAVED and tree < len(roots):
            nodes[count], rows[count], count = roots[tree], row, count + 1
            tree, row = (tree, row + 1) if row + 1 < len(Z) else (tree + 1, 0)
        while moving:
            moving = False
            for a in range(count):
                node = nodes[a]
                beyond = Z[rows[a], np.uint64(inputs[node])] > thresholds[node]
                nodes[a] = children[node, np.uint64(beyond)]
                moving |= nodes[a] != node
        for a in range(count):
            for k in range(sums.shape[1]):
                sums[rows[a], k] += values[nodes[a], k] / len(roots)
    return sums
