"""The backward half of the Viterbi algorithm: following survivors through their tags."""

import numpy as np

from dfree.kernels.flow import Variable, countdown, loop, repeat_while, when
from dfree.kernels.memory import Array, scratch
from dfree.kernels.registers import Shift
from dfree.kernels.shape import Shape
from dfree.kernels.vector import Value, minimum, select


def _slot(shape: Shape, state: Value) -> Value:
    """The order in which the forward pass packed this state's tag."""
    return shape.shift.kept(state) // shape.width * shape.members | shape.shift.entering(state)


def _unpack(shape: Shape, state: Value, word: Value) -> Value:
    position = _slot(shape, state) % shape.tags_per_word
    tag = word >> position * shape.field & shape.members - 1
    return (shape.shift.kept(state) << shape.tag_bits | tag).astype(state.dtype)


def predecessor(shape: Shape, tags: Array, first_tag: Value, state: Value) -> Value:
    """One frame's state a pass earlier. `first_tag` is the offset of its pass and lane."""
    vector = _slot(shape, state) // shape.tags_per_word
    lane = shape.shift.kept(state) % shape.width
    return _unpack(shape, state, tags.load(first_tag + vector * shape.lanes + lane))


def predecessors(shape: Shape, tags: Array, index: Value, states: Value) -> Value:
    """Every frame's state a pass earlier. Halving the words by blends beats a gather."""
    if shape.frames == 1:
        return predecessor(shape, tags, tags.offset((index, 0)), states)
    words = [tags[index, word] for word in range(shape.words)]
    slot_bits = shape.shift.entering_at + shape.shift.kept_at
    for bit in slot_bits[shape.tags_per_word.bit_length() - 1 :]:
        is_set = states & 1 << bit != 0
        words = [select(is_set, b, a) for a, b in zip(words[::2], words[1::2], strict=True)]
    return _unpack(shape, states, words[0])


class Survivors:
    """The survivors of single frames, whose passes may run on from one lane to the next."""

    def __init__(self, shape: Shape, tags: Array, pieces: Value) -> None:
        self.shape, self.tags, self.passes = shape, tags, tags.shape[0]
        self.length = self.passes * pieces
        self.alive = scratch(np.int32, shape.states)
        self.seen = scratch(np.int32, shape.states)

    def merge(self, first_pass: Value) -> tuple[Value, Value]:
        """The last boundary between passes at which all of frame 0's survivors share a state,
        and that state. The boundary is -1 if they do not meet by `first_pass`."""
        for state in loop(self.shape.states):
            self.alive[state], self.seen[state] = state, -1
        count, boundary = Variable(self.shape.states), Variable(self.length)
        with repeat_while(lambda: (count > 1) & (boundary > first_pass)):
            boundary.set(boundary - 1)
            first_tag = self.tags.offset((boundary % self.passes, 0)) + boundary // self.passes
            kept = Variable(0)
            for i in loop(count):
                state = predecessor(self.shape, self.tags, first_tag, self.alive[i].astype(int))
                self.alive[kept] = state
                kept.set(kept + (self.seen[state] != boundary).astype(int))
                self.seen[state] = boundary
            count.set(kept)
        return select(count == 1, boundary, -1), self.alive[0]


class Window:
    """Reads each bit from the survivor of the best state `depth` steps later."""

    def __init__(self, survivors: Survivors, pieces: Value, feedback: Array) -> None:
        self.shape, self.tags, self.feedback = survivors.shape, survivors.tags, feedback
        self.length = survivors.length
        self.best = scratch(self.shape.state, survivors.passes, lanes=self.shape.frames)
        self.path = scratch(np.int32, self.length + 1)
        self.place = scratch(np.int32, self.length, 2)  # of each step's tags and best state
        for piece in loop(pieces):
            for index in loop(survivors.passes):
                step = piece * survivors.passes + index
                self.place[step, 0] = self.tags.offset((index, 0)) + piece
                self.place[step, 1] = self.best.offset(index) + piece

    def read(
        self,
        lane: Value,
        lead: Value,
        heard: Value,
        depth: Value,
        end: Value,
        bits: Array,
        row: Value,
    ) -> None:
        """Decode the frame that starts in `lane`, with symbols for `heard` steps after `lead`."""
        steps = bits.shape[1] // self.shape.inputs
        windowed = select(heard - depth < steps, heard - depth, steps)
        for step in loop(lead, lead + depth + 1):
            with when(step <= self.length):
                self.path[step] = -1
        for step in loop(windowed):
            later = lead + step + depth
            state = Variable(self.best.load(self.place[later, 1] + lane).astype(int))
            self.path[later + 1] = state
            boundary = Variable(later)
            state.set(self._back(lane, later, state))
            # The rest of this survivor is already in `path` once it meets the last one.
            with repeat_while(lambda: self.path[boundary] != state):
                self.path[boundary] = state
                with when(boundary > lead + step):
                    boundary.set(boundary - 1)
                    state.set(self._back(lane, boundary, state))
            self._write(lead, step, bits, row)
        rest = select(windowed > 0, windowed, 0)
        self.path[self.length] = end
        for step in countdown(self.length, lead + rest):
            self.path[step] = self._back(lane, step, self.path[step + 1].astype(int))
        for step in loop(rest, steps):
            self._write(lead, step, bits, row)

    def _back(self, lane: Value, step: Value, state: Value) -> Value:
        return predecessor(self.shape, self.tags, self.place[step, 0] + lane, state)

    def _write(self, lead: Value, step: Value, bits: Array, row: Value) -> None:
        message = Variable(Shift.of(self.shape.memories).entering(self.path[lead + step + 1]))
        for cell in loop(minimum(self.feedback.size, sum(self.shape.memories))):
            message.set(message ^ self.feedback[cell] * (self.path[lead + step] >> cell & 1))
        for i in range(self.shape.inputs):
            bits[row, step * self.shape.inputs + i] = message >> i & 1
