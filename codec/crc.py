"""Cyclic redundancy checks, for choosing among the messages of a list decoder."""

import functools
import re

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.chunks import byte_tables
from dfree.kernels.checks import as_bits, rows_of
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, loop
from dfree.kernels.memory import Array
from dfree.kernels.vector import Value, constant, tree

_NAMED = {"crc8": "07", "crc16": "1021", "crc24": "864cfb", "crc32": "04c11db7"}


class CRC:
    """A CRC from a name (`crc8`, `crc16`, `crc24`, `crc32`) or a polynomial in hex.

    The hex leaves out the top term, and has two digits for each byte; `crc11:621` gives another
    width. The register starts at zero, takes the first bit first, and is sent as it ends.

    >>> CRC("crc8").append([1])
    array([1, 0, 0, 0, 0, 0, 1, 1, 1], dtype=uint8)
    """

    def __init__(self, text: "str | CRC") -> None:
        name = str(text).strip().lower().replace("crc-", "crc")
        found = re.fullmatch(r"(?:crc([0-9]{1,2}):)?(?:0x)?([0-9a-f]+)", _NAMED.get(name, name))
        if not found or not isinstance(text, str | CRC):
            raise ValueError(
                f"{text!r} is no CRC; use {', '.join(_NAMED)}, or hex text such as '1021'"
            )
        if not found[1] and len(found[2]) % 2:
            raise ValueError(
                f"the width of the CRC {text!r} is unclear; leave out its top term and give the"
                " width, as in crc16:1021 or crc11:621"
            )
        self.width, self.polynomial = int(found[1] or 4 * len(found[2])), int(found[2], 16)
        if not (
            0 < self.width <= 64 and self.polynomial % 2 and self.polynomial >> self.width == 0
        ):
            raise ValueError(
                f"{text!r} is no CRC: its polynomial must be odd and fit its width, of 64 at most;"
                " write the width as in crc11:621, or use a name such as crc16"
            )

    def __str__(self) -> str:
        return f"crc{self.width}:{self.polynomial:0{-(-self.width // 4)}x}"

    def __repr__(self) -> str:
        return f"CRC('{self}')"

    def append(self, messages: ArrayLike) -> np.ndarray:
        """Messages with their check bits, (..., L) -> (..., L + width)."""
        bits = as_bits(messages, "message bits")
        shifts = np.arange(self.width, dtype=np.uint64)[::-1]
        check = (self._remainders(bits)[..., None] >> shifts).astype(np.uint8) & 1
        return np.concatenate([bits, check], axis=-1)

    def passes(self, frames: ArrayLike) -> np.ndarray:
        """Whether each message agrees with the check bits at its end."""
        return self._remainders(as_bits(frames)) == 0

    def syndromes(self, length: int) -> np.ndarray:
        """A number for each bit of a frame. The frame passes if those of its 1s XOR to 0."""
        return _powers(self.polynomial, self.width, length)[::-1]

    def _remainders(self, bits: np.ndarray) -> np.ndarray:
        out = np.empty(bits.shape[:-1], np.uint64)
        _divide(None).run(
            _tables(self.polynomial << 64 - self.width), rows_of(bits), out.reshape(-1)
        )
        return out >> np.uint64(64 - self.width)


@functools.lru_cache(16)
def _powers(polynomial: int, width: int, count: int) -> np.ndarray:
    """The remainders of 1, x, x², and so on."""
    powers = [1]
    while len(powers) < count:
        powers.append((powers[-1] << 1) % 2**width ^ polynomial * (powers[-1] >> width - 1))
    return np.array(powers[:count], np.uint64)


@functools.lru_cache(16)
def _tables(polynomial: int) -> np.ndarray:
    """What 64 steps make of each byte of the register, and of the message (first bit lowest)."""
    units = _powers(polynomial, 64, 128)[64:]
    return byte_tables(np.concatenate([units, units[::-1]]))


@kernel
def _divide(_: None, tables: Array, bits: Array, out: Array) -> None:
    for row in loop(out.size):
        register, low = Variable(constant(0, np.uint64)), bits.offset((row, 0))
        high = low + bits.shape[1]
        # Zeros in front change nothing, so the first word is the short one.
        for at in loop(high - (bits.shape[1] + 63) // 64 * 64, high, 64):
            words = (register, (bits.load_within(at, 64, low, high) != 0).view(np.uint64))
            entries = [tables[i, words[i // 8] >> 8 * (i % 8) & 255] for i in range(16)]
            register.set(tree(Value.__xor__, entries))
        out[row] = register
