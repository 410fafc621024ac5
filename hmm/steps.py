"""The kernels of hidden Markov models, with states in lanes.

Viterbi, the forward pass and the backward pass all take the same `Rows.predict` step, under
different semirings.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable

import numpy as np

from dfree.hmm.scores import Layout
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, countdown, loop, when
from dfree.kernels.functions import exp, log
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.recursion import SEMIRINGS, checkpointed, each
from dfree.kernels.vector import Value, across, anywhere, constant, maximum, minimum, select

# In the linear semiring, whatever is possible is held above FLOOR, so that products never
# underflow. That is harmless while no prediction or total is under SAFE; else logs are used.
FLOOR, SAFE = 1e-140, 1e-60

Links = tuple[Array, Array, Array]  # scores, and if they are sparse the first edges and sources


class Rows:
    """Rows of scores, one for each state, under a semiring."""

    def __init__(self, layout: Layout, ring: str, states: Value, padded: Value) -> None:
        self.layout, self.ring, self.states, self.lanes = (
            layout,
            SEMIRINGS[ring],
            states,
            layout.lanes,
        )
        self.vectors = layout.block if layout.small else padded // layout.lanes
        self.size = self.vectors * layout.lanes

    def new(self) -> Array:
        if isinstance(self.vectors, int):
            return local(np.float64, self.vectors, lanes=self.lanes)
        return scratch(np.float64, self.vectors, lanes=self.lanes)

    def each(self) -> Iterable[int | Value]:
        return each(self.vectors)

    def set(self, row: Array, vector: Callable[[int | Value], Value]) -> None:
        for v in self.each():
            row[v] = vector(v)

    def at(self, array: Array, offset: Value | int, v: int | Value) -> Value:
        return array.load(offset + v * self.lanes, self.lanes)

    def fold(
        self, combine: Callable[[Value, Value], Value], vector: Callable[[int | Value], Value]
    ) -> Value:
        return across(combine, self.ring._replace(plus=combine).total(self.vectors, vector))

    def read(self, array: Array, offset: Value, v: int | Value, fill: float = -np.inf) -> Value:
        """A vector of an unpadded row. Reading on into the next row beats a masked load."""
        scores = array.load_within(offset + v * self.lanes, self.lanes, 0, array.size)
        return select(constant(range(self.lanes)) + v * self.lanes < self.states, scores, fill)

    def predict(self, links: Links, current: Array, out: Array) -> None:
        """out[j] = plus over i of times(current[i], transition[i, j])."""
        (weights, first, source), (plus, times, nothing), block = (
            links,
            self.ring,
            self.layout.block,
        )
        if self.layout.sparse:
            for node in loop(self.size):
                total = Variable(constant(nothing, np.float64))
                for edge in loop(first[node], first[node + 1]):
                    total.set(plus(total.get(), times(current.load(source[edge]), weights[edge])))
                out.store(node, total)
            return

        def term(i: int | Value, v: int | Value) -> Value:
            return times(current.load(i), self.at(weights, i * self.size, v))

        if self.layout.small:
            self.set(out, lambda v: self.ring.total(self.size, lambda i: term(i, v)))
            return
        for low in loop(0, self.vectors, block):
            totals = [Variable(constant(nothing, np.float64, self.lanes)) for _ in range(block)]
            for i in loop(0, self.states, 2):
                for v, total in enumerate(totals):
                    total.set(plus(total.get(), plus(term(i, low + v), term(i + 1, low + v))))
            for v, total in enumerate(totals):
                out[low + v] = total

    def best(self, score: Callable[[int | Value], Value]) -> tuple[Value, Value]:
        """The lowest state that has the highest score, and that score."""
        top = self.fold(maximum, score)
        number = constant(range(self.lanes))
        return self.fold(
            minimum, lambda v: select(score(v) == top, number + v * self.lanes, self.states)
        ), top

    def best_source(
        self, forwards: Links, backwards: Links, history: Array, row: Value, state: Value
    ) -> Value:
        """The state before `state` on its survivor, given that step's scores."""
        weights, first, sources = forwards
        if self.layout.sparse:
            best, top = Variable(0), Variable(constant(-np.inf, np.float64))
            for edge in loop(first[state], first[state + 1]):
                score = history.load(row + sources[edge]) + weights[edge]
                best.set(select(score > top, sources[edge], best))
                top.set(maximum(top, score))
            return best.get()
        if isinstance(self.size, int) and self.size == self.lanes:
            # Find every state's source, which need not wait for the state, and then pick one.
            scores = [
                history.load(row + i) + self.at(weights, i * self.size, 0) for i in range(self.size)
            ]
            highest, source = scores[0], constant(0, np.int64, self.lanes)
            for i in range(1, self.size):
                source, highest = (
                    select(scores[i] > highest, i, source),
                    maximum(highest, scores[i]),
                )
            return source.astype(np.uint8).view(f"u{self.size}").astype(np.int64) >> 8 * state & 255
        return self.best(
            lambda v: self.at(history, row, v) + self.at(backwards[0], state * self.size, v)
        )[0]


