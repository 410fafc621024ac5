"""Loops, conditions and variables inside a traced kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from dfree.kernels.vector import Operand, Value, cast, constant, llvm_type, trace


class Variable(Value):
    """A value that can change in a loop or under a condition. Each use reads it afresh."""

    def __init__(self, initial: Operand) -> None:
        first = initial if isinstance(initial, Value) else constant(initial)
        slot = cgutils.alloca_once(trace.builder, llvm_type(first.dtype, first.lanes))
        super().__init__(slot, first.dtype, first.lanes)
        self.set(first)

    @property
    def ir(self) -> Any:
        return trace.builder.load(self._ir)

    def get(self) -> Value:
        """The present value, which a later `set` leaves alone."""
        return Value(self.ir, self.dtype, self.lanes)

    def set(self, value: Operand) -> None:
        trace.builder.store(cast(value, self.dtype, self.lanes).ir, self._ir)


def when(condition: Value) -> AbstractContextManager[None]:
    return trace.builder.if_then(condition.ir)


def either(
    condition: Value,
    yes: Callable[[], object],
    no: Callable[[], object],
    likely: bool | None = None,
) -> None:
    with trace.builder.if_else(condition.ir, likely) as (then, otherwise):
        with then:
            yes()
        with otherwise:
            no()


@contextmanager
def repeat_while(condition: Callable[[], Value]) -> Iterator[None]:
    builder = trace.builder
    test, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().ir, body, done)
    builder.position_at_end(body)
    yield
    builder.branch(test).set_metadata("llvm.loop", _left_as_written(builder.module))
    builder.position_at_end(done)


def _left_as_written(module: Any) -> Any:
    """Loop metadata against LLVM's own unrolling and vectorising, which only slow compiling."""
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.isvectorized", ir.IntType(32)(1)]),
    ]
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, *hints)  # LLVM wants a loop's node to name itself first
    return node


def loop(start: Operand, stop: Operand | None = None, step: Operand = 1) -> Iterator[Value]:
    """`range` at run time."""
    if stop is None:
        start, stop = 0, start
    index, end = Variable(cast(start, np.int64)), cast(stop, np.int64)
    with repeat_while(lambda: index < end):
        yield index.get()
        index.set(index + step)


def countdown(stop: Operand, start: Operand = 0) -> Iterator[Value]:
    """`reversed(range(start, stop))` at run time."""
    last = cast(stop, np.int64) - 1
    for done in loop(last + 1 - start):
        yield last - done
