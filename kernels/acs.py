"""The forward half of the Viterbi algorithm: add, compare, select.

A metric is a cost, so the lowest wins. Each number here is a vector. Its lanes are separate
frames, or for a large trellis neighbouring states, and the arithmetic is the same for both.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfree.kernels.flow import Variable, either, loop, when
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.shape import Shape
from dfree.kernels.shuffles import deal, gather
from dfree.kernels.vector import (
    Value,
    across,
    cast,
    constant,
    maximum,
    minimum,
    ordinal,
    select,
    tree,
)

_FLOAT_PASSES = 8  # between normalisations
GIVEN = 4  # in a `known` entry: the low bits say which tag bits are known, the next their values


@dataclass
class Path:
    """A survivor. With no `tag`, that rides in the metric's low bits and `min` carries it free."""

    metric: Value
    tag: Value | None

    def __add__(self, cost: Value) -> Path:
        return Path(self.metric + cost, self.tag)


def compare_select(zero: Path, one: Path, known: Value | None = None) -> Path:
    """The better of two paths whose oldest bits are 0 and 1. A tie goes to the first."""
    a, b = ordinal(zero.metric), ordinal(one.metric)
    take = b < a
    if known is not None:
        take = select(known & 1 != 0, known & 1 << GIVEN != 0, take)
    tag = None if zero.tag is None or one.tag is None else select(take, one.tag, zero.tag)
    return Path(select(take, b, a).view(zero.metric.dtype), tag)


def add_compare_select(
    paths: list[Path], inputs: int, cost: Callable[[int, int, int], Value], known: Value | None
) -> list[Path]:
    """One trellis step. In a butterfly, `fan` states lead to `fan` others by every branch."""
    fan = 1 << inputs
    butterflies = len(paths) // fan
    survivors = {}
    for butterfly in range(butterflies):
        for entering in range(fan):
            rivals = [
                paths[butterfly * fan + leaving] + cost(butterfly, leaving, entering)
                for leaving in range(fan)
            ]
            for bit in range(inputs):
                given = None if known is None else known >> bit
                pairs = zip(rivals[::2], rivals[1::2], strict=True)
                rivals = [compare_select(zero, one, given) for zero, one in pairs]
            survivors[entering * butterflies + butterfly] = rivals[0]
    return [survivors[member] for member in range(len(paths))]


