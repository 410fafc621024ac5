"""Interleavers: permutations of the coded bits within a frame."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dfree.channel.draws import Draws, Purpose
from dfree.kernels.checks import as_frames, rows_of
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import loop
from dfree.kernels.lanes import Columns
from dfree.kernels.memory import Array
from dfree.kernels.vector import minimum

_ROWS = 16  # frames that are permuted together, a lane each


@dataclass(frozen=True)
class Interleaver:
    """`block:ROWS` writes by rows and reads by columns; `random:SEED` is a fixed shuffle.

    Plain `block` is as near square as the frame allows, and plain `random` has seed 0.

    >>> Interleaver("block:2").interleave([0, 1, 2, 3, 4])
    array([0, 3, 1, 4, 2])
    """

    text: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"block(:[1-9][0-9]{0,8})?|random(:[0-9]{1,18})?", self.text):
            raise ValueError(
                f"{self.text!r} is no interleaver; use block, block:ROWS, random or random:SEED"
            )

    def order(self, length: int) -> np.ndarray:
        """For each place in the sent frame, the place of its bit in the coded frame."""
        return _orders(self.text, length)[0].copy()

    def interleave(self, values: ArrayLike) -> np.ndarray:
        return self._permute(values, 0)

    def deinterleave(self, values: ArrayLike) -> np.ndarray:
        return self._permute(values, 1)

    def _permute(self, values: ArrayLike, direction: int) -> np.ndarray:
        given = as_frames(values, "values to interleave")
        order, rows = _orders(self.text, given.shape[-1])[direction], rows_of(given)
        if len(rows) < _ROWS // 2 or given.itemsize > 8:
            return given.take(order, axis=-1)
        words = np.ascontiguousarray(rows).view(f"u{given.itemsize}")
        out = np.empty_like(words)
        _permute_rows(words.dtype.name).run(order, words, out)
        return out.view(given.dtype).reshape(given.shape)


@functools.lru_cache(16)
def _orders(text: str, length: int) -> tuple[np.ndarray, np.ndarray]:
    kind, _, number = text.partition(":")
    if kind == "random":  # from our own generator: numpy's may change between its releases
        keys = Draws(int(number or 0)).uniform(Purpose.STATE, 1, length)[0]
    else:
        keys = np.arange(length) % max(-(-length // int(number or max(length**0.5, 1))), 1)
    order = np.argsort(keys, kind="stable")
    return order, np.argsort(order)


@kernel
def _permute_rows(dtype: str, order: Array, rows: Array, out: Array) -> None:
    before, after = (Columns(dtype, order.size, _ROWS) for _ in range(2))
    for first in loop(0, rows.shape[0], _ROWS):
        count = minimum(_ROWS, rows.shape[0] - first)
        before.read(rows, first, count)
        for place in loop(order.size):
            after[place] = before[order[place]]
        after.write(out, first, count)