@kernel
def viterbi_paths(layout: Layout, *arrays: Array) -> None:
    """The best path and score of each sequence.

    `history` keeps the scores of as many steps as it has rows; earlier ones are made again from
    checkpoints. With no `paths` it is only filled.
    """
    forwards, backwards = (arrays[0], arrays[1], arrays[2]), (arrays[3], arrays[4], arrays[5])
    start, end, emission, lengths, history, following, paths, scores = arrays[6:]
    rows, block = Rows(layout, "max", emission.shape[2], start.size), history.shape[0]
    current, predicted = rows.new(), rows.new()
    checkpoints = scratch(
        np.float64, emission.shape[1] // block + 2, rows.vectors, lanes=layout.lanes
    )
    for sequence in loop(lengths.size):
        state = Variable(0)
        for v in rows.each():
            checkpoints[0, v] = rows.at(start, 0, v)
        for number, begin, length, first_time, backward in checkpointed(lengths[sequence], block):
            rows.set(predicted, lambda v: checkpoints[number, v])
            for i in loop(length):
                for v in rows.each():
                    current[v] = predicted[v] + rows.read(
                        emission, emission.offset((sequence, begin + i, 0)), v
                    )
                    history.store(i * rows.size + v * layout.lanes, current[v])
                rows.predict(forwards, current, predicted)
            for v in rows.each():
                checkpoints[number + 1, v] = predicted[v]
                following.store(v * layout.lanes, predicted[v])
            with when(first_time & backward):
                last, scores[sequence] = rows.best(lambda v: current[v] + rows.at(end, 0, v))
                state.set(last)
            with when(backward & (paths.size > 0) & (scores[sequence] > -np.inf)):
                for i in countdown(length):
                    with when(begin + i + 1 < lengths[sequence]):
                        state.set(
                            rows.best_source(
                                forwards, backwards, history, i * rows.size, state.get()
                            )
                        )
                    paths[sequence, begin + i] = state


class _Pass:
    """A forward or backward pass whose scores are kept near 1, in logs or not."""

    def __init__(self, rows: Rows, emission: Array) -> None:
        self.rows, self.emission, self.linear = rows, emission, rows.ring.nothing == 0
        self.current, self.predicted, self.emitted = rows.new(), rows.new(), rows.new()
        self.removed = Variable(constant(0, np.float64))
        self.unsafe = Variable(constant(False, bool, rows.lanes))

    def begin(self, edge: Array) -> None:
        self.rows.set(self.predicted, lambda v: self.rows.at(edge, 0, v))
        self.removed.set(0)

    def observe(self, sequence: Value, step: Value) -> None:
        """current = predicted, times this step's emissions."""
        rows, offset = self.rows, self.emission.offset((sequence, step, 0))
        rows.set(self.emitted, lambda v: rows.read(self.emission, offset, v))
        if not self.linear:
            rows.set(self.current, lambda v: self.predicted[v] + self.emitted[v])
            top = rows.fold(maximum, self.current.__getitem__)
            rows.set(self.current, lambda v: self.current[v] - top)
            self.removed.set(self.removed + top)
            return
        top = rows.fold(maximum, self.emitted.__getitem__)
        self.removed.set(self.removed + top)
        for v in rows.each():
            predicted, emitted = self.predicted[v], self.emitted[v]
            self.unsafe.set(self.unsafe | (predicted > 0) & (predicted < SAFE))
            possible = (predicted > 0) & (emitted > -np.inf)
            self.current[v] = select(
                possible, maximum(predicted * exp(maximum(emitted - top, -350)), FLOOR), 0
            )
        largest = rows.fold(maximum, self.current.__getitem__)
        with when((largest < 1e-20) | (largest > 1e20)):  # rare, so it delays nothing
            self.unsafe.set(self.unsafe | (largest < SAFE))
            rows.set(self.current, lambda v: self.current[v] / largest)
            self.removed.set(self.removed + log(largest))

    def total(self, other: Callable[[int | Value], Value]) -> Value:
        """All the states' `current` scores, each times another."""
        plus, times, _ = self.rows.ring
        return self.checked(self.rows.fold(plus, lambda v: times(self.current[v], other(v))))

    def checked(self, total: Value) -> Value:
        if self.linear:
            self.unsafe.set(self.unsafe | ~(total >= SAFE))
        return total


