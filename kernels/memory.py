"""Arrays inside a traced kernel. With NUMBA_BOUNDSCHECK=1 every access is checked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config
from numpy.typing import DTypeLike

from dfree.kernels.flow import Variable, either, loop, when
from dfree.kernels.vector import (
    Operand,
    Value,
    anywhere,
    call_llvm,
    cast,
    clip,
    constant,
    llvm_type,
    maximum,
    minimum,
    trace,
    type_suffix,
)

Index: TypeAlias = "Operand | tuple[Operand, ...]"


class Array:
    """A C-ordered array whose items are vectors of `lanes` numbers.

    `array[i, j]` is an item. `load` and `store` count single numbers from the start instead.
    """

    def __init__(
        self, data: Any, dtype: DTypeLike, shape: Sequence[Operand], lanes: int = 1
    ) -> None:
        self.data, self.dtype, self.lanes = data, np.dtype(dtype), lanes
        self.shape = [cast(length, np.int64) for length in shape]

    @property
    def size(self) -> Value:
        return math.prod(self.shape, start=constant(self.lanes))

    def reshape(self, *shape: Operand, lanes: int = 1) -> Array:
        return Array(self.data, self.dtype, shape, lanes)

    def offset(self, index: Index) -> Value:
        indices = index if isinstance(index, tuple) else (index,)
        flat = constant(0)
        for length, i in zip(self.shape, indices, strict=True):
            flat = flat * length + cast(i, np.int64)
        return flat * self.lanes

    def __getitem__(self, index: Index) -> Value:
        return self.load(self.offset(index), self.lanes)

    def __setitem__(self, index: Index, value: Operand) -> None:
        self.store(self.offset(index), cast(value, self.dtype, self.lanes))

    def fill(self, value: Operand) -> None:
        for offset in loop(0, self.size, self.lanes):
            self.store(offset, cast(value, self.dtype, self.lanes))

    def load(self, offset: Operand, lanes: int = 1) -> Value:
        self._check(offset, lanes)
        return Value(trace.builder.load(self._pointer(offset, lanes), align=1), self.dtype, lanes)

    def store(self, offset: Operand, value: Value) -> None:
        self._check(offset, value.lanes)
        pointer = self._pointer(offset, value.lanes)
        trace.builder.store(value.astype(self.dtype).ir, pointer, align=1)

    def load_within(
        self, offset: Value, lanes: int, low: Operand, high: Operand, fill: float = 0
    ) -> Value:
        """A vector that holds `fill` in the lanes outside `low` to `high`, which are not read."""
        result = Variable(constant(fill, self.dtype, lanes))

        def masked() -> None:
            name = f"masked.load.{type_suffix(result)}.p0"
            arguments = [*self._masked(offset, lanes, low, high), result.ir]
            result.set(Value(call_llvm(name, result.ir.type, arguments), self.dtype, lanes))

        whole = (offset >= low) & (offset + lanes <= high)
        either(whole, lambda: result.set(self.load(offset, lanes)), masked, likely=True)
        return result.get()

    def store_within(self, offset: Value, value: Value, low: Operand, high: Operand) -> None:
        """Store those lanes that fall between `low` and `high`."""
        value = value.astype(self.dtype)

        def masked() -> None:
            arguments = [value.ir, *self._masked(offset, value.lanes, low, high)]
            call_llvm(f"masked.store.{type_suffix(value)}.p0", ir.VoidType(), arguments)

        whole = (offset >= low) & (offset + value.lanes <= high)
        either(whole, lambda: self.store(offset, value), masked, likely=True)

    def prefetch(self, offset: Value) -> None:
        """Ask for a line to be brought near the core. Any offset is harmless."""
        hints = [ir.IntType(32)(hint) for hint in (0, 2, 1)]  # to read, into L2, as data
        address = trace.builder.bitcast(self._pointer(offset, 1), cgutils.voidptr_t)
        call_llvm("prefetch.p0", ir.VoidType(), [address, *hints])

    @staticmethod
    def within(offset: Value, lanes: int, low: Operand, high: Operand) -> Value:
        """Which lanes of a vector at `offset` fall between `low` and `high`."""
        lane = constant(range(lanes), np.int8 if lanes <= 64 else np.int16)
        return (lane >= clip(low - offset, 0, lanes)) & (lane < clip(high - offset, 0, lanes))

    def _masked(self, offset: Value, lanes: int, low: Operand, high: Operand) -> list[Any]:
        mask = self.within(offset, lanes, low, high)
        if config.BOUNDSCHECK:
            with when(anywhere(mask)):
                first = maximum(offset, low)
                self._check(first, minimum(offset + lanes, high) - first)
        return [self._pointer(offset, lanes), ir.IntType(32)(1), mask.ir]

    def _pointer(self, offset: Operand, lanes: int) -> Any:
        first = trace.builder.bitcast(self.data, llvm_type(self.dtype).as_pointer())
        element = trace.builder.gep(first, [cast(offset, np.int64).ir])
        return trace.builder.bitcast(element, llvm_type(self.dtype, lanes).as_pointer())

    def _check(self, offset: Operand, count: Operand) -> None:
        if config.BOUNDSCHECK:
            first = cast(offset, np.int64)
            with when((first < 0) | (first + count > self.size)):
                message = ("a kernel reached outside an array",)
                trace.context.call_conv.return_user_exc(trace.builder, IndexError, message)


def local(dtype: DTypeLike, *shape: int, lanes: int = 1) -> Array:
    """A small array on the stack."""
    kind = ir.ArrayType(llvm_type(np.dtype(dtype)), math.prod(shape) * lanes)
    with trace.builder.goto_entry_block():
        data = trace.builder.alloca(kind)
    data.align = 64
    return Array(data, dtype, shape, lanes)


def scratch(dtype: DTypeLike, *shape: Operand, lanes: int = 1) -> Array:
    """An array that lasts until the kernel returns. Call it outside loops and conditions."""
    array = Array(None, dtype, shape, lanes)
    runtime, size = trace.context.nrt, array.size * array.dtype.itemsize
    allocation = runtime.meminfo_alloc_aligned(trace.builder, size.ir, 64)
    trace.allocations.append(allocation)
    array.data = runtime.meminfo_data(trace.builder, allocation)
    return array
