"""The error events that importance sampling plants in a frame, and the sums over all of them.

An event is a path that leaves the sent one. It ends when it rejoins it or, where that is how the
decoder fails, while still apart: at the end of a truncated frame, or at any step once it is
older than the traceback window. A node is a state and, under a window, the event's age.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from dfree.codec import Code, trellis
from dfree.codec.trellis import sent_masks, sent_places
from dfree.kernels.compiler import jit, kernel
from dfree.kernels.flow import Variable, loop
from dfree.kernels.functions import exp
from dfree.kernels.lanes import Columns
from dfree.kernels.memory import Array, scratch
from dfree.kernels.recursion import SEMIRINGS, Branches, edges_into, number_labels, pack_edges
from dfree.kernels.vector import VECTOR_BYTES, Value, constant, minimum, select

_TABLE_ENTRIES = 1 << 22
_MOST_SYMBOLS_IN_LANES = 1 << 18  # longer frames are weighed one at a time, to bound the memory


class Events:
    """The events in a frame of `steps`, each with the chance z^weight / `total`.

    `total` is inf if it passes `most`, or if its table would be too large.
    """

    def __init__(
        self, code: Code, steps: int, z: float, depth: int | None = None, most: float = 1e250
    ) -> None:
        self.code, self.steps = code, steps
        self.lanes = VECTOR_BYTES // 8 if code.sent(steps) < _MOST_SYMBOLS_IN_LANES else 1
        next_state, label, _ = trellis(code)
        ages = 1 if depth is None else depth + 1
        self.nodes = nodes = ages * code.states
        self.first_old = nodes if depth is None else max(nodes - code.states, 1)
        self.first_last = 1 if code.termination == "truncate" else self.first_old
        age = np.minimum(np.arange(nodes) // code.states + 1, ages - 1)
        age[0] = 0  # node 0 is the sent path; `nodes` is "rejoined" and `nodes + 1` is nowhere
        following = np.tile(next_state, (ages, 1))
        self.next = np.where(following == 0, nodes, age[:, None] * code.states + following)
        self.next[0, 0] = self.next[code.states :: code.states] = nodes + 1
        self.label = np.tile(label, (ages, 1))
        self.gain = z ** np.arange(code.outputs + 1.0)
        self.masks = sent_masks(code)
        self.total = np.inf
        self._tabulate(most)

    def _backwards(self, last: np.ndarray, rejoined: float) -> Iterator[np.ndarray]:
        """Σ z^weight over the ways to end from each node, with 0, 1, 2 ... steps to go."""
        value, old = np.append(last, [rejoined, 0]), np.arange(self.nodes) >= self.first_old
        for step in itertools.count(self.steps - 1, -1):
            yield value
            gains = self.gain[np.bitwise_count(self.label & self.masks[step % len(self.masks)])]
            value = np.append(np.einsum("ij,ij->i", gains, value[self.next]) + old, [rejoined, 0])

    def _tabulate(self, most: float) -> None:
        """Far from the frame's end the sums repeat with the puncturing, so the table stops."""
        period, rows, mass = self.code.period, [], 0.0
        for row in self._backwards(np.arange(self.nodes) >= self.first_last, 1.0):
            rows.append(row)
            mass += row[0]
            if not mass < most or len(rows) * self.nodes > _TABLE_ENTRIES:
                return
            settled = len(rows) > period and len(rows) % 8 == 0
            if len(rows) > self.steps or (
                settled and np.all(abs(row - rows[-1 - period]) <= 1e-9 * row)
            ):
                break
        self.table = np.array(rows)
        to_go = np.arange(self.steps, -1, -1)
        repeated = len(rows) - period + (to_go - len(rows)) % period
        self.row = np.where(to_go < len(rows), to_go, repeated)
        self.cumulative = np.cumsum(self.table[self.row[:-1], 0])
        self.total = float(self.cumulative[-1]) if self.cumulative[-1] < most else np.inf
        self.places = sent_places(self.code, self.steps)
        labels, numbers = number_labels(self.label, self.code.outputs)
        edges = pack_edges(np.arange(self.nodes)[:, None], numbers, self.lanes)
        inner = self.next < self.nodes
        into = edges_into(self.next[inner], edges[inner], self.nodes, self.nodes * self.lanes)
        self._graph = (labels, into, edges[self.next == self.nodes])

    def lasting(self, steps: int, closed: bool = False) -> float:
        """Σ z^weight over the events from one step that last over `steps`: as far as that, or
        to their ends."""
        last = (
            self.table[-self.code.period :, : self.nodes].max(axis=0)
            if closed
            else np.ones(self.nodes)
        )
        return max(row[0] for row in self._apart(last, steps, self.code.period))

    def endless(self) -> float:
        """A generous estimate of Σ z^weight over the circles that never meet the sent path."""
        once, *_, twice = (
            row.sum() for row in self._apart(np.ones(self.nodes), self.steps, self.steps + 1)
        )
        return 16 * twice / once if once else 0.0

    def _apart(self, last: np.ndarray, steps: int, count: int) -> Iterator[np.ndarray]:
        return itertools.islice(self._backwards(last, 0.0), steps, steps + count)

    def draw(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """An event for each row of uniform numbers, as the frames and places of its symbols.

        None if a row runs out of numbers.
        """
        starts = np.searchsorted(self.cumulative, uniform[:, 0] * self.total)
        found = np.empty((uniform.size * self.code.outputs, 2), np.int64)
        tables = (self.next, self.label, self.gain, self.masks, self.table, self.row)
        count = _walk(*tables, self.first_old, self.code.outputs, starts, uniform, found)
        return None if count < 0 else (found[:count, 0], self.places[found[:count, 1]])

    def sums(self, log_gains: np.ndarray) -> np.ndarray:
        """For each row, Σ over events of exp(Σ log_gains at the event's symbols)."""
        out = np.empty(len(log_gains) + self.lanes)
        variant = (self.code.outputs, self._graph[1].shape[1], self.lanes)
        open_from = (self.first_old, self.first_last)
        _sum_events(variant).run(*self._graph, self.places, *open_from, log_gains, out)
        return out[: len(log_gains)]


@jit
def _walk(
    next_node: np.ndarray,
    label: np.ndarray,
    gain: np.ndarray,
    masks: np.ndarray,
    table: np.ndarray,
    row: np.ndarray,
    first_old: int,
    outputs: int,
    starts: np.ndarray,
    uniform: np.ndarray,
    found: np.ndarray,
) -> int:
    count = 0
    for frame in range(len(starts)):
        node = 0
        for step in range(starts[frame], len(row) - 1):
            if step - starts[frame] + 1 >= uniform.shape[1]:
                return -1
            left = uniform[frame, step - starts[frame] + 1] * table[row[step], node]
            left -= node >= first_old
            if left < 0:
                break
            target, sent = len(next_node), 0
            for branch in range(next_node.shape[1]):
                bits, weight = label[node, branch] & masks[step % len(masks)], 0
                for j in range(outputs):
                    weight += bits >> j & 1
                share = gain[weight] * table[row[step + 1], next_node[node, branch]]
                if share > 0 and left >= 0:
                    target, sent = next_node[node, branch], bits
                left -= share
            for j in range(outputs):
                if sent >> j & 1:
                    found[count, 0], found[count, 1] = frame, step * outputs + j
                    count += 1
            node = target
            if node == len(next_node):
                break
    return count


@kernel
def _sum_events(
    variant: tuple[int, int, int],
    labels: Array,
    into: Array,
    closing: Array,
    places: Array,
    first_old: Value,
    first_last: Value,
    log_gains: Array,
    out: Array,
) -> None:
    """The forward recursion with the sent path split off: it feeds in 1, and takes nothing back."""
    (outputs, fan, lanes), nodes = variant, into.shape[0]
    into, steps = into.reshape(nodes, fan), places.size // outputs
    ring = SEMIRINGS["sum"]
    branches = Branches(ring, labels, "float64", outputs, lanes)
    symbols = Columns("float64", log_gains.shape[1], lanes)
    paths = scratch("float64", 2, nodes + 1, lanes=lanes)
    for first in loop(0, log_gains.shape[0], lanes):
        symbols.read(log_gains, first, minimum(lanes, log_gains.shape[0] - first))
        symbols[symbols.length] = 0
        paths.fill(0)
        total = Variable(constant(0, "float64", lanes))
        for step in loop(steps):
            now = step & 1
            paths[now, 0] = 1
            before = paths.offset((now, 0))
            branches.update([(1, exp(symbols[places[step * outputs + j]])) for j in range(outputs)])
            for edge in loop(closing.shape[0]):
                total.set(total + branches.extend(paths, before, closing[edge]))
            for node in loop(1, nodes):
                paths[1 - now, node] = minimum(1e280, branches.into(paths, before, into, node, fan))
            for node in loop(select(step == steps - 1, first_last, first_old), nodes):
                total.set(total + paths[1 - now, node])
        out.store(first, total)
