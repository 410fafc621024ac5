"""The N best paths through any trellis, from the Viterbi scores of all its nodes.

Each next path follows an earlier one back from the end, leaves it by one other edge, and then
takes the best way to the start (Soong and Huang's tree-trellis search, 1991).
"""

from typing import Any, NamedTuple

import numpy as np

from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, countdown, loop, repeat_while, when
from dfree.kernels.memory import Array, scratch
from dfree.kernels.vector import (
    VECTOR_BYTES,
    Operand,
    Value,
    cast,
    constant,
    maximum,
    minimum,
    select,
)

NO_CHECKS = np.zeros((0, 0), np.uint64)


class Graph(NamedTuple):
    """Edges in order of their target, then of their source.

    At step t an edge scores `weight[edge] + local[t, column[edge]]`.
    """

    first: Any  # by node: its first edge. One more entry ends the last node's.
    source: Any
    weight: Any
    column: Any


def best_paths(
    graph: Graph,
    names: np.ndarray,
    alpha: np.ndarray,
    local: np.ndarray,
    ends: np.ndarray,
    floors: np.ndarray,
    count: int,
    checks: np.ndarray = NO_CHECKS,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's best paths: the `names` of their edges (frame, rank, step), their last nodes
    and their scores. A score is -inf where the list has ended.

    `alpha` and `local` are by (vector, step, node or column, lane). `ends` has a row of end
    scores, or one for each frame. A list holds only paths that score over the frame's floor, and
    ends with the first whose `checks[step, name]` XOR to 0.
    """
    paths = np.zeros((len(floors), count, local.shape[1]), names.dtype)
    last, scores = np.zeros((len(floors), count), np.int64), floors[:, None].repeat(count, axis=1)
    variant = (alpha.dtype.name, names.dtype.name, alpha.shape[3])
    _search(variant).run(*graph, names, alpha, local, ends, floors, checks, paths, last, scores)
    return paths, last, scores


class _Lists:
    """The lists of a vector of frames.

    A rank that is not yet traced holds a score and a plan: an earlier path, the step at which to
    leave it, and the edge to leave by, or the node to end in.
    """

    def __init__(self, lanes: int, graph: Graph, names: Array, *arrays: Array) -> None:
        self.lanes, self.graph, self.names = lanes, graph, names
        alpha, local, self.paths, self.last, self.scores = arrays
        self.alpha, self.local = (x.reshape(*x.shape[:3], lanes=lanes) for x in (alpha, local))
        self.count, self.steps = self.paths.shape[1:]
        self.plans = scratch(np.int64, lanes, self.count, lanes=4)
        self.best_nodes = scratch(np.int32, self.steps + 1, lanes)
        # The best path's own ways to be left, as they stood before any was followed.
        self.losses = scratch(np.float64, self.count)
        self.openings = scratch(np.int64, self.count, 2)

    def worst(self, frame: Value) -> Value:
        return self.scores[frame, self.count - 1]

    def offer(self, frame: Value, score: Value, parent: Operand, step: Value, way: Value) -> None:
        """Put a plan in its place after its parent, if it has one there. The worst drops out."""
        lane, place = frame % self.lanes, Variable(self.count - 1)
        with when((score > self.worst(frame)) & (place > parent)):
            with repeat_while(
                lambda: (place - 1 > parent) & (self.scores[frame, maximum(place - 1, 0)] < score)
            ):
                self.scores[frame, place] = self.scores[frame, place - 1]
                self.plans[lane, place] = self.plans[lane, place - 1]
                place.set(place - 1)
            self.scores[frame, place] = score
            for i, part in enumerate((parent, step, way)):
                self.plans.store(self.plans.offset((lane, place)) + i, cast(part, np.int64))

    def plan(self, frame: Value, rank: Operand) -> list[Value]:
        return [
            self.plans.load(self.plans.offset((frame % self.lanes, rank)) + i) for i in range(3)
        ]

    def step_back(
        self, vector: Value, lane: Value, rank: Operand, step: Value, node: Value
    ) -> Value:
        """Take a path along the best edge into `node`, offer the others, and give its source."""
        (first, source, weight, column), frame = self.graph, vector * self.lanes + lane

        def way(edge: Value) -> Value:
            before = self.alpha.load(self.alpha.offset((vector, step, source[edge])) + lane)
            here = self.local.load(self.local.offset((vector, step, column[edge])) + lane)
            return before + weight[edge] + here

        low, high, own = first[node], first[node + 1], self.scores[frame, rank]
        chosen, best = Variable(low), Variable(way(low))
        second = Variable(constant(-np.inf, np.float64))
        for edge in loop(low + 1, high):
            score = way(edge)
            second.set(maximum(second, minimum(best, score)))
            chosen.set(select(score > best, edge, chosen))
            best.set(maximum(best, score))
        with when(own + (second - best) > self.worst(frame)):
            for edge in loop(low, high):
                with when(edge != chosen):
                    self.offer(frame, own + (way(edge) - best), rank, step, edge)
        self.paths[frame, rank, step] = self.names[chosen]
        return source[chosen]

    def note_openings(self, frame: Value, floor: Value) -> None:
        for i in loop(self.count):
            score = self.scores[frame, i]
            self.losses[i] = select(score > floor, score - self.scores[frame, 0], -np.inf)
            _, self.openings[i, 0], self.openings[i, 1] = self.plan(frame, i)

    def follow_plan(self, vector: Value, lane: Value, rank: Value) -> None:
        frame = vector * self.lanes + lane
        parent, leaves, way = self.plan(frame, rank)
        step, node = Variable(leaves), Variable(way)
        self.last[frame, rank] = way
        with when(leaves < self.steps):
            self.last[frame, rank] = self.last[frame, parent]
            self._copy(frame, parent, rank, leaves, self.steps)
            self.paths[frame, rank, leaves] = self.names[way]
            node.set(self.graph.source[way])
        with repeat_while(lambda: (step > 0) & (node != self.best_nodes[step, lane])):
            step.set(step - 1)
            node.set(self.step_back(vector, lane, rank, step.get(), node.get()))
        # From where it meets the best path, it has that path's edges and ways to leave it.
        self._copy(frame, 0, rank, 0, step.get())
        for i in loop(1, self.count):
            with when(self.openings[i, 0] < step):
                score = self.scores[frame, rank] + self.losses[i]
                self.offer(frame, score, rank, self.openings[i, 0], self.openings[i, 1])

    def _copy(self, frame: Value, old: Operand, new: Value, low: Operand, high: Value) -> None:
        span = VECTOR_BYTES // self.paths.dtype.itemsize
        source, target = (self.paths.offset((frame, rank, 0)) for rank in (old, new))
        for step in loop(low, high, span):
            part = self.paths.load_within(source + step, span, 0, source + high)
            self.paths.store_within(target + step, part, 0, target + high)

    def passes(self, frame: Value, rank: Value, checks: Array) -> Value:
        syndrome = Variable((checks.size == 0).astype(np.uint64))
        for step in loop(checks.shape[0]):
            syndrome.set(syndrome ^ checks[step, self.paths[frame, rank, step]])
        return syndrome == 0


@kernel
def _search(
    variant: tuple[str, str, int],
    first: Array,
    source: Array,
    weight: Array,
    column: Array,
    names: Array,
    alpha: Array,
    local: Array,
    ends: Array,
    floors: Array,
    checks: Array,
    paths: Array,
    last: Array,
    scores: Array,
) -> None:
    lanes, graph = variant[2], Graph(first, source, weight, column)
    lists = _Lists(lanes, graph, names, alpha, local, paths, last, scores)
    count, steps, best_nodes = lists.count, lists.steps, lists.best_nodes
    for vector in loop(alpha.shape[0]):
        base = vector * lanes
        used = minimum(lanes, floors.size - base)
        for lane in loop(used):
            frame, row = base + lane, minimum(base + lane, ends.shape[0] - 1)
            for node in loop(ends.shape[1]):
                score = alpha[vector, steps, node, lane] + ends[row, node]
                lists.offer(frame, score, -1, steps, node)
            with when(scores[frame, 0] > floors[frame]):
                last[frame, 0] = best_nodes[steps, lane] = lists.plan(frame, 0)[2]
        # The best paths of a vector go back side by side, so that their waits for memory overlap.
        for step in countdown(steps):
            for lane in loop(used):
                with when(scores[base + lane, 0] > floors[base + lane]):
                    node = best_nodes[step + 1, lane]
                    best_nodes[step, lane] = lists.step_back(vector, lane, 0, step, node)
        for lane in loop(used):
            frame, ended = base + lane, Variable(constant(False, bool))
            lists.note_openings(frame, floors[frame])
            for rank in loop(count):
                ended.set(ended | ~(scores[frame, rank] > floors[frame]))
                scores[frame, rank] = select(ended, -np.inf, scores[frame, rank])
                with when(~ended):
                    with when(rank > 0):
                        lists.follow_plan(vector, lane, rank)
                    ended.set(lists.passes(frame, rank, checks))
