"""Random numbers from the counter-based generator Philox4x32-10 (Salmon et al., SC 2011).

A number depends only on the key, the frame, its purpose and its place in the frame. So a frame
comes out the same in any batch, on any worker and at any vector width.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, loop, when
from dfree.kernels.functions import log, sine_cosine
from dfree.kernels.memory import Array, local
from dfree.kernels.vector import Value, anywhere, call, cast, constant, minimum, select

LANES = 32  # counters in a block, on any host: enough work side by side to hide latencies
BLOCK = 4 * LANES  # words in a block
_LOW = 0xFFFFFFFF


class Purpose(IntEnum):
    MESSAGE = 0
    NOISE = 2  # each odd number adds low bits to the purpose before it
    STATE = 4  # of a fading or burst channel
    EVENT = 6
    TILT = 8
    PHASE = 10


def philox(counter: list[Any], key: list[Any]) -> list[Any]:
    """Four 32-bit words from four of counter and two of key, each held in 64 bits."""
    (a, b, c, d), (first, second) = counter, key
    for _ in range(10):
        left, right = (a & _LOW) * 0xD2511F53, (c & _LOW) * 0xCD9E8D57
        a, b, c, d = right >> 32 ^ b ^ first, right, left >> 32 ^ d ^ second, left
        first, second = first + 0x9E3779B9, second + 0xBB67AE85
    return [word & _LOW for word in (a, b, c, d)]


class Draws(NamedTuple):
    """The random numbers of consecutive frames."""

    key: int  # 63 bits
    first_frame: int = 0

    @staticmethod
    def of(rng: Any) -> "Draws":
        return Draws(int(np.random.default_rng(rng).integers(2**63)))

    def bits(self, frames: int, length: int) -> np.ndarray:
        out = np.empty((frames, length), np.uint8)
        _bits(None).run(*self, out)
        return out

    def uniform(self, purpose: Purpose, frames: int, length: int) -> np.ndarray:
        """Numbers strictly between 0 and 1, in steps of 2^-32."""
        out = np.empty((frames, length))
        _uniform(purpose).run(*self, out)
        return out


class Block(NamedTuple):
    """In a traced kernel, four vectors of random numbers for each purpose."""

    key: Value
    frame: Value
    number: Value

    def words(self, purpose: int) -> list[Value]:
        key, frame, number = (x.astype(np.uint64) for x in self)
        place = constant(range(LANES), np.uint64) + number * LANES
        counter = [place, *(cast(x, np.uint64, LANES) for x in (purpose, frame, frame >> 32))]
        return [word.astype(np.uint32) for word in philox(counter, [key, key >> 32])]

    def chances(self, purpose: int, threshold: Value) -> list[Value]:
        """True with probability `threshold` / 2^63."""
        high, low = (threshold >> 32).astype(np.int32), threshold.astype(np.uint32)
        words = [(word >> 1).view(np.int32) for word in self.words(purpose)]
        # A word that ties is settled by more bits, and moved down if they win.
        settled = [Variable(word) for word in words]
        with when(_any(words, lambda word: word == high)):
            for word, more in zip(settled, self.words(purpose + 1), strict=True):
                word.set(word - ((word == high) & (more < low)).astype(np.int32))
        return [word < high for word in settled]

    def exponentials(self, purpose: int, words: list[Value]) -> list[Value]:
        """-log of uniforms. The smallest get 32 more bits, which takes normals out to 9.4σ."""
        uniforms = [Variable(word.astype(np.float32) + 0.5) for word in words]
        with when(_any(words, lambda word: word < 4096)):
            for uniform, word, more in zip(uniforms, words, self.words(purpose + 1), strict=False):
                finer = word.astype(np.float32) + (more.astype(np.float32) + 0.5) * 2.0**-32
                uniform.set(select(word < 4096, finer, uniform))
        return [-log(uniform, exponent=-32) for uniform in uniforms]

    def normals(self, purpose: int) -> list[Value]:
        """Normals of variance 1/2, by Box and Muller's method."""
        words, normals = self.words(purpose), []
        for energy, word in zip(self.exponentials(purpose, words[:2]), words[2:], strict=True):
            # The bit that rounding drops from the angle picks the half of the circle.
            radius = (call("sqrt", energy).view(np.uint32) ^ word << 31).view(np.float32)
            normals += [radius * part for part in sine_cosine(half_turn(word))]
        return normals


def half_turn(word: Value) -> Value:
    """An angle within ±π/2."""
    return word.view(np.int32).astype(np.float32) * (np.pi * 2.0**-32)


def _any(words: list[Value], test: Callable[[Value], Value]) -> Value:
    mask = test(words[0])
    for word in words[1:]:
        mask = mask | test(word)
    return anywhere(mask)


def threshold(probability: float) -> int:
    return min(int(probability * 2.0**63), 2**63 - 1)


def blocks(key: Value, first_frame: Value, out: Array, size: int) -> Iterator[tuple[Block, Value]]:
    """Each block of random numbers, and the offset of the `size` items of `out` that it makes.

    A row's last block spills into the next row, which is made later.
    """
    for row in loop(out.shape[0]):
        for number in loop((out.shape[1] + size - 1) // size):
            yield Block(key, first_frame + row, number), out.offset((row, number * size))


def store_all(out: Array, offset: Value, vectors: list[Value]) -> None:
    """One test serves all the vectors, so that no branch comes between their computations."""
    vectors = [vector.astype(out.dtype) for vector in vectors]
    fits = offset + len(vectors) * vectors[0].lanes <= out.size
    with when(fits):
        for i, vector in enumerate(vectors):
            out.store(offset + i * vector.lanes, vector)
    with when(~fits):
        for i, vector in enumerate(vectors):
            out.store_within(offset + i * vector.lanes, vector, 0, out.size)


@kernel
def _bits(_: None, key: Value, first_frame: Value, out: Array) -> None:
    for block, offset in blocks(key, first_frame, out, 32 * BLOCK):
        room = local(np.uint64, BLOCK // 2)
        store_all(
            room, constant(0), [word.view(np.uint64) for word in block.words(Purpose.MESSAGE)]
        )
        for done in loop(0, minimum(out.shape[1] - block.number * 32 * BLOCK, 32 * BLOCK), 64):
            store_all(out, offset + done, [room[done // 64].view(bool)])


@kernel
def _uniform(purpose: Purpose, key: Value, first_frame: Value, out: Array) -> None:
    for block, offset in blocks(key, first_frame, out, BLOCK):
        words = block.words(purpose)
        store_all(out, offset, [(word.astype(np.float64) + 0.5) * 2.0**-32 for word in words])
