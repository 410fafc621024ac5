"""Setting the Viterbi kernel to work on a code: its tables, and the layout of the frames."""

import functools
import math
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code
from dfree.codec.precision import choose_shape
from dfree.codec.trellis import check_size, inversion_mask, trellis_of
from dfree.kernels.checks import as_bytes
from dfree.kernels.search import BAD_SYMBOL, UNKNOWN, Geometry, search_frames

_PIECE = 4200  # steps in a lane at the most, so that a vector's tags stay near the core
_SHORTEST_PIECE = 48
_TAG_BYTES = 2 << 20  # for a trellis too large for lanes of frames
NO_TAIL = 1 << 60
ZERO, ANY = np.zeros(1, np.int64), np.full(1, UNKNOWN, np.int64)
_NO_INITIAL, _NO_STATES, _NO_METRICS = np.zeros(0), np.zeros((0, 4), np.int64), np.zeros((0, 0))


class BadSymbol(Exception):
    """The kernel met NaN, or a hard bit that is not 0 or 1."""


class Span(NamedTuple):
    """A stretch of trellis. Steps after the `heard` ones are erased."""

    steps: int
    heard: int
    tail_from: int = NO_TAIL
    first_step: int = 0  # where it starts in the puncturing period
    depth: int = 0
    settle: bool = False


def frame_span(code: Code, message_steps: int, depth: int = 0, first_step: int = 0) -> Span:
    """A frame that ends in state 0. A truncated frame is one whose tail was erased."""
    steps = message_steps + max(*code.memories, 1)
    heard = message_steps + code.tail_steps
    return Span(steps, heard, message_steps, first_step, min(depth, steps))


