"""The forward and backward recursions over a code's trellis, one frame a lane.

With the `max` semiring the forward pass is Viterbi's. `log` and `sum` both give exact sums: `sum`
multiplies float64 probabilities, which is faster, and returns NaN where they come near underflow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, countdown, loop, when
from dfree.kernels.functions import exp, log
from dfree.kernels.lanes import Columns
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.recursion import SEMIRINGS, Branches, checkpointed
from dfree.kernels.vector import Operand, Value, constant, maximum, minimum, ordinal, select, tree

_SAFE = 1e-140  # a total over this cannot have lost anything that matters to underflow


class Form(NamedTuple):
    ring: str
    dtype: str
    lanes: int
    inputs: int
    width: int  # bits in a label, each with an LLR a step
    next_states: tuple[tuple[int, ...], ...]  # of a trellis that is small enough to unroll
    extrinsic: bool = False  # give each label bit's extrinsic LLR, not the message's posterior
    apart: bool = False  # give the log-likelihoods of a 0 and of a 1, not their difference

    @property
    def results(self) -> int:
        return (self.width if self.extrinsic else self.inputs) * (1 + self.apart)

    @property
    def working(self) -> str:
        return "float64" if self.ring == "sum" else self.dtype

    @property
    def result_type(self) -> str:
        return "float64" if self.apart else self.dtype


def _nearer_zero(a: Value, b: Value) -> Value:
    """The higher of two scores that are not positive."""
    return minimum(ordinal(a), ordinal(b)).view(a.dtype)


class Passes:
    def __init__(self, form: Form, labels: Array, into: Array, places: Array, llr: Array) -> None:
        self.form, self.ring, self.fan = form, SEMIRINGS[form.ring], 1 << form.inputs
        self.higher: Callable[[Value, Value], Value] = maximum
        if form.ring == "max":
            self.higher, self.ring = _nearer_zero, self.ring._replace(plus=_nearer_zero)
        self.states = len(form.next_states) or into.shape[0]
        self.into, self.steps = into.reshape(self.states, self.fan), places.shape[0]
        self.places = places.reshape(self.steps, form.width)
        self.branches = Branches(self.ring, labels, form.working, form.width, form.lanes)
        self.symbols = Columns(form.dtype, llr.shape[1], form.lanes)
        self.linear = form.ring == "sum"
        self.nothing, self.one = (
            constant(x, form.working, form.lanes) for x in (self.ring.nothing, self.linear)
        )
        self.level = Variable(self.one)  # the best of the latest scores
        self.held = [Variable(self.one) for _ in form.next_states]
        self.spare = local(form.working, 1, lanes=form.lanes)
        self.unsafe = Variable(constant(False, bool, form.lanes))

    def read(self, llr: Array, first: Value, count: Value) -> None:
        self.symbols.read(llr, first, count)
        self.symbols[self.symbols.length] = 0

    def hold(self, paths: Array, row: Operand) -> None:
        """Begin a run of steps. A small trellis keeps its latest scores in registers."""
        for state, held in enumerate(self.held):
            held.set(paths[row, state])

    def release(self, paths: Array, row: Operand) -> None:
        for state, held in enumerate(self.held):
            paths[row, state] = held

    def score(self, step: Value) -> None:
        """Only a contradicted LLR costs, so that ±inf is a known bit."""
        llrs = [self.symbols[self.places[step, j]] for j in range(self.form.width)]
        if not self.linear:
            self.branches.update([(minimum(llr, 0), minimum(-llr, 0)) for llr in llrs])
            return
        pairs = []
        for llr in llrs:
            known = abs(llr) == np.inf
            self.unsafe.set(self.unsafe | ~(known | (abs(llr) < 80)))  # the range of float32's exp
            against = select(known, 0, exp(-abs(llr))).astype(np.float64)
            pairs.append((select(llr < 0, against, 1), select(llr < 0, 1, against)))
        self.branches.update(pairs)

    def inverse(self, level: Value) -> Value:
        return 1 / level if self.linear else -level

    def along(
        self,
        edges: Array,
        nodes: Sequence[Sequence[int]],
        paths: Array,
        row: Value,
        join: Callable[[int | Value, list[Value]], Value],
    ) -> Value:
        """The best `join` of a state and the paths along its edges. Where their `nodes` are known
        now, the row is the one that is held, and the joined scores take its place."""
        first, scores, joined = paths.offset((row, 0)), self.branches.scores, []
        held = [score.get() for score in self.held]
        for state, ends in enumerate(nodes):
            labels = (scores.load(edges[state, i] >> 32, scores.lanes) for i in range(self.fan))
            joined.append(join(state, list(map(self.ring.times, (held[x] for x in ends), labels))))
            self.held[state].set(joined[-1])
        if nodes:
            return tree(self.higher, joined)
        best = Variable(self.nothing)
        for index in loop(self.states):
            ways = [self.branches.extend(paths, first, edges[index, i]) for i in range(self.fan)]
            best.set(self.higher(best.get(), join(index, ways)))
        return best.get()

    def forward(self, step: Value, alpha: Array, row: Value, following: Value) -> None:
        """Make one row of `alpha` from another, relative to the best score of the old row."""
        self.score(step)
        scale = self.inverse(self.level)
        moves = [(s, t) for s, targets in enumerate(self.form.next_states) for t in targets]
        sources = [[s for s, t in moves if t == state] for state in range(len(moves) // self.fan)]

        def join(state: int | Value, ways: list[Value]) -> Value:
            alpha[following, state] = score = self.ring.times(tree(self.ring.plus, ways), scale)
            return score

        self.level.set(self.along(self.into, sources, alpha, row, join))

    def edge(
        self, scores: Array, first: Value, count: Value, paths: Array, row: Value | int
    ) -> None:
        """Take a row of `paths` from a shared row of `scores`, or from one for each frame."""
        for state in loop(self.states):
            paths[row, state] = scores[0, state]
            for lane in loop(select(scores.shape[0] > 1, count, 0)):
                paths.store(paths.offset((row, state)) + lane, scores[first + lane, state])
            if self.linear:
                logs = paths[row, state]
                paths[row, state] = select(logs > -700, exp(logs), 0)
        self.level.set(self.one)

    def give(self, paths: Array, row: Value, scores: Array, first: Value, count: Value) -> None:
        for state in loop(select(scores.size > 0, self.states, 0)):
            score = self.spare[0] = paths[row, state]
            if self.linear:
                self.spare[0] = select(score > 1e-300, log(score), -np.inf)
            for lane in loop(count):
                scores[first + lane, state] = self.spare.load(lane)


@kernel
def all_alphas(
    form: Form,
    labels: Array,
    into: Array,
    places: Array,
    llr: Array,
    starts: Array,
    alphas: Array,
    scores: Array,
    removed: Array,
) -> None:
    """Keep the forward scores (vector, step, state, lane) and the branch scores of every step."""
    passes, lanes = Passes(form, labels, into, places, llr), form.lanes
    steps = passes.steps
    alpha = alphas.reshape(alphas.shape[0] * (steps + 1), passes.states, lanes=lanes)
    kept = scores.reshape(scores.shape[0], steps, labels.size, lanes=lanes)
    for vector in loop(alphas.shape[0]):
        first, row = vector * lanes, vector * (steps + 1)
        count, total = (
            minimum(lanes, llr.shape[0] - first),
            Variable(constant(0, np.float64, lanes)),
        )
        passes.read(llr, first, count)
        passes.edge(starts, first, count, alpha, row)
        for step in loop(steps):
            total.set(total + passes.level.astype(np.float64))
            passes.forward(step, alpha, row + step, row + step + 1)
            for number in passes.branches.numbers():
                kept[vector, step, number] = passes.branches.scores[number]
        removed.store(first, total)


@kernel
def forward_backward(
    form: Form,
    labels: Array,
    into: Array,
    leaving: Array,
    places: Array,
    block: Value,
    llr: Array,
    starts: Array,
    ends: Array,
    out: Array,
    failed: Array,
    last_alpha: Array,
    first_beta: Array,
) -> None:
    """The BCJR algorithm. It keeps `block` steps of forward scores, and remakes earlier ones.

    A frame has `failed` if it has no path, holds NaN or is out of range for `sum`.
    """
    passes, lanes = Passes(form, labels, into, places, llr), form.lanes
    ring, states, steps = passes.ring, passes.states, passes.steps
    blocks = (steps + block - 1) // block
    alpha, checkpoints, beta = (
        scratch(form.working, rows, states, lanes=lanes) for rows in (block + 1, blocks, 2)
    )
    levels = scratch(form.working, blocks, lanes=lanes)
    backward = _Backward(passes, leaving, Columns(form.result_type, steps * form.results, lanes))
    for first in loop(0, llr.shape[0], lanes):
        count, removed = (
            minimum(lanes, llr.shape[0] - first),
            Variable(constant(0, np.float64, lanes)),
        )
        passes.read(llr, first, count)
        passes.edge(ends, first, count, beta, steps & 1)
        passes.edge(starts, first, count, checkpoints, 0)
        levels[0] = passes.one
        backward.level.set(passes.one)
        backward.removed.set(0)
        passes.unsafe.set(False)
        for number, begin, length, first_time, backwards in checkpointed(steps, block):
            for state in loop(states):
                alpha[0, state] = checkpoints[number, state]
            passes.level.set(levels[number])
            passes.hold(alpha, 0)
            for i in loop(length):
                if form.apart:
                    with when(first_time):
                        backward.removed_before[begin + i] = removed
                        removed.set(removed + passes.level.astype(np.float64))
                passes.forward(begin + i, alpha, i, i + 1)
                for j in range(form.width):
                    llr.prefetch(
                        llr.offset((first + lanes, 0)) + ((begin + i) * form.width + j) * lanes
                    )
            with when(~backwards):
                for state in loop(states):
                    checkpoints[number + 1, state] = alpha[length, state]
                levels[number + 1] = passes.level
            with when(first_time & backwards):
                passes.give(alpha, length, last_alpha, first, count)
                through = ring.total(
                    constant(0) + states, lambda s: ring.times(alpha[length, s], beta[steps & 1, s])
                )
                passes.unsafe.set(passes.unsafe | ~(through > ring.nothing))
            with when(backwards):
                passes.hold(beta, begin + length & 1)
                for i in countdown(length):
                    backward.step(begin + i, alpha, i, beta)
                passes.release(beta, begin & 1)
        passes.give(beta, constant(0), first_beta, first, count)
        failed.store(first, passes.unsafe.astype(np.uint8))
        backward.out.write(out, first, count)


class _Backward:
    def __init__(self, passes: Passes, leaving: Array, out: Columns) -> None:
        self.passes, self.out = passes, out
        self.leaving = leaving.reshape(passes.states, passes.fan)
        self.level = Variable(passes.level.get())
        form = passes.form
        self.removed = Variable(
            constant(0, np.float64, form.lanes)
        )  # from beta, and from each alpha
        self.removed_before = scratch(np.float64, passes.steps * form.apart, lanes=form.lanes)
        self.by_label = scratch(form.working, passes.branches.labels.size, lanes=form.lanes)

    def step(self, step: Value, alpha: Array, row: Value, beta: Array) -> None:
        """Take `beta` back over a step, and weigh the branches of that step."""
        passes, form, ring = self.passes, self.passes.form, self.passes.ring
        nothing, after = passes.nothing, beta.offset((~step & 1, 0))
        scale = passes.inverse(self.level)
        passes.score(step)
        by_message = [Variable(nothing) for _ in range(passes.fan)]
        if form.extrinsic:
            self.by_label.fill(nothing)

        def join(state: int | Value, onward: list[Value]) -> Value:
            edges = [self.leaving[state, message] for message in range(passes.fan)]
            before = alpha[row, state]
            for edge, total, score in zip(edges, by_message, onward, strict=True):
                if form.extrinsic:
                    around = ring.times(before, beta.load(after + (edge & 2**32 - 1), form.lanes))
                    self.by_label.store(
                        edge >> 32, ring.plus(self.by_label.load(edge >> 32, form.lanes), around)
                    )
                else:
                    total.set(ring.plus(total.get(), ring.times(before, score)))
            score = ring.times(tree(ring.plus, onward), scale)
            if form.extrinsic or not passes.held:
                beta[step & 1, state] = score
            return score

        best = passes.along(self.leaving, form.next_states, beta, ~step & 1, join)
        if form.extrinsic:
            self._extrinsic(step)
        for i in range(0 if form.extrinsic else form.inputs):
            zero, one = (
                [x.get() for u, x in enumerate(by_message) if u >> i & 1 == b] for b in (0, 1)
            )
            self._give(step, i, tree(ring.plus, zero), tree(ring.plus, one))
        self.removed.set(self.removed + self.level.astype(np.float64))
        self.level.set(best)

    def _give(self, step: Value, bit: int, zero: Value, one: Value) -> None:
        form = self.passes.form
        if self.passes.linear:
            self.passes.unsafe.set(self.passes.unsafe | ~(zero + one > _SAFE))
            llr = select(minimum(zero, one) > _SAFE, log(zero / one), np.nan)
            self.out[step * form.results + bit] = llr
        elif not form.apart:
            self.out[step * form.results + bit] = zero - one
        for value, total in enumerate((zero, one) * form.apart):
            removed = self.removed + self.removed_before[step]
            self.out[step * form.results + 2 * bit + value] = total.astype(np.float64) + removed

    def _extrinsic(self, step: Value) -> None:
        """Each bit's LLR from everything but its own, which is left out and never subtracted."""
        form, branches = self.passes.form, self.passes.branches
        totals = local(form.working, form.width, 2, lanes=form.lanes)
        totals.fill(self.passes.nothing)
        for number in loop(branches.labels.size):
            factors = branches.factors(number)
            for j in range(form.width):
                score = tree(
                    self.passes.ring.times, [self.by_label[number], *factors[:j], *factors[j + 1 :]]
                )
                bit = branches.bit(number, j)
                totals[j, bit] = self.passes.ring.plus(totals[j, bit], score)
        for j in range(form.width):
            self._give(step, j, totals[j, 0], totals[j, 1])
