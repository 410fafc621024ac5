"""Between rows of an array and the lanes of vectors."""

from collections.abc import Callable

import numpy as np

from dfree.kernels.flow import loop
from dfree.kernels.memory import Array, local, scratch
from dfree.kernels.shuffles import deal, interleave
from dfree.kernels.vector import VECTOR_BYTES, Operand, Value


class Columns(Array):
    """Item i holds the i-th number of each of `lanes` rows. One spare item follows the last."""

    def __init__(self, dtype: str, length: Value, lanes: int) -> None:
        self.span = VECTOR_BYTES // np.dtype(dtype).itemsize
        room = scratch(dtype, length + self.span, lanes=lanes)
        super().__init__(room.data, dtype, room.shape, lanes)
        self.length = length
        self._tile = local(dtype, lanes, lanes=self.span)

    def read_rows(self, row_part: Callable[[Value, Value], Value], rows: Operand) -> None:
        """Fill the first `rows` lanes from `row_part(lane, first)`, which is `span` numbers."""
        self._tile.fill(0)
        for first in loop(0, self.length, self.span):
            for lane in loop(rows):
                self._tile[lane] = row_part(lane, first)
            for i, vector in enumerate(interleave([self._tile[i] for i in range(self.lanes)])):
                self.store(first * self.lanes + i * self.span, vector)

    def write_rows(self, row_part: Callable[[Value, Value, Value], None], rows: Operand) -> None:
        """Hand `row_part(lane, first, numbers)` each part of the first `rows` lanes."""
        for first in loop(0, self.length, self.span):
            offsets = (first * self.lanes + i * self.span for i in range(self.lanes))
            for i, vector in enumerate(deal([self.load(at, self.span) for at in offsets])):
                self._tile[i] = vector
            for lane in loop(rows):
                row_part(lane, first, self._tile[lane])