class Searcher:
    """Finds the best paths of one code, for one class of received values."""

    def __init__(self, code: Code, peak: int, scored: bool, windowed: bool) -> None:
        check_size(code)
        self.code, self.registers = code, code.registers.padded()
        self.shape = shape = choose_shape(self.registers.open_loop(), peak, scored, windowed)
        self._kernel = search_frames(shape)
        self._tables = (*self._label_tables(), self._feedback(), np.array(code.puncture, np.uint8))
        self._unit = math.lcm(shape.radix, code.period)
        longest = (
            _PIECE
            if shape.frames > 1
            else max(_TAG_BYTES * 8 // (shape.states * code.inputs), _PIECE)
        )
        self._piece = max(longest // self._unit, 1) * self._unit
        self.longest = self._piece * shape.frames
        self._calls = functools.lru_cache(64)(self._plan_calls)

    def _label_tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each butterfly of a pass finds its costs, and what each branch and lane flips."""
        shape, (next_state, label, _) = self.shape, trellis_of(self.registers.open_loop())
        fan = 1 << shape.inputs

        def in_parts(labels: np.ndarray) -> np.ndarray:
            parts = [(labels >> part.start) % (1 << len(part)) for part in shape.parts]
            return np.stack(parts, axis=-1) * shape.lanes

        first_states = np.arange(shape.groups)[:, None] * shape.width * shape.members
        states = first_states + np.arange(shape.members)
        lane_states = np.arange(shape.width) * shape.members
        slots, lane_labels = [], []
        for step in range(shape.radix):
            tables = [shape.cost_slot(step, i) * shape.lanes for i in range(len(shape.parts))]
            slots.append(in_parts(label[states[:, ::fan], 0] ^ inversion_mask(self.code)) + tables)
            states = next_state[states[:, ::fan]].transpose(0, 2, 1).reshape(states.shape)
            lane_labels.append(label[lane_states, 0])
            lane_states = next_state[lane_states, 0]
        flat = np.stack(slots, axis=1).reshape(shape.groups, -1)
        words = np.pad(flat, [(0, 0), (0, -flat.shape[1] % 4)]).astype(np.uint16).view(np.uint64)
        flips = in_parts(np.array([label[:fan, 0], label[0]])).astype(np.uint64)
        return words, flips, np.array(lane_labels, np.uint32)

    def _feedback(self) -> np.ndarray:
        """What each state bit, and then each entering bit, feeds back during a pass."""
        memory, inputs = sum(self.shape.memories), self.shape.inputs
        units = 1 << np.arange((memory + self.shape.tag_bits) * bool(self.code.feedback))
        state, fed_back = units % (1 << memory), 0 * units
        for step in range(self.shape.radix):
            fed_back |= self.registers.tail(state) << step * inputs
            state, _ = self.registers.open_loop().step(state, units >> memory + step * inputs)
        return fed_back.astype(np.uint8)

    def _plan_calls(self, frames: int, span: Span) -> list[tuple[slice, np.ndarray]]:
        """Full vectors of frames, then the rest cut into pieces that fill the idle lanes."""
        lanes = self.shape.frames
        pieces = min(1 << ((max(span.steps, 1) - 1) // self._piece).bit_length(), lanes)
        full = frames - frames % (lanes // pieces)
        calls = [(slice(0, full), self._geometry(span, pieces))] if full else []
        if full < frames:
            pieces = max(pieces, min(lanes // (frames - full), span.steps // _SHORTEST_PIECE))
            calls.append((slice(full, frames), self._geometry(span, pieces)))
        return calls

    def _geometry(self, span: Span, pieces: int) -> np.ndarray:
        code, radix = self.code, self.shape.radix
        unit = self._unit if pieces > 1 else radix
        piece = max(-(-span.steps // (pieces * unit)), 1) * unit
        lead = piece * pieces - span.steps
        begin = span.first_step - lead
        warm_up = max(code.merge_steps, piece / 16)  # a poor guess costs another round
        geometry = Geometry(
            pieces=pieces,
            passes=piece // radix,
            warm_up=min(math.ceil(warm_up / radix), piece // radix),
            lead=lead,
            lead_symbols=code.sent(span.first_step) - code.sent(begin),
            piece_symbols=code.sent(begin + piece) - code.sent(begin),
            phase=begin * code.outputs % len(code.puncture),
            tail_from=span.tail_from,
            heard=span.heard,
            depth=span.depth,
            settle=span.settle,
        )
        return np.array(geometry, np.int64)

    def run(
        self,
        received: np.ndarray,
        span: Span,
        bits: np.ndarray,
        starts: np.ndarray = ZERO,
        ends: np.ndarray = ZERO,
        states: np.ndarray = _NO_STATES,
        metrics: np.ndarray = _NO_METRICS,
        initial: np.ndarray = _NO_INITIAL,
    ) -> bool:
        """Search each row in one go (see `search_frames`). False if a path's cost is infinite."""
        shape = self.shape
        values = as_bytes(received) if shape.hard else np.ascontiguousarray(received, shape.symbol)
        calls, status = self._calls(len(values), span), 0
        for rows, geometry in calls:
            arrays = (starts, ends, values, bits, states, metrics)
            if len(calls) > 1:
                arrays = tuple(a[rows] if len(a) == len(values) else a for a in arrays)  # type: ignore[assignment]
            status |= self._kernel.run(*self._tables, geometry, initial, *arrays)
        if status & BAD_SYMBOL:
            raise BadSymbol
        return not status

    def search(
        self,
        received: np.ndarray,
        span: Span,
        bits: np.ndarray,
        starts: np.ndarray = ZERO,
        ends: np.ndarray = ZERO,
        states: np.ndarray = _NO_STATES,
        metrics: np.ndarray = _NO_METRICS,
    ) -> bool:
        """As `run`, in bounded scratch memory however long the rows are."""
        if span.steps <= self.longest:
            return self.run(received, span, bits, starts, ends, states, metrics)
        finite = True
        for row in range(len(received)):
            start, end = (edge[[row % len(edge)]] for edge in (starts, ends))
            fine, edges, last = self._search_long(received[row], span, bits[row], start, end)
            states[row : row + 1] = edges
            if metrics.size:
                metrics[row] = last if metrics.shape[1] > 1 else last[edges[1]]
            finite &= fine
        return finite

    def _search_long(
        self, received: np.ndarray, span: Span, bits: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> tuple[bool, np.ndarray, np.ndarray]:
        """Search a row in segments, keeping only the metrics at each cut.

        Each segment is traced from its best state. Going back from the true end, the few whose
        guess proves wrong are searched again from their checkpoint.
        """
        code, shape = self.code, self.shape
        cuts = [0, *range(span.steps - self.longest, code.constraint_length, -self.longest)[::-1]]
        cuts.append(span.steps)
        states = np.zeros((len(cuts) - 1, 4), np.int64)
        metrics, removed = np.empty((1, shape.states)), 0.0
        checkpoints = [_NO_INITIAL]

        def segment(i: int, last_state: np.ndarray) -> bool:
            low, high = cuts[i], cuts[i + 1]
            part = Span(high - low, high - low, span.tail_from - low, low % code.period)
            return self.run(
                received[None, code.sent(low) : code.sent(high)],
                part,
                bits[None, low * code.inputs : high * code.inputs],
                ANY if i else start,
                last_state,
                states[i : i + 1],
                metrics,
                checkpoints[i].astype(np.float64),
            )

        for i in range(len(states) - 1):
            segment(i, ANY)
            level = metrics.min() if shape.floating else metrics[0, 0]
            checkpoints.append((metrics[0] - level).astype(shape.metric))
            removed += level
        finite = segment(len(states) - 1, end)
        last = metrics[0] + removed
        for i in reversed(range(len(states) - 1)):
            if states[i, 1] != states[i + 1, 0]:
                segment(i, states[i + 1, :1])
        return finite, np.array([states[0, 0], states[-1, 1], 0, 0]), last


@functools.lru_cache(64)
def searcher_for(code: Code, peak: int, scored: bool = False, windowed: bool = False) -> Searcher:
    return Searcher(code, peak, scored, windowed)