@kernel
def sum_paths(variant: tuple[Layout, str, bool], *arrays: Array) -> None:
    """Each sequence's log-likelihood: NaN where the linear semiring cannot be trusted.

    If they have room, `posteriors` takes each state's probability, and `flows` the sum over steps
    of each transition's probability over its own score.
    """
    layout, ring, with_flows = variant
    forwards, backwards = (arrays[0], arrays[1], arrays[2]), (arrays[3], arrays[4], arrays[5])
    start, end, emission, lengths, likelihoods, posteriors, flows = arrays[6:]
    rows = Rows(layout, ring, emission.shape[2], start.size)
    work, (plus, times, nothing) = _Pass(rows, emission), rows.ring
    over = operator.truediv if work.linear else operator.sub
    alpha, earlier = rows.new(), rows.new()

    def fetch(sequence: Value, step: Value) -> None:
        """Read a row before the next is rewritten: a load that overlaps a store stalls."""
        rows.set(
            earlier,
            lambda v: rows.read(posteriors, posteriors.offset((sequence, step, 0)), v, nothing),
        )

    def keep(
        sequence: Value, step: Value, vector: Callable[[int | Value], Value], spill: bool
    ) -> None:
        """Going forwards, a row may spill into the next one."""
        low = posteriors.offset((sequence, step, 0))
        high = posteriors.offset((sequence, lengths[sequence], 0)) if spill else low + rows.states
        for v in rows.each():
            posteriors.store_within(low + v * layout.lanes, vector(v), low, high)

    for sequence in loop(lengths.size):
        work.unsafe.set(False)
        work.begin(start)
        for step in loop(lengths[sequence]):
            work.observe(sequence, step)
            with when(posteriors.size > 0):
                keep(sequence, step, work.current.__getitem__, True)
            rows.predict(forwards, work.current, work.predicted)
        total = work.total(lambda v: rows.at(end, 0, v))
        likelihood = work.removed + (log(total) if work.linear else total)
        work.begin(end)
        kept = select(posteriors.size > 0, lengths[sequence], 0)
        with when(kept > 0):
            fetch(sequence, kept - 1)
        for step in countdown(kept):
            offset = posteriors.offset((sequence, step, 0))
            rows.set(alpha, earlier.__getitem__)
            fetch(sequence, maximum(step - 1, 0))
            norm = work.checked(rows.fold(plus, lambda v: times(alpha[v], work.predicted[v])))
            share = over(1.0 if work.linear else 0.0, norm)
            if with_flows:
                for i in loop(select(step + 1 < lengths[sequence], rows.states, 0)):
                    before = times(posteriors.load(offset + i), share)
                    for v in rows.each():
                        place = i * rows.size + v * layout.lanes
                        flows.store(
                            place,
                            plus(flows.load(place, layout.lanes), times(before, work.current[v])),
                        )
            rows.set(alpha, lambda v: times(times(alpha[v], share), work.predicted[v]))
            keep(
                sequence,
                step,
                lambda v: alpha[v] if work.linear else select(alpha[v] > -700, exp(alpha[v]), 0),
                False,
            )
            work.observe(sequence, step)
            rows.predict(backwards, work.current, work.predicted)
        with when(lengths[sequence] > 0):
            likelihoods[sequence] = select(anywhere(work.unsafe), np.nan, likelihood)
