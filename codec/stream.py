"""Viterbi decoding of an endless stream.

Once all survivors share a state, the past is settled and the search can start afresh from that
state. So a stream keeps only that state and the few symbols since, and its output cannot depend
on the chunks.
"""

import copy
import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.chunks import Machine
from dfree.codec.code import Code
from dfree.codec.encoder import as_stream_code, one_dimensional
from dfree.codec.precision import size_class
from dfree.codec.received import check, erase, explain, without_overflow
from dfree.codec.searcher import ANY, ZERO, BadSymbol, Span, frame_span, searcher_for
from dfree.codec.trellis import check_size
from dfree.codec.window import mend_opening
from dfree.kernels.checks import (
    ENOUGH_TO_JUDGE,
    as_frames,
    check_count,
    check_not_bits,
    check_soft_type,
)

_NO_BITS = np.zeros(0, np.uint8)


class StreamDecoder:
    """Decodes one stream in chunks of any length. All returns together are the message.

    By default a bit is released once all survivors agree on it, which equals `viterbi`. With
    `depth` it is read from the best survivor that many steps later. `unknown_start` is for a
    stream that is joined midway, at step `phase` of its puncturing period.

    >>> decoder = StreamDecoder("7,5", hard=True)
    >>> parts = [decoder.push([1, 1, 1]), decoder.push([0, 0, 0, 1, 0, 1, 1]), decoder.flush()]
    >>> np.concatenate(parts)
    array([1, 0, 1], dtype=uint8)
    """

    def __init__(
        self,
        code: Code | str,
        *,
        depth: int | None = None,
        hard: bool = False,
        unknown_start: bool = False,
        phase: int = 0,
    ) -> None:
        self.code, self.hard = as_stream_code(code), hard
        check_size(self.code)
        depth = None if depth is None else check_count(depth, "depth")
        phase = check_count(phase, "phase") % self.code.period
        self._fresh = self._stream = Stream(self.code, hard, depth, unknown_start, phase)
        self._opening = np.zeros(0)
        self.start_state = 0  # where the path of the released bits begins

    def push(self, chunk: ArrayLike, erasures: ArrayLike | None = None) -> np.ndarray:
        """The bits that are now decided. A chunk that is refused leaves the decoder as it was."""
        values, opening = one_dimensional(as_frames(chunk, "a chunk")), self._opening
        stream = copy.copy(self._stream)
        if not self.hard:
            check_soft_type(values)
            if len(opening) < ENOUGH_TO_JUDGE:
                opening = np.concatenate([opening, values[: ENOUGH_TO_JUDGE - len(opening)]])
                check_not_bits(opening)
        try:
            bits = list(stream.feed(stream.with_erasures(values, erasures)))
        except BadSymbol:
            raise explain(values, self.hard) from None
        self._stream, self._opening, self.start_state = stream, opening, stream.start_state
        return np.concatenate(bits) if len(bits) > 1 else bits[0] if bits else _NO_BITS.copy()

    def flush(self, length: int | None = None) -> np.ndarray:
        """The rest of the message. The decoder is then ready for a new stream.

        `length` is the whole message's, needed only where puncturing leaves it open.
        """
        stream = copy.copy(self._stream)
        bits = stream.finish(length)
        self._stream, self._opening, self.start_state = self._fresh, np.zeros(0), stream.start_state
        return bits


