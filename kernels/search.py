"""The Viterbi kernel: received rows in, bits out.

A frame takes one lane, or is cut into pieces in neighbouring lanes. A piece starts from a guess
at its first metrics and is traced back from a guess at its last state. Both guesses are checked
against the neighbour and redone until they agree, so the result is that of one unbroken search.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dfree.kernels.acs import GIVEN, Forward
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, countdown, loop, repeat_while, when
from dfree.kernels.lanes import Columns
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.registers import Shift, cells, move_bits
from dfree.kernels.shape import Shape
from dfree.kernels.traceback import Survivors, Window, predecessors
from dfree.kernels.vector import Value, anywhere, constant, maximum, minimum, select, shuffle

UNKNOWN = -1  # as a start state: any. As an end state: the best.
BAD_SYMBOL, NO_FINITE_PATH = 1, 2  # bits of the kernel's result


class Geometry(NamedTuple):
    """How each frame lies in its lanes. Erased steps lead it, so that it ends with a pass."""

    pieces: Any
    passes: Any  # in a piece
    warm_up: Any  # passes spent on a guess
    lead: Any  # steps
    lead_symbols: Any  # that the leading steps would have sent
    piece_symbols: Any
    phase: Any  # of the puncturing pattern where a piece starts
    tail_from: Any  # the step from which the registers take in zeros
    heard: Any  # steps that have symbols
    depth: Any
    settle: Any  # whether to look for the point where all survivors merge


class Search:
    """The search of one vector of frames at a time."""

    def __init__(self, shape: Shape, at: Geometry, forward: Forward, pattern: Array) -> None:
        self.shape, self.at, self.forward = shape, at, forward
        self.steps = at.passes * shape.radix
        self.symbols = Columns(shape.symbol, at.piece_symbols, shape.frames)
        self.source = self._depuncture(pattern)
        self.guarded = scratch(np.uint8, at.passes)
        self.known = scratch(shape.word, at.passes, lanes=shape.frames)
        self.initial = scratch(shape.metric, forward.vectors, lanes=shape.lanes)
        self.assumed = scratch(shape.metric, forward.vectors, lanes=shape.lanes)
        self.path = scratch(shape.state, at.passes + 1, lanes=shape.frames)
        self.per_word = 32 // shape.tag_bits
        self.packed = scratch(np.uint32, at.passes // self.per_word + 1, lanes=shape.frames)
        self.piece = local(np.int8, 1, lanes=shape.frames)
        for lane in loop(shape.frames):
            self.piece.store(lane, lane % at.pieces)
        self.status = Variable(0)

    def _depuncture(self, pattern: Array) -> Array:
        """For each coded bit of a piece, its place in `symbols`: the spare one if not sent."""
        frames, bits, span = self.shape.frames, self.steps * self.shape.outputs, 16
        source, spare = scratch(np.int32, bits + span), self.symbols.length * frames
        phase, sent, cycle = Variable(self.at.phase), Variable(0), pattern.size * span
        for bit in loop(minimum(cycle, bits)):
            source[bit] = select(pattern[phase] != 0, sent, spare)
            sent.set(sent + select(pattern[phase] != 0, frames, 0))
            phase.set(select(phase + 1 == pattern.size, 0, phase + 1))
        for bit in loop(cycle, bits, span):
            source.store(bit, minimum(source.load(bit - cycle, span) + sent, spare))
        return source

    def read(self, received: Array, first: Value, count: Value) -> None:
        """Bring the symbols of `count` frames into lanes, as LLRs."""
        shape, at, span = self.shape, self.at, self.symbols.span
        bounds = local(np.int64, shape.frames, 2)
        for frame in loop(count):
            for piece in loop(at.pieces):
                lane, low = frame * at.pieces + piece, received.offset((first + frame, 0))
                bounds[lane, 0] = low
                bounds[lane, 1] = low + piece * at.piece_symbols - at.lead_symbols
        bad = Variable(constant(False, bool, span))

        def row_part(lane: Value, offset: Value) -> Value:
            low, here = bounds[lane, 0], bounds[lane, 1] + offset
            high = low + received.shape[1]
            values = received.load_within(here, span, low, high)
            if shape.hard:
                bad.set(bad | (values & -2 != 0))
                return select(received.within(here, span, low, high), 1 - 2 * values, 0)
            if shape.floating:
                bad.set(bad | (values != values))
            return values

        self.symbols.read_rows(row_part, count * at.pieces)
        self.symbols[self.symbols.length] = 0
        self.status.set(self.status | select(anywhere(bad), BAD_SYMBOL, 0))

    def constrain(self, starts: Array, first: Value, count: Value) -> None:
        """Mark the leaving bits that are known: those of the start state and of the tail."""
        at = self.at
        self.guarded.fill(0)
        self.known.fill(0)
        for frame in loop(count):
            start = starts[minimum(first + frame, starts.size - 1)]
            for register, row in enumerate(cells(self.shape.memories)):
                with when(start != UNKNOWN):
                    content = move_bits(start, row, range(len(row)))
                    for age in loop(len(row)):
                        self._give(frame, at.lead + age, register, content >> age & 1)
                for step in loop(at.lead + at.tail_from + len(row), at.pieces * self.steps):
                    self._give(frame, step, register, constant(0))

    def _give(self, frame: Value, step: Value, register: int, bit: Value) -> None:
        shape = self.shape
        with when(step < self.at.pieces * self.steps):
            lane, index, within = self._locate(frame, step)
            entry = self.known.offset(index) + lane
            mark = (bit << GIVEN | 1) << within * shape.inputs + register
            self.known.store(entry, self.known.load(entry) | mark)
            self.guarded[index] = 1

    def _locate(self, frame: Value, step: Value) -> tuple[Value, Value, Value]:
        """The lane of a frame's step, its pass there, and the step within the pass."""
        lane, here = frame * self.at.pieces + step // self.steps, step % self.steps
        return lane, here // self.shape.radix, here % self.shape.radix

    def run_forward(self, received: Array, following: Value, window: Window | None) -> None:
        """Run the passes until each piece starts from the metrics that the one before ended on."""
        shape, at, forward = self.shape, self.at, self.forward
        per_pass = shape.radix * shape.outputs
        for vector in loop(forward.vectors):
            self.assumed[vector] = self.initial[vector]
        begin = Variable(select(at.pieces > 1, at.passes - at.warm_up, 0))
        unsettled, rounds = Variable(constant(True, bool)), Variable(0)
        with repeat_while(lambda: unsettled & (rounds <= at.pieces)):
            forward.restart(self.assumed.__getitem__)
            for index in loop(begin, at.passes):
                places = (self.source[index * per_pass + i] for i in range(per_pass))
                symbols = [self.symbols.load(place, shape.frames) for place in places]
                forward.advance(index, symbols, self.guarded[index] != 0, self.known)
                for offset in range(0, per_pass * shape.frames, 64 // received.dtype.itemsize):
                    received.prefetch(following + index * per_pass * shape.frames + offset)
                if window:
                    window.best[index] = forward.best_state()
            forward.normalise()
            unsettled.set(begin > 0)
            if shape.frames > 1:
                for vector in loop(select(at.pieces > 1, forward.vectors, 0)):
                    before = shuffle(forward.metric(vector), None, [0, *range(shape.frames - 1)])
                    start = select(self.piece[0] == 0, self.initial[vector], before)
                    unsettled.set(unsettled | anywhere(start != self.assumed[vector]))
                    self.assumed[vector] = start
            begin.set(0)
            rounds.set(rounds + 1)

    def trace_back(self, ends: Value) -> None:
        """Fill `path` with the state at each boundary between passes."""
        shape, at = self.shape, self.at
        begin = Variable(select(at.pieces > 1, at.warm_up, at.passes))
        assumed, unsettled = Variable(ends), Variable(constant(True, bool))
        with repeat_while(unsettled.get):
            state = Variable(assumed)
            self.path[begin] = state
            for index in countdown(begin):
                state.set(predecessors(shape, self.forward.tags, index, state))
                self.path[index] = state
            after = shuffle(state, None, [*range(1, shape.frames), 0])
            last = (self.piece[0] == at.pieces - 1) | self._last_lane()
            end = select(last, ends, after)
            unsettled.set((begin < at.passes) | anywhere(end != assumed))
            assumed.set(end)
            begin.set(at.passes)

    def _last_lane(self) -> Value:
        return constant(range(self.shape.frames), np.int8) == self.shape.frames - 1

    def write(self, feedback: Array, bits: Array, first: Value, count: Value) -> None:
        """Store the message along each frame's path.

        It is the bits that entered the registers, less any `feedback`: what each bit of the state
        and then each entering bit fed back during the pass.
        """
        shape, at = self.shape, self.at
        word = Variable(constant(0, np.uint32, shape.frames))
        for index in countdown(at.passes):
            entering = shape.shift.entering(self.path[index + 1])
            message = Variable(entering)
            with when(feedback.size > 0):
                cell_bits = [(self.path[index], i) for i in range(sum(shape.memories))]
                sources = cell_bits + [(entering, i) for i in range(shape.tag_bits)]
                for column, (source, i) in enumerate(sources):
                    message.set(select(source & 1 << i != 0, message ^ feedback[column], message))
            word.set(word << shape.tag_bits | message.astype(np.uint32))
            self.packed[index // self.per_word] = word
        piece_bits, word_bits = self.steps * shape.inputs, self.per_word * shape.tag_bits
        for frame in loop(count):
            low = bits.offset((first + frame, 0))
            for piece in loop(at.pieces):
                # A word's spare bits spill into the next word's place, and are overwritten.
                begin = low + piece * piece_bits - at.lead * shape.inputs
                place = Variable(frame * at.pieces + piece)
                for here in loop(begin, begin + piece_bits, word_bits):
                    unpacked = self.packed.load(place).view(bool).astype(np.uint8)
                    bits.store_within(here, unpacked, low, low + bits.shape[1])
                    place.set(place + shape.frames)

    def start_state(self, frame: Value) -> Value:
        """The state of a frame's path after the leading steps."""
        shape, one_step = self.shape, Shift.of(self.shape.memories)
        lane, index, within = self._locate(frame, self.at.lead)
        state = Variable(self.path.load(self.path.offset(index) + lane).astype(int))
        entering = shape.shift.entering(self.path.load(self.path.offset(index + 1) + lane))
        for step in loop(within):
            state.set(one_step.join(state >> shape.inputs, entering >> step * shape.inputs))
        return state

    def end_metric(self, frame: Value, state: Value) -> Value:
        """A state's last metric, in the units of the symbols, less the frame's `removed`."""
        forward, lane = self.forward, (frame + 1) * self.at.pieces - 1
        offset = forward.both.offset((forward.now, 0)) + state * self.shape.frames + lane
        return forward.both.load(offset).astype(np.float64) / (1 << forward.scale)

    def removed(self, frame: Value) -> Value:
        """What has been taken off all of a frame's metrics, if the shape is scored."""
        by_lane = local(np.float64, 1, lanes=self.shape.frames)
        by_lane[0] = self.forward.removed
        total = Variable(constant(0, np.float64))
        for lane in loop(frame * self.at.pieces, (frame + 1) * self.at.pieces):
            total.set(total + by_lane.load(lane))
        return total / (1 << self.forward.scale)


@kernel
def search_frames(
    shape: Shape,
    slots: Array,
    flips: Array,
    lane_labels: Array,
    feedback: Array,
    pattern: Array,
    geometry: Array,
    initial: Array,
    starts: Array,
    ends: Array,
    received: Array,
    bits: Array,
    states: Array,
    metrics: Array,
) -> Value:
    """Decode each row of `received` into a row of `bits`.

    `starts` and `ends` hold one state, or one for each frame. `initial` holds the metrics to
    start from, or nothing. If they have rows, `states` takes each path's start and end and the
    step and state at which the survivors merge, and `metrics` the last metric of every state
    or, in one column, of the path's.
    """
    at = Geometry(*(geometry[i] for i in range(len(Geometry._fields))))
    forward = Forward(shape, slots, flips, lane_labels, at.passes)
    search = Search(shape, at, forward, pattern)
    survivors = Survivors(shape, forward.tags, at.pieces)
    window = Window(survivors, at.pieces, feedback) if shape.windowed else None
    last = local(shape.state, 1, lanes=shape.frames)

    search.initial.fill(0)
    for state in loop(initial.size):
        metric = initial[state] * (1 << forward.scale)
        search.initial.store(state * shape.frames, metric.spread(shape.frames))
    together = constant(shape.frames) // at.pieces
    for first in loop(0, received.shape[0], together):
        count = minimum(together, received.shape[0] - first)
        search.read(received, first, count)
        with when((first == 0) | (starts.size > 1)):
            search.constrain(starts, first, count)
        search.run_forward(received, received.offset((first + count, 0)), window)

        last[0] = ends[0]
        with when(ends[0] == UNKNOWN):
            last[0] = forward.best_state()
        for frame in loop(select(ends.size > 1, count, 0)):
            last.store((frame + 1) * at.pieces - 1, ends[first + frame])
        search.trace_back(last[0])
        if not window:
            search.write(feedback, bits, first, count)

        for frame in loop(count):
            row, lane = first + frame, frame * at.pieces
            end = last.load(lane + at.pieces - 1).astype(int)
            if window:
                window.read(lane, at.lead, at.heard, at.depth, end, bits, row)
            if shape.floating:
                finite = search.end_metric(frame, end) < np.inf
                search.status.set(search.status | select(finite, 0, NO_FINITE_PATH))
            with when(states.size > 0):
                states[row, 0], states[row, 1] = search.start_state(frame), end
            with when(metrics.size > 0):
                removed = search.removed(frame)
                for i in loop(metrics.shape[1]):
                    state = select(metrics.shape[1] == 1, end, i)
                    metrics[row, i] = search.end_metric(frame, state) + removed
    with when(at.settle != 0):
        boundary, states[0, 3] = survivors.merge((at.lead + shape.radix - 1) // shape.radix)
        states[0, 2] = maximum(boundary * shape.radix - at.lead, 0)
    return search.status
