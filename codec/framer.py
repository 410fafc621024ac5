"""From decoded bits to frames: NRZ-M, and a marker that settles polarity and byte boundaries."""

import math
import re
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, loop, when
from dfree.kernels.memory import Array, local
from dfree.kernels.vector import Value, anywhere, call, constant

MOST_EVENTS = 10_000  # that are remembered
_LIKELY, _SURE = 3e-6, 2e-8  # the chance that random bits match as well, at one place
_LONGEST_WAIT = 1 << 20  # bits for which a doubtful marker waits for a second one
_EARLY = 64  # bits by which a slip that the code does not notice may bring a marker forward


class Hit(NamedTuple):
    place: int
    inverted: bool
    errors: int


class Framer:
    """Passes bits on from the first marker, in the marker's polarity.

    A marker with errors counts once another agrees with it. After a break, zeros fill the last
    byte and the output goes on from the next marker.
    """

    def __init__(
        self, marker: str | None, differential: bool = False, either_polarity: bool = True
    ) -> None:
        self.differential, self._last_bit = differential, 0
        self.markers = 0
        self.locks: deque[Hit] = deque(maxlen=MOST_EVENTS)  # the latest, placed in decoded bits
        self.inverted, self.width = False, 0
        if marker is not None:
            digits = re.sub(r"^0x|[\s_]", "", marker.strip().lower())
            if not re.fullmatch("[0-9a-f]{4,16}", digits):
                raise ValueError(
                    f"a marker is 4 to 16 hex digits, such as 1ACFFC1D, not {marker!r}"
                )
            self.width = 4 * len(digits)
            self._pattern = np.uint64(int(f"{int(digits, 16):0{self.width}b}"[::-1], 2))
            self._tolerance, self._sure = (self._errors_allowed(x) for x in (_LIKELY, _SURE))
            self._tolerance = max(self._tolerance, 0)
        self._either = either_polarity and not differential
        self._bits, self._first = (
            np.zeros(0, np.uint8),
            0,
        )  # those not yet passed on, and their place
        self._scanned, self._written = 0, 0
        self._hits: list[Hit] = []
        self._latest: int | None = None  # the last marker's place, while there is a marker lock
        self._spacings: deque[int] = deque(maxlen=6)

    def _errors_allowed(self, chance: float) -> int:
        totals = np.cumsum(
            [math.comb(self.width, e) * 2.0 / 2**self.width for e in range(self.width)]
        )
        return int(np.searchsorted(totals, chance)) - 1

    def push(self, bits: np.ndarray) -> np.ndarray:
        if self.differential and len(bits):
            bits, self._last_bit = bits ^ np.append(np.uint8(self._last_bit), bits[:-1]), bits[-1]
        if not self.width:
            return bits
        self._bits = np.concatenate([self._bits, bits])
        self._scan()
        return self._frame(self._scanned, False)

    def restart(self) -> np.ndarray:
        """The bits still held, at a break or at the end."""
        if not self.width:
            return self._bits
        self._scanned = self._first + len(self._bits)
        bits = self._frame(self._scanned, True)
        self._latest, self._hits = None, []
        return bits

    def _scan(self) -> None:
        fresh = self._bits[self._scanned - self._first :]
        found = np.empty((max(len(fresh) - self.width + 1, 0), 2), np.int32)
        count = _correlate(None).run(self._pattern, self.width, self._tolerance, fresh, found)
        for place, errors in found[:count].tolist():
            inverted = errors > self._tolerance
            if self._either or not inverted:
                self._hits.append(
                    Hit(self._scanned + place, inverted, min(errors, self.width - errors))
                )
        self._scanned += len(found)

    def _frame(self, stop: int, last: bool) -> np.ndarray:
        out: list[np.ndarray] = []
        if self._latest is None:
            start = self._acquire(stop, last)
            if start is None:
                self._take(self._hits[0].place if self._hits and not last else stop)
                return self._bits[:0]
            self._take(start.place)
            self._adopt(start, out, True)
        for hit in self._hits:
            self._follow(hit, out)
        self._hits = []
        self._emit(self._take(stop) ^ np.uint8(self.inverted), out)
        return np.concatenate(out)

    def _acquire(self, stop: int, last: bool) -> Hit | None:
        """The marker to start from, once there is enough evidence for one."""
        for i, hit in enumerate(self._hits):
            earlier = [x for x in self._hits[:i] if x.inverted == hit.inverted]
            places = {x.place for x in earlier}
            in_step = [x for x in earlier if (x.place + hit.place) / 2 in places]
            self._spacings.extend((hit.place - x.place) // 2 for x in in_step[:1])
            if self._sure >= 0:  # a short marker needs three in step, a long one only a second
                in_step += [x for x in earlier if (hit.place - x.place) % 8 == 0]
            if in_step or hit.errors <= self._sure:
                return min(in_step, default=hit)
        self._hits = [hit for hit in self._hits if hit.place > stop - _LONGEST_WAIT][-64:]
        return (
            min(self._hits, key=lambda hit: hit.errors)
            if last and self._hits and self._sure >= 0
            else None
        )

    def _follow(self, hit: Hit, out: list[np.ndarray]) -> None:
        if self._latest is None or hit.place < self._latest + self.width:
            return
        spacing, known = hit.place - self._latest, self._spacings
        aligned = (self._written + hit.place - self._first) % 8 == 0
        if hit.inverted == self.inverted and (aligned or (spacing in known and spacing % 8)):
            if self._sure >= 0 or not known or spacing in known or hit.errors <= self._sure:
                self._count(hit)
            return
        due = not known or spacing > statistics.median_high(known) - _EARLY
        if due and (hit.errors <= self._sure or (spacing in known and aligned)):
            in_bytes = 2 * sum(x % 8 == 0 for x in known) > len(known)
            self._emit(self._take(hit.place) ^ np.uint8(self.inverted), out)
            self._adopt(hit, out, in_bytes)

    def _adopt(self, hit: Hit, out: list[np.ndarray], realign: bool) -> None:
        if realign or hit.inverted != self.inverted:
            self.locks.append(hit)
        self._emit(np.zeros(-self._written % 8 * realign, np.uint8), out)
        self.inverted = hit.inverted
        self._count(hit)

    def _count(self, hit: Hit) -> None:
        if self._latest is not None:
            self._spacings.append(hit.place - self._latest)
        self._latest, self.markers = hit.place, self.markers + 1

    def _take(self, stop: int) -> np.ndarray:
        taken, self._bits = np.split(self._bits, [stop - self._first])
        self._first = stop
        return taken

    def _emit(self, bits: np.ndarray, out: list[np.ndarray]) -> None:
        out.append(bits)
        self._written += len(bits)


@kernel
def _correlate(
    _: None, pattern: Value, width: Value, tolerance: Value, bits: Array, found: Array
) -> Value:
    """List each (place, errors) where the bits are near the pattern or its inverse."""
    count, errors = Variable(0), local(np.int64, 1, lanes=64)
    shifts, mask = constant(range(64), np.uint64), ~constant(0, np.uint64) >> 64 - width
    for first in loop(0, found.shape[0], 64):
        low, high = (
            (bits.load_within(first + i, 64, 0, bits.size) != 0).view(np.uint64) for i in (0, 64)
        )
        windows = low >> shifts | high << 1 << 63 - shifts  # LLVM 15 gets `fshr` by 0 wrong
        distance = call("ctpop", (windows ^ pattern) & mask)
        with when(anywhere(distance - (tolerance + 1) >= width - 2 * tolerance - 1)):
            errors[0] = distance
            for i in loop(64):
                near = (errors.load(i) <= tolerance) | (errors.load(i) >= width - tolerance)
                with when(near & (first + i < found.shape[0])):
                    found[count, 0], found[count, 1] = first + i, errors.load(i)
                    count.set(count + 1)
    return count
