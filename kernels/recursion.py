"""One step of a trellis recursion, for any way of combining paths.

With (max, +) it is the Viterbi recursion; with (log-add, +) or (+, ×) it is the forward one.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dfree.kernels.flow import Variable, loop
from dfree.kernels.functions import log_add
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.vector import Value, maximum, minimum, tree

FEW_BITS = 4  # up to this many, every possible label gets a score, with no look-up
_HALF = 2**32 - 1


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


def each(count: int | Value) -> Iterable[int | Value]:
    """Indices below `count`: unrolled if it is known now, and else a loop."""
    return range(count) if isinstance(count, int) else loop(count)


class Block(NamedTuple):
    number: Value
    begin: Value
    length: Value
    first_time: Value
    backwards: Value  # the blocks after this one are done, so the way back can cross it


def checkpointed(steps: Value, block: Value) -> Iterator[Block]:
    """The blocks in order, and then all but the last again in reverse, to be remade from their
    checkpoints. Only one block's scores are kept at a time."""
    blocks = (steps + block - 1) // block
    for turn in loop(2 * blocks - 1):
        number = minimum(turn, 2 * blocks - 2 - turn)
        length = minimum(block, steps - number * block)
        yield Block(number, number * block, length, turn < blocks, turn >= blocks - 1)


class Branches:
    """The scores of a code's branches at one step. Branches that share a label share a score.

    An edge is a node and a label's number, packed by `pack_edges` to take a single load.
    """

    def __init__(self, ring: Semiring, labels: Array, dtype: str, width: int, lanes: int) -> None:
        self.ring, self.labels, self.width = ring, labels, width
        self.scores = scratch(dtype, labels.size, lanes=lanes)
        self.bit_scores = local(dtype, width, 2, lanes=lanes)
        self.few = width <= FEW_BITS

    def update(self, bit_scores: Sequence[tuple[Value | float, Value]]) -> None:
        """Take the score of a 0 and of a 1 in each bit of the label."""
        for j, pair in enumerate(bit_scores):
            self.bit_scores[j, 0], self.bit_scores[j, 1] = pair
        for i in self.numbers():
            self.scores[i] = tree(self.ring.times, self.factors(i))

    def numbers(self) -> Iterable[int | Value]:
        return each(1 << self.width if self.few else self.labels.size)

    def bit(self, number: int | Value, j: int) -> int | Value:
        return (number if self.few else self.labels[number]) >> j & 1

    def factors(self, number: int | Value) -> list[Value]:
        return [self.bit_scores[j, self.bit(number, j)] for j in range(self.width)]

    def extend(self, paths: Array, first: Value, edge: Value) -> Value:
        """A path taken along an edge, from the vectors that start at offset `first` of `paths`."""
        lanes = self.scores.lanes
        return self.ring.times(
            paths.load(first + (edge & _HALF), lanes), self.scores.load(edge >> 32, lanes)
        )

    def into(self, paths: Array, first: Value, edges: Array, node: int | Value, fan: int) -> Value:
        """All the paths that reach a node by its `fan` edges."""
        return self.ring.total(fan, lambda i: self.extend(paths, first, edges[node, i]))


def number_labels(labels: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels that need a score, and each branch's number among them."""
    if width <= FEW_BITS:
        return np.arange(1 << width), labels
    distinct, numbers = np.unique(labels, return_inverse=True)
    return distinct, numbers.reshape(labels.shape)


def pack_edges(nodes: np.ndarray, numbers: np.ndarray, lanes: int) -> np.ndarray:
    return (nodes | numbers << 32) * lanes


def edges_into(target: np.ndarray, edges: np.ndarray, nodes: int, spare: int = 0) -> np.ndarray:
    """The edges in a row for each target, in order, and filled out with `spare`."""
    order = np.argsort(target, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(target[order], target[order])
    table = np.full((nodes, rank.max(initial=0) + 1), spare)
    table[target[order], rank] = edges[order]
    return table
