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

    def read(self, rows: Array, first: Value, count: Value) -> None:
        """Take `count` rows of an array, from row `first`."""

        def row_part(lane: Value, offset: Value) -> Value:
            return rows.load_within(rows.offset((first + lane, offset)), self.span, 0, rows.size)

        self.read_rows(row_part, count)

    def write(self, rows: Array, first: Value, count: Value) -> None:
        """The reverse of `read`."""
        for offset in loop(0, rows.shape[1], self.span):
            places = (offset * self.lanes + i * self.span for i in range(self.lanes))
            for i, vector in enumerate(deal([self.load(place, self.span) for place in places])):
                self._tile[i] = vector
            for lane in loop(count):
                low = rows.offset((first + lane, 0))
                rows.store_within(low + offset, self._tile[lane], low, low + rows.shape[1])
