"""One step of a trellis recursion, for any way of combining paths.

With (max, +) it is the Viterbi recursion; with (log-add, +) or (+, ×) it is the forward one.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dfree.kernels.flow import Variable, loop
from dfree.kernels.functions import log_add
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.vector import Value, maximum, tree


class Semiring(NamedTuple):
    plus: Callable[[Value, Value], Value]  # joins rival paths
    times: Callable[[Value, Value], Value]  # extends a path
    nothing: float  # the score of no path

    def total(self, count: int | Value, term: Callable[[int | Value], Value]) -> Value:
        """`plus` over `term(0)` to `term(count - 1)`: unrolled if the count is known now."""
        if isinstance(count, int) and count <= 16:
            return tree(self.plus, [term(i) for i in range(count)])
        result = Variable(term(0))
        for i in loop(1, count):
            result.set(self.plus(result.get(), term(i)))
        return result.get()


SEMIRINGS = {
    "max": Semiring(maximum, operator.add, -np.inf),
    "log": Semiring(log_add, operator.add, -np.inf),
    "sum": Semiring(operator.add, operator.mul, 0.0),
}


class Branches:
    """The scores of a code's branches at one step. Branches that share a label share a score."""

    def __init__(self, ring: Semiring, labels: Array, dtype: str, width: int, lanes: int) -> None:
        self.ring, self.labels, self.width = ring, labels, width
        self.scores = scratch(dtype, labels.size, lanes=lanes)
        self._bit_scores = local(dtype, width, 2, lanes=lanes)

    def update(self, bit_scores: Sequence[tuple[Value | float, Value]]) -> None:
        """Take the score of a 0 and of a 1 in each bit of the label."""
        for j, pair in enumerate(bit_scores):
            self._bit_scores[j, 0], self._bit_scores[j, 1] = pair
        for i in loop(self.labels.size):
            parts = [self._bit_scores[j, self.labels[i] >> j & 1] for j in range(self.width)]
            self.scores[i] = tree(self.ring.times, parts)

    def extend(self, paths: Callable[[Value], Value], edges: Array, *edge: int | Value) -> Value:
        """A path taken along an edge. The last axis of `edges` is (node, label number)."""
        return self.ring.times(paths(edges[*edge, 0]), self.scores[edges[*edge, 1]])

    def into(self, paths: Callable[[Value], Value], edges: Array, node: Value, fan: int) -> Value:
        """All the paths that reach a node by its `fan` edges."""
        return self.ring.total(fan, lambda i: self.extend(paths, edges, node, i))


def edges_into(target: np.ndarray, edges: np.ndarray, nodes: int, spare: int = 0) -> np.ndarray:
    """Rows of (node, label number) grouped by target, and filled out with edges from `spare`."""
    order = np.argsort(target, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(target[order], target[order])
    table = np.zeros((nodes, rank.max(initial=0) + 1, 2), np.int32)
    table[..., 0] = spare
    table[target[order], rank] = edges[order]
    return table
