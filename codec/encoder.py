"""Encoding frames and streams."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.chunks import Machine
from dfree.codec.code import Code, as_code
from dfree.codec.trellis import inversion_mask
from dfree.kernels.checks import as_bits, as_bytes, as_frames, refuse_bits, rows_of


def encode(code: Code | str, bits: ArrayLike) -> np.ndarray:
    """Encode frames of message bits, (..., L) -> (..., N) `uint8`, with the code's termination.

    >>> encode("7,5", [1, 0, 1])
    array([1, 1, 1, 0, 0, 0, 1, 0, 1, 1], dtype=uint8)
    """
    code, given = as_code(code), as_frames(bits, "message bits")
    rows = rows_of(as_bytes(given))
    coded = np.empty((len(rows), code.coded_length(rows.shape[1])), np.uint8)
    states = np.zeros(len(rows), np.int64)
    if code.termination == "tailbite":
        columns = circular_states(code, rows.shape[1])
        machine(code).run(rows, states, coded)
        states = _multiply(columns, states)
    if not machine(code).run(rows, states, coded, code.tail_steps):
        refuse_bits(given, "message bits")
    return coded.reshape(*given.shape[:-1], coded.shape[1])


class StreamEncoder:
    """Encodes one stream in chunks of any length. All returns together equal `encode`'s.

    >>> encoder = StreamEncoder("7,5")
    >>> encoder.push([1, 0]).tolist(), encoder.push([1]).tolist(), encoder.flush().tolist()
    ([1, 1, 1, 0], [0, 0], [1, 0, 1, 1])
    """

    def __init__(self, code: Code | str) -> None:
        self.code = as_stream_code(code)
        self._reset()

    def _reset(self) -> None:
        self._state, self._steps = np.zeros(1, np.int64), 0
        self._waiting = np.zeros(0, np.uint8)

    def push(self, bits: ArrayLike) -> np.ndarray:
        """The coded bits of all the steps that are now complete."""
        chunk = one_dimensional(as_bits(bits, "message bits"))
        if self._waiting.size:
            chunk = np.concatenate([self._waiting, chunk])
        whole = len(chunk) - len(chunk) % self.code.inputs
        self._waiting = chunk[whole:].copy()
        return self._run(chunk[:whole], 0)

    def flush(self) -> np.ndarray:
        """The tail. The encoder is then ready for a new stream."""
        self.code.coded_length(self._steps * self.code.inputs + self._waiting.size)
        tail = self._run(self._waiting, self.code.tail_steps)
        self._reset()
        return tail

    def _run(self, bits: np.ndarray, tail: int) -> np.ndarray:
        code, first = self.code, self._steps
        self._steps += len(bits) // code.inputs
        coded = np.empty(code.sent(self._steps + tail) - code.sent(first), np.uint8)
        machine(code).run(bits[None], self._state, coded[None], tail, first)
        return coded


def as_stream_code(code: Code | str) -> Code:
    code = as_code(code)
    if code.termination == "tailbite":
        raise ValueError(
            f"{code.short} is tail-biting, which needs whole frames; for a stream end its text"
            " with :zero or :truncate"
        )
    return code


def one_dimensional(chunk: np.ndarray) -> np.ndarray:
    if chunk.ndim != 1:
        raise ValueError(f"a stream takes one-dimensional chunks, not shape {chunk.shape}")
    return chunk


@functools.lru_cache(64)
def machine(code: Code) -> Machine:
    return Machine(code.registers, code.puncture, inversion_mask(code))


@functools.lru_cache(256)
def circular_states(code: Code, length: int) -> tuple[int, ...]:
    """The columns of (I + A^steps)^-1, where A is a step with no input.

    The matrix takes the state that a message ends in from zero to the state in which it both
    starts and ends. Without it the code cannot bite its tail at this length.
    """
    units = 1 << np.arange(sum(code.memories))
    power, after, steps = code.registers.step(units, 0)[0], units, length // code.inputs
    if steps == 0:
        return (0,) * len(units)
    for bit in range(steps.bit_length()):
        if steps >> bit & 1:
            after = _multiply(power, after)
        power = _multiply(power, power)
    pairs = list(zip((after ^ units).tolist(), units.tolist(), strict=True))  # (image, source)
    for bit in range(len(pairs)):
        pivot = next((i for i in range(bit, len(pairs)) if pairs[i][0] >> bit & 1), None)
        if pivot is None:
            raise ValueError(
                f"{code.short} has no circular state for {length} bits: its feedback shares a"
                f" factor with 1 + D^{steps}. Use another length, or end it with :zero"
            )
        image, source = pairs.pop(pivot)
        pairs = [(x ^ image, y ^ source) if x >> bit & 1 else (x, y) for x, y in pairs]
        pairs.insert(bit, (image, source))
    return tuple(source for _, source in pairs)


def _multiply(columns: tuple[int, ...] | np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A binary matrix times each of some vectors, all held as the bits of integers."""
    product = np.zeros_like(vectors)
    for bit, column in enumerate(columns):
        product ^= (vectors >> bit & 1) * column
    return product