class Stream:
    """The state of a stream. Steps count from the start of its first puncturing period.

    Its arrays are replaced and never changed, so a shallow copy is a snapshot.
    """

    def __init__(
        self,
        code: Code,
        hard: bool,
        depth: int | None,
        unknown_start: bool = False,
        phase: int = 0,
    ) -> None:
        self.code, self.hard, self.depth, self.origin = code, hard, depth, phase
        self.state = ANY if unknown_start else ZERO
        self.settled = phase  # the step at which all survivors are in `state`
        self.start_state = 0  # of the path of the released bits
        self.searched = phase
        self.decided = phase  # bits before this step are released or `held`
        self.held = _NO_BITS
        self.symbols = np.zeros(0, np.int8)  # from `settled` on
        self.signs = False  # hard bits are kept as ±1 and 0 once there has been an erasure
        # A multiple of every radix, so that the cap is judged alike for all types of input.
        self.cap = 12 * max(5462 * 1024 // max(code.states, 512), 683)

    def with_erasures(self, values: np.ndarray, erasures: ArrayLike | None) -> np.ndarray:
        if erasures is None and not self.signs:
            return values
        if self.hard and not self.signs:
            self.symbols, self.signs = erase(self.symbols, True, False), True
        return erase(values, self.hard, False if erasures is None else erasures)

    def decode_all(self, values: np.ndarray, length: int) -> Iterator[np.ndarray]:
        yield from self.feed(values)
        yield self.finish(length)

    def feed(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Take in symbols, stopping at each multiple of the cap, and yield the released bits."""
        code = self.code
        # The tail holds short registers at zero, so their last steps wait until it is ruled out.
        waiting = max(*code.memories, 1) - max(min(code.memories), 1)
        # A window goes back and forth over its tags, so those must stay in cache.
        taken, stride = 0, self.cap // (1 if self.depth is None else 4)
        while taken < len(values):
            stop = (self.searched // stride + 1) * stride
            base, kept = code.sent(self.settled), len(self.symbols)
            end = min(taken + max(code.sent(stop + waiting) - base - kept, 1), len(values))
            if kept <= taken:  # all that is kept came with these values, so a view will do
                self.symbols, taken = values[taken - kept : end], end
            else:
                self.symbols, taken = np.concatenate([self.symbols, values[taken:end]]), end
            steps = code.steps_for(base + len(self.symbols))
            reached = min((steps.start if steps else steps.start - 1) - waiting, stop)
            if reached > self.searched:
                self._advance(reached)
            if reached == stop and stop % self.cap == 0 and self.settled < stop - self.cap:
                self._force(stop - self.cap)
            yield self._release()
        self.symbols = self.symbols.copy()  # the caller may fill its array again
        unsearched = self.symbols[code.sent(self.searched) - code.sent(self.settled) :]
        if len(unsearched):
            _refuse_early(unsearched, self._is_hard)

    def finish(self, length: int | None) -> np.ndarray:
        code = self.code
        total = code.sent(self.settled) + len(self.symbols)
        if total == code.sent(self.origin) and not length:
            return _NO_BITS.copy()
        whole = (
            None if length is None else check_count(length, "length") + self.origin * code.inputs
        )
        end = code.message_length(total, whole) // code.inputs
        span = frame_span(code, end - self.settled, self.depth or 0, self.settled % code.period)
        bits, _ = self._search(self.symbols, span, max(end - self.settled, 0), ZERO, self.depth)
        rest = np.concatenate([self.held, bits[(self.decided - self.settled) * code.inputs :]])
        return rest[: len(rest) - max(self.decided - end, 0) * code.inputs]

    @property
    def _is_hard(self) -> bool:
        return self.hard and not self.signs

    def _advance(self, reached: int) -> None:
        code, steps = self.code, reached - self.settled
        heard = self.symbols[: code.sent(reached) - code.sent(self.settled)]
        depth = min(self.depth or 0, steps)
        span = Span(steps, steps, first_step=self.settled % code.period, depth=depth, settle=True)
        bits, states = self._search(heard, span, steps, ANY, self.depth)
        merged, state = states[2:].tolist()
        self.searched = reached
        self._decide(bits, merged if self.depth is None else max(merged, steps - depth))
        if merged:
            self._settle(merged, state)

    def _force(self, step: int) -> None:
        """Settle on the best survivor as far as `step`."""
        warnings.warn(
            f"the survivors have not merged in {self.cap} steps, so bits were taken from the best"
            " one; the input may be periodic, or the code catastrophic",
            RuntimeWarning,
            stacklevel=4,
        )
        code, steps, forced = self.code, self.searched - self.settled, step - self.settled
        heard = self.symbols[: code.sent(self.searched) - code.sent(self.settled)]
        span = Span(steps, steps, first_step=self.settled % code.period)
        bits, edges = self._search(heard, span, forced, ANY, None)
        self._decide(bits, forced)
        state, coded = edges[:1].copy(), np.empty((1, forced * code.outputs), np.uint8)
        Machine(code.registers.padded()).run(bits[None], state, coded)
        self._settle(forced, state[0])

    def _search(
        self, symbols: np.ndarray, span: Span, steps: int, end: np.ndarray, depth: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The message bits of the first `steps` from the settled state, and the path's `states`."""
        code, hard = self.code, self._is_hard
        searcher = searcher_for(code, size_class(symbols, hard), False, depth is not None)
        bits, states = np.empty((1, steps * code.inputs), np.uint8), np.zeros((1, 4), np.int64)
        without_overflow(
            lambda values: searcher.run(values, span, bits, self.state, end, states), symbols[None]
        )
        if self.settled == self.origin:
            self.start_state = int(states[0, 0])
        if depth is not None and self.state is ZERO and self.settled == self.origin:
            mend_opening(code, symbols[None], hard, depth, bits, self.origin)
        return bits[0], states[0]

    def _decide(self, bits: np.ndarray, steps: int) -> None:
        inputs = self.code.inputs
        new = bits[(self.decided - self.settled) * inputs : steps * inputs]
        self.held = np.concatenate([self.held, new]) if len(self.held) else new
        self.decided += len(new) // inputs

    def _settle(self, steps: int, state: int) -> None:
        step = self.settled + steps
        self.symbols = self.symbols[self.code.sent(step) - self.code.sent(self.settled) :]
        self.settled, self.state = step, np.array([state])

    def _release(self) -> np.ndarray:
        """All that is decided, except what may be the tail or is still inside the window."""
        allowed = self.searched - max(self.depth or 0, self.code.tail_steps)
        count = max(len(self.held) - max(self.decided - allowed, 0) * self.code.inputs, 0)
        released, self.held = self.held[:count], self.held[count:]
        return released


def _refuse_early(symbols: np.ndarray, hard: bool) -> None:
    """Bad values that wait for the rest of their step must fail their own chunk, not the next."""
    try:
        check(symbols, hard)
    except ValueError:
        raise BadSymbol from None
    size_class(symbols, hard)
