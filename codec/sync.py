"""Decoding a recording that starts anywhere, and slips."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from dfree.codec.code import Code
from dfree.codec.encoder import as_stream_code, one_dimensional
from dfree.codec.framer import MOST_EVENTS, Framer
from dfree.codec.lock import Alignment, Detector, as_real, inverse, is_transparent, levels
from dfree.codec.monitor import BLOCK, Monitor, Quality
from dfree.codec.stream import StreamDecoder
from dfree.kernels.checks import as_soft, check_no_nan

_SLICE = 1 << 20  # symbols decoded before the lock is looked at, at the most


class SyncEvent(NamedTuple):
    kind: str  # lock, slip (a new lock right after the last) or loss
    symbol: int
    bit: int  # decoded bits before it
    alignment: Alignment | None = None


class SyncDecoder:
    """A `StreamDecoder` that finds the code in its input, and finds it again after a slip.

    It takes LLRs of any scale. Complex values, or pairs with `qpsk`, may also be rotated or
    swapped. Most codes decode either polarity, so give a `marker` in hex to settle it: the output
    then starts at the first marker. `differential` undoes NRZ-M. `events` holds the latest locks,
    slips and losses, `quality` the corrected symbols and Eb/N0, and `framer` the markers.
    """

    def __init__(
        self,
        code: Code | str,
        *,
        marker: str | None = None,
        differential: bool = False,
        qpsk: bool = False,
    ) -> None:
        self.code = as_stream_code(code).replace(termination="truncate")
        self.framer = Framer(marker, differential, is_transparent(self.code))
        self.quality = Quality(float(self.code.rate))
        self.events: deque[SyncEvent] = deque(maxlen=MOST_EVENTS)
        self.locks = self.slips = self._decoded = 0
        self._detector, self._qpsk = Detector(self.code, qpsk), qpsk
        self._symbols = _Tape()
        self._track: _Track | None = None
        self._floor = self._cursor = (
            0  # no lock starts before the floor; the search is at the cursor
        )
        self._lost: _Track | None = None

    def push(self, chunk: ArrayLike) -> np.ndarray:
        """The bits that are now decided, and known to lie within a lock."""
        values, paired = as_real(chunk)
        if paired and not self._qpsk:
            self._detector, self._qpsk = Detector(self.code, True), True
        values = one_dimensional(as_soft(values, judge=self._symbols.end == 0))
        check_no_nan(values)
        self._symbols.append(values)
        bits = self._work(False)
        keep = self._track.confirmed if self._track else self._cursor
        self._symbols.forget(keep - 2 * self._detector.window)
        return bits

    def flush(self) -> np.ndarray:
        """The last bits of the recording."""
        return self._work(True)

    def _work(self, last: bool) -> np.ndarray:
        out = [np.zeros(0, np.uint8)]
        while track := self._track or self._search(last):
            first = track.confirmed
            bits, sums = track.advance(self._symbols, last)
            self.quality.add(first, sums)
            self._decoded += len(bits)
            out.append(self.framer.push(bits))
            if track.lost:
                out.append(self.framer.restart())
                self._track, self._lost = None, track
                self.events.append(SyncEvent("loss", track.confirmed, self._decoded))
                self._floor = max(track.confirmed - 2 * BLOCK, self._floor)
                self._cursor = max(self._floor, self._cursor)
            elif track.caught_up:
                break
        if last:
            out.append(self.framer.restart())
            self._track, self._floor, self._cursor = None, self._symbols.end, self._symbols.end + 1
        return out[1] if len(out) == 2 else np.concatenate(out)

    def _search(self, last: bool) -> "_Track | None":
        """Try overlapping windows from the cursor on, ever more of them at a time."""
        detector, end = self._detector, self._symbols.end // 2 * 2
        size, hop, most = detector.window, detector.window // 2, 1
        self._cursor = self._cursor // 2 * 2
        while True:
            first, count = self._cursor, min((end - self._cursor - size) // hop + 1, most)
            if count <= 0:  # what is left of a recording gets one window, however short
                first, count = max(end - size, self._floor // 2 * 2), 1
                if not last or self._cursor >= end or end - first < detector.shortest:
                    return None
                size, hop = end - first, end - self._cursor
            stretch = self._symbols.read(first, first + (count - 1) * hop + size)
            found = detector.find(levels(sliding_window_view(stretch, size)[::hop]))
            self._cursor += hop * (found[0] + 1 if found else count)
            if found:
                start, alignment = first + hop * found[0], found[1]
                offset = (start + alignment.offset) % detector.period
                return self._lock(start, start + size, alignment._replace(offset=offset))
            most = min(2 * most, max((1 << 21) // (size * len(detector.alignments)), 1))

    def _lock(self, start: int, stop: int, alignment: Alignment) -> "_Track":
        """Start from where the signal does, before or within the window that locked."""
        earliest = max(start - self._detector.window, self._floor)
        trial = _Track(self._detector, alignment, earliest)
        trial.decode(self._symbols, stop, True)
        noise = np.cumsum([0, *self._detector.excess(trial.sums)])
        noisy = self._detector.noisy_windows(trial.sums)
        begin = earliest + BLOCK * max(
            int(np.argmax(noise >= noise.max() - 0.3)) - 1, *(noisy + 1).tolist(), 0
        )
        lost, kind, place = self._lost, "lock", None
        if lost and lost.alignment == alignment:  # only a fade: repeat no bits
            begin = max(begin, lost.origin + lost.code.sent(lost.released))
        elif lost and begin <= lost.confirmed + 2 * BLOCK:
            self.events.pop()
            kind, place = "slip", max(lost.confirmed - BLOCK, begin)
        self._track, self._floor = _Track(self._detector, alignment, begin), begin + BLOCK
        self.locks, self.slips = self.locks + 1, self.slips + (kind == "slip")
        self.events.append(SyncEvent(kind, place or self._track.start, self._decoded, alignment))
        return self._track


class _Tape:
    """The recent symbols, by their place in the recording."""

    def __init__(self) -> None:
        self.end, self._old, self._new = 0, np.zeros(0, np.int8), np.zeros(0, np.int8)

    def append(self, values: np.ndarray) -> None:
        if len(values):
            self._new, self.end = values, self.end + len(values)

    def forget(self, before: int) -> None:
        """Drop what is not needed, and let go of the caller's array."""
        first = self.end - len(self._new) - len(self._old)
        self._old, self._new = (
            self.read(min(max(before, first), self.end), self.end).copy(),
            self._new[:0].copy(),
        )

    @property
    def seam(self) -> int:
        return self.end - len(self._new)

    def read(self, start: int, stop: int) -> np.ndarray:
        first = self.seam - len(self._old)
        new = self._new[max(start - self.seam, 0) : max(stop - self.seam, 0)]
        return (
            new
            if start >= self.seam
            else np.concatenate([self._old[start - first : stop - first], new])
        )