class Forward:
    """The path metrics of a vector of frames, and the tags of `passes` passes."""

    def __init__(
        self, shape: Shape, slots: Array, flips: Array, lane_labels: Array, passes: Value
    ) -> None:
        self.shape, self.slots = shape, slots.reshape(shape.groups, shape.slot_words)
        fan, parts = 1 << shape.inputs, len(shape.parts)
        self.flips = flips.reshape(2, fan, parts)
        self.lane_labels = lane_labels.reshape(shape.radix, lanes=shape.width)
        self.vectors = shape.states // shape.width
        self.scale = shape.scale
        self.both = scratch(shape.metric, 2, self.vectors, lanes=shape.lanes)
        self.now = Variable(0)  # which half of `both` is current
        self.tags = scratch(shape.word, passes, shape.words, lanes=shape.lanes)
        self.costs = local(shape.metric, shape.cost_slot(shape.radix, 0), lanes=shape.lanes)
        self.removed = Variable(constant(0, np.float64, shape.frames))

    def restart(self, metrics: Callable[[Value], Value]) -> None:
        """Begin from the given vectors of metrics, as `normalise` leaves them."""
        for vector in loop(self.vectors):
            self.both[self.now, vector] = metrics(vector)
        self.removed.set(0)

    def metric(self, vector: Value) -> Value:
        """A vector of current metrics, without tags."""
        return self._untagged(self.both[self.now, vector])

    def normalise(self) -> None:
        """Remove the part that all states share, so that equal differences are equal metrics."""
        level = self._level()
        for vector in loop(self.vectors):
            self.both[self.now, vector] = self.metric(vector) - level
        self._remove(level)

    def best_state(self) -> Value:
        """The lowest-numbered state with the lowest metric."""
        shape = self.shape
        lane = constant(range(shape.width), shape.state).spread(shape.lanes)
        lowest, best = Variable(self.metric(constant(0))), Variable(lane)
        for first in loop(0, self.vectors, size := min(self.vectors, 8)):
            some = [Path(self.metric(first + i), lane + i * shape.width) for i in range(size)]
            winner = tree(compare_select, some)
            assert winner.tag is not None
            best.set(select(winner.metric < lowest, first * shape.width + winner.tag, best))
            lowest.set(minimum(lowest, winner.metric))
        if shape.width == 1:
            return best.get()
        return across(minimum, select(lowest == across(minimum, lowest), best, shape.states))

    def advance(self, index: Value, symbols: list[Value], guarded: Value, known: Array) -> None:
        """Run pass `index` on its symbols. Where `guarded`, some leaving bits are `known`."""
        if self.shape.floating:
            # The best path restarts from exactly 0, so rounding cannot build up.
            with when(index % _FLOAT_PASSES == _FLOAT_PASSES - 1):
                self.normalise()
        self._tabulate(symbols)
        either(
            guarded,
            lambda: self._run_groups(index, known[index]),
            lambda: self._run_groups(index, None),
        )
        self.now.set(1 - self.now)

    def _run_groups(self, index: Value, known: Value | None) -> None:
        shape = self.shape
        together = max(shape.tags_per_word // shape.members, 1)  # groups whose tags fill a word
        for turn in loop(shape.groups // together):
            survivors = []
            for group in (turn * together + i for i in range(together)):
                paths = self._load(group)
                for step in range(shape.radix):
                    given = None if known is None else known >> step * shape.inputs
                    cost = functools.partial(self._branch_cost, group, step)
                    paths = add_compare_select(paths, shape.inputs, cost, given)
                self._store(group, [path.metric for path in paths])
                survivors += paths
            self._pack(index, turn, survivors)

    def _tabulate(self, symbols: list[Value]) -> None:
        """Work out the cost of every label in the pass. Integers also shed a level every pass."""
        shape, level = self.shape, constant(0)
        symbols = [cast(y, shape.metric, shape.frames) for y in symbols]
        if not shape.floating:
            symbols = [y << self.scale - 1 for y in symbols]
            # All paths may end the pass on an odd half. Taking that off keeps the tags clean.
            shared = functools.reduce(operator.add, symbols)
            level = self._level() + (shared - self._untagged(shared))
            self._remove(level + shared)
        for step in range(shape.radix):
            for part, outputs in enumerate(shape.parts):
                costs = [constant(-0.0, shape.metric, shape.lanes)]
                if step == part == 0 and not shape.floating:
                    costs = [costs[0] - level]  # cheaper here than from every state
                for j in outputs:
                    bit_costs = self._bit_costs(symbols[step * shape.outputs + j], step, j)
                    costs = [cost + bit_cost for bit_cost in bit_costs for cost in costs]
                for label, cost in enumerate(costs):
                    self.costs[shape.cost_slot(step, part) + label] = cost

    def _bit_costs(self, y: Value, step: int, output: int) -> tuple[Value, Value]:
        """What a 0 and a 1 cost. Floats charge only disagreement, so that ±inf is a known bit."""
        zero, one = (maximum(0, -y), maximum(0, y)) if self.shape.floating else (-y, y)
        if self.shape.width == 1:
            return zero, one
        # The code is linear: a lane's label is that of the first lane, with some bits flipped.
        flipped = self.lane_labels[step] >> output & 1 != 0
        return select(flipped, one, zero), select(flipped, zero, one)

    def _branch_cost(
        self, group: Value, step: int, butterfly: int, leaving: int, entering: int
    ) -> Value:
        """Look up a branch's label: its butterfly's, flipped by the bits that leave and enter."""
        shape, costs = self.shape, []
        if shape.antipodal:
            leaving, entering = 0, leaving ^ entering
            if entering and step and not shape.floating:  # the first step also holds the level
                return -self._branch_cost(group, step, butterfly, 0, 0)
        for part in range(len(shape.parts)):
            # Loads are scarcer than arithmetic, so four slots share one.
            i = (step * (shape.members >> shape.inputs) + butterfly) * len(shape.parts) + part
            slot = self.slots[group, i // 4] >> 16 * (i % 4) & 0xFFFF
            for side, bits in enumerate((leaving, entering)):
                slot = slot ^ self.flips[side, bits, part] if bits else slot
            costs.append(self.costs.load(slot, shape.lanes))
        return functools.reduce(operator.add, costs)

    def _load(self, group: Value) -> list[Path]:
        shape = self.shape
        metrics = [self.both[self.now, group * shape.members + i] for i in range(shape.members)]
        if shape.width > 1:
            metrics = deal(metrics)
        if shape.tags_in_metrics:
            return [Path(self._untagged(metric) | i, None) for i, metric in enumerate(metrics)]
        return [Path(x, constant(i, shape.word, shape.lanes)) for i, x in enumerate(metrics)]

    def _store(self, group: Value, metrics: list[Value]) -> None:
        """Put the survivors' metrics in the order of their new states."""
        shape, width = self.shape, self.shape.width
        first = shape.shift.join(group * width, 0) // width
        places = sorted(
            (shape.shift.join(lane, member), member, lane)
            for member in range(shape.members)
            for lane in range(width)
        )
        for i in range(0, len(places), width):
            state, member, _ = places[i]
            picks = [(member, lane) for _, member, lane in places[i : i + width]]
            vector = metrics[member] if width == 1 else gather(metrics, picks)
            self.both[1 - self.now, first + state // width] = vector

    def _pack(self, index: Value, turn: Value, paths: list[Path]) -> None:
        shape, per_word = self.shape, self.shape.tags_per_word
        mask, words = shape.members - 1, len(paths) // per_word
        tags = [p.metric.view(shape.word) & mask if p.tag is None else p.tag for p in paths]
        for word in range(words):
            fields = [tags[word * per_word + i] << i * shape.field for i in range(per_word)]
            self.tags[index, turn * words + word] = tree(operator.or_, fields)

    def _level(self) -> Value:
        """A metric to measure the others from: the lowest float, or state 0's integer."""
        if self.shape.floating:
            lowest = Variable(ordinal(self.metric(constant(0))))
            for first in loop(0, self.vectors, size := min(self.vectors, 8)):
                some = [ordinal(self.metric(first + i)) for i in range(size)]
                lowest.set(minimum(lowest, tree(minimum, some)))
            return (lowest if self.shape.width == 1 else across(minimum, lowest)).view(
                self.shape.metric
            )
        return self._untagged(self.both.load(self.both.offset((self.now, 0)), self.shape.frames))

    def _remove(self, level: Value) -> None:
        if self.shape.scored:
            self.removed.set(self.removed + level.astype(np.float64))

    def _untagged(self, metric: Value) -> Value:
        return metric if self.shape.floating else metric & -1 << self.scale
