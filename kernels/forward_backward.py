"""The forward and backward recursions over a code's trellis, one frame a lane.

Scores are logarithms, at most 0. With the `max` semiring the forward pass is Viterbi's.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, countdown, loop, when
from dfree.kernels.lanes import Columns
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.recursion import SEMIRINGS, Branches, checkpointed, each
from dfree.kernels.shuffles import concatenate
from dfree.kernels.vector import Value, across, constant, maximum, minimum, select, tree


class Form(NamedTuple):
    ring: str
    dtype: str
    lanes: int
    inputs: int
    width: int  # bits in a label, each with an LLR a step
    states: int | None  # a small trellis is unrolled
    extrinsic: bool = False  # give each label bit's extrinsic LLR, not the message's posterior
    apart: bool = False  # give the log-likelihoods of a 0 and of a 1, not their difference

    @property
    def results(self) -> int:
        return (self.width if self.extrinsic else self.inputs) * (1 + self.apart)

    @property
    def result_type(self) -> str:
        return "float64" if self.apart else self.dtype


class Passes:
    def __init__(self, form: Form, labels: Array, into: Array, places: Array, llr: Array) -> None:
        self.form, self.ring, self.fan = form, SEMIRINGS[form.ring], 1 << form.inputs
        self.states = form.states or into.shape[0]
        # Adding logs is a long chain of operations, so several states go through it abreast.
        self.abreast = 1 if form.ring == "max" or form.lanes == 1 else min(form.states or 4, 4)
        self.into, self.steps = into.reshape(self.states, self.fan), places.shape[0]
        self.places = places.reshape(self.steps, form.width)
        self.branches = Branches(self.ring, labels, form.dtype, form.width, form.lanes)
        self.symbols = Columns(form.dtype, llr.shape[1], form.lanes)
        self.level = Variable(constant(0, form.dtype, form.lanes))  # the best of the latest scores

    def read(self, llr: Array, first: Value, count: Value) -> None:
        self.symbols.read(llr, first, count)
        self.symbols[self.symbols.length] = 0

    def score(self, step: Value) -> None:
        """Only a contradicted LLR costs, so that ±inf is a known bit."""
        llrs = [self.symbols[self.places[step, j]] for j in range(self.form.width)]
        self.branches.update([(minimum(0, llr), minimum(0, -llr)) for llr in llrs])

    def forward(self, step: Value, alpha: Array, row: Value, following: Value) -> None:
        """Make one row of `alpha` from another, less the best score of the old row."""
        self.score(step)
        best, before = Variable(self.nothing), alpha.offset((row, 0))
        for states in self.each():
            ways = [
                concatenate(
                    [self.branches.extend(alpha, before, self.into[state, i]) for state in states]
                )
                for i in range(self.fan)
            ]
            self.keep(tree(self.ring.plus, ways), self.level, alpha, following, states, best)
        self.level.set(across(maximum, best, self.form.lanes))

    @property
    def nothing(self) -> Value:
        return constant(-np.inf, self.form.dtype, self.form.lanes * self.abreast)

    def each(self) -> Iterator[list[int | Value]]:
        for turn in each(self.states // self.abreast):
            yield [turn * self.abreast + i for i in range(self.abreast)]

    def keep(
        self,
        scores: Value,
        level: Value,
        paths: Array,
        row: Value,
        states: list[int | Value],
        best: Variable,
    ) -> None:
        scores = scores - concatenate([level] * self.abreast)
        paths.store(paths.offset((row, states[0])), scores)
        best.set(maximum(best, scores))

    def edge(
        self, scores: Array, first: Value, count: Value, paths: Array, row: Value | int
    ) -> None:
        """Take a row of `paths` from a shared row of `scores`, or from one for each frame."""
        for state in loop(self.states):
            paths[row, state] = scores[0, state]
            for lane in loop(select(scores.shape[0] > 1, count, 0)):
                paths.store(paths.offset((row, state)) + lane, scores[first + lane, state])
        self.level.set(0)

    def give(self, paths: Array, row: Value, scores: Array, first: Value, count: Value) -> None:
        for lane in loop(select(scores.size > 0, count, 0)):
            for state in loop(self.states):
                scores[first + lane, state] = paths.load(paths.offset((row, state)) + lane)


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
    likelihood: Array,
    last_alpha: Array,
    first_beta: Array,
) -> None:
    """The BCJR algorithm. It keeps `block` steps of forward scores, and remakes earlier ones."""
    passes, lanes = Passes(form, labels, into, places, llr), form.lanes
    ring, states, steps = passes.ring, passes.states, passes.steps
    blocks = (steps + block - 1) // block
    alpha = scratch(form.dtype, block + 1, states, lanes=lanes)
    checkpoints, levels = (
        scratch(form.dtype, blocks, states, lanes=lanes),
        scratch(form.dtype, blocks, lanes=lanes),
    )
    beta = scratch(form.dtype, 2, states, lanes=lanes)
    backward = _Backward(passes, leaving, Columns(form.result_type, steps * form.results, lanes))
    for first in loop(0, llr.shape[0], lanes):
        count, total = (
            minimum(lanes, llr.shape[0] - first),
            Variable(constant(0, np.float64, lanes)),
        )
        passes.read(llr, first, count)
        passes.edge(ends, first, count, beta, steps & 1)
        passes.edge(starts, first, count, checkpoints, 0)
        levels[0] = 0
        backward.level.set(0)
        backward.removed.set(0)
        for number, begin, length, first_time, backwards in checkpointed(steps, block):
            for state in loop(states):
                alpha[0, state] = checkpoints[number, state]
            passes.level.set(levels[number])
            for i in loop(length):
                if form.apart:
                    with when(first_time):
                        backward.removed_before[begin + i] = total
                total.set(total + select(first_time, passes.level, 0).astype(np.float64))
                passes.forward(begin + i, alpha, i, i + 1)
            with when(~backwards):
                for state in loop(states):
                    checkpoints[number + 1, state] = alpha[length, state]
                levels[number + 1] = passes.level
            with when(first_time & backwards):
                passes.give(alpha, length, last_alpha, first, count)
                through = ring.total(
                    constant(0) + states, lambda s: alpha[length, s] + beta[steps & 1, s]
                )
                total.set(total + through.astype(np.float64))
            with when(backwards):
                for i in countdown(length):
                    backward.step(begin + i, alpha, i, beta)
        passes.give(beta, constant(0), first_beta, first, count)
        likelihood.store(first, total)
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
        self.by_label = scratch(form.dtype, passes.branches.labels.size, lanes=form.lanes)

    def step(self, step: Value, alpha: Array, row: Value, beta: Array) -> None:
        """Take `beta` back over a step, and weigh the branches of that step."""
        passes, form, ring = self.passes, self.passes.form, self.passes.ring
        after = beta.offset((~step & 1, 0))
        passes.score(step)
        best, totals = (
            Variable(passes.nothing),
            [Variable(passes.nothing) for _ in range(passes.fan)],
        )
        if form.extrinsic:
            self.by_label.fill(-np.inf)
        for states in passes.each():
            before, onward = alpha.load(alpha.offset((row, states[0])), best.lanes), []
            for message, total in enumerate(totals):
                edges = [self.leaving[state, message] for state in states]
                onward.append(
                    concatenate([passes.branches.extend(beta, after, edge) for edge in edges])
                )
                total.set(ring.plus(total.get(), before + onward[-1]))
                for state, edge in zip(states * form.extrinsic, edges, strict=False):
                    around = alpha[row, state] + beta.load(after + (edge & 2**32 - 1), form.lanes)
                    so_far = self.by_label.load(edge >> 32, form.lanes)
                    self.by_label.store(edge >> 32, ring.plus(so_far, around))
            passes.keep(tree(ring.plus, onward), self.level, beta, step & 1, states, best)
        if form.extrinsic:
            self._extrinsic(step)
        for i in range(0 if form.extrinsic else form.inputs):
            sides = ([x.get() for u, x in enumerate(totals) if u >> i & 1 == b] for b in (0, 1))
            self._give(step, i, *(across(ring.plus, tree(ring.plus, x), form.lanes) for x in sides))
        self.removed.set(self.removed + self.level.astype(np.float64))
        self.level.set(across(maximum, best, form.lanes))

    def _give(self, step: Value, bit: int, zero: Value, one: Value) -> None:
        form = self.passes.form
        if not form.apart:
            self.out[step * form.results + bit] = zero - one
        for value, total in enumerate((zero, one) * form.apart):
            removed = self.removed + self.removed_before[step]
            self.out[step * form.results + 2 * bit + value] = total.astype(np.float64) + removed

    def _extrinsic(self, step: Value) -> None:
        """Each bit's LLR from everything but its own, which is left out and never subtracted."""
        form, branches = self.passes.form, self.passes.branches
        totals = local(form.dtype, form.width, 2, lanes=form.lanes)
        totals.fill(-np.inf)
        for number in loop(branches.labels.size):
            factors = branches.factors(number)
            for j in range(form.width):
                score = tree(
                    Value.__add__, [self.by_label[number], *factors[:j], *factors[j + 1 :]]
                )
                bit = branches.bit(number, j)
                totals[j, bit] = self.passes.ring.plus(totals[j, bit], score)
        for j in range(form.width):
            self._give(step, j, totals[j, 0], totals[j, 1])