class _Track:
    """One stretch of lock. Bits wait until a whole window beyond them still looks like the code."""

    def __init__(self, detector: Detector, alignment: Alignment, earliest: int) -> None:
        self.detector, self.alignment = detector, alignment
        self.code = code = inverse(detector.code) if alignment.inverted else detector.code
        self.origin = earliest - (earliest - alignment.offset) % detector.period  # of step 0
        self.phase = self.released = self.steps = code.steps_for(earliest - self.origin).start
        self.start = self.confirmed = self.origin + code.sent(self.phase)
        self.decoder = StreamDecoder(code, unknown_start=True, phase=self.phase)
        self.monitor = Monitor(code, self.phase)
        self.bits, self.sums = np.zeros(0, np.uint8), np.zeros((0, 5))
        self.caught_up = self.lost = False

    def _steps_before(self, symbol: int) -> int:
        return self.code.steps_for(symbol - self.origin + 1).start - 1

    def decode(self, tape: _Tape, stop: int, last: bool) -> None:
        """Decode the whole steps, and whole pairs if they are turned, before symbol `stop`."""
        code, pair = self.code, 1 + (self.alignment.swapped or self.alignment.conjugated)
        steps = max(self._steps_before(stop // pair * pair), self.steps)
        low, high = (self.origin + code.sent(step) for step in (self.steps, steps))
        symbols = self.alignment.rotate(tape.read(low - low % pair, high + high % pair))
        symbols, self.steps = symbols[low % pair :][: high - low], steps
        bits = self.decoder.push(symbols)
        if last:
            bits = np.concatenate([bits, self.decoder.flush((steps - self.phase) * code.inputs)])
        sums = self.monitor.push(symbols, bits, self.decoder.start_state, last)
        self.sums, self.bits = np.concatenate([self.sums, sums]), np.concatenate([self.bits, bits])

    def advance(self, tape: _Tape, last: bool) -> tuple[np.ndarray, np.ndarray]:
        """Decode a slice more, and release the bits and sums that are safely within the lock."""
        # A young lock takes small slices, so that frequent slips do not waste much decoding.
        fed, window = self.origin + self.code.sent(self.steps), self.detector.window
        stop = min(tape.end, fed + min(max(fed - self.start, 4 * window), _SLICE))
        self.caught_up = stop == tape.end
        self.decode(tape, stop, last and self.caught_up)
        blocks = window // BLOCK
        safe = len(self.sums) if last and self.caught_up else max(len(self.sums) - blocks + 1, 0)
        for first in self.detector.noisy_windows(self.sums)[:1].tolist():
            noise = np.cumsum([0, *self.detector.excess(self.sums[first : first + blocks])])
            self.lost, safe = True, first + min(int(noise.argmin()) + 1, blocks)
        self.confirmed += safe * BLOCK
        steps = self._steps_before(self.confirmed)
        count, self.released = (steps - self.released) * self.code.inputs, steps
        bits, sums = self.bits[:count], self.sums[:safe]
        self.bits, self.sums = self.bits[count:], self.sums[safe:]
        return bits, sums
