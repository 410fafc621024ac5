"""Numbers and vectors inside a traced kernel, as portable LLVM operations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config
from numpy.typing import DTypeLike

CPU_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")
VECTOR_BYTES = 64 if "+avx512bw" in CPU_FEATURES else 32 if "+avx2" in CPU_FEATURES else 16
REGISTERS = 32 if VECTOR_BYTES == 64 or "+neon" in CPU_FEATURES else 16

# The kernel being traced. numba compiles under one global lock, so there is never a second.
trace = SimpleNamespace(builder=None, context=None, allocations=None)

Operand: TypeAlias = "Value | float"
T = TypeVar("T")


def llvm_type(dtype: np.dtype, lanes: int = 1) -> Any:
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def _arithmetic(
    signed: str, unsigned: str = "", real: str = "", flip: bool = False
) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        a, b = alike(other, self) if flip else alike(self, other)
        name = {"f": real, "u": unsigned or signed}.get(a.dtype.kind, signed)
        return Value(getattr(trace.builder, name)(a.ir, b.ir), a.dtype, a.lanes)

    return method


def _comparison(symbol: str) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        a, b = alike(self, other)
        real = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": real, "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Value(getattr(trace.builder, name)(symbol, a.ir, b.ir), bool, a.lanes)

    return method


class Value:
    """A scalar (one lane) or a vector. Operators work lane by lane, as numpy's do."""

    def __init__(self, value: Any, dtype: DTypeLike, lanes: int = 1) -> None:
        self._ir, self.lanes = value, lanes
        self.dtype: np.dtype[Any] = np.dtype(dtype)

    @property
    def ir(self) -> Any:
        return self._ir

    __add__ = __radd__ = _arithmetic("add", real="fadd")
    __mul__ = __rmul__ = _arithmetic("mul", real="fmul")
    __sub__ = _arithmetic("sub", real="fsub")
    __rsub__ = _arithmetic("sub", real="fsub", flip=True)
    __truediv__ = _arithmetic("", real="fdiv")
    __rtruediv__ = _arithmetic("", real="fdiv", flip=True)
    __floordiv__ = _arithmetic("udiv")  # like `%`, for operands that are not negative
    __mod__ = _arithmetic("urem")
    __and__ = __rand__ = _arithmetic("and_")
    __or__ = __ror__ = _arithmetic("or_")
    __xor__ = __rxor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __rlshift__ = _arithmetic("shl", flip=True)
    __rshift__ = _arithmetic("ashr", "lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    __eq__ = _comparison("==")  # type: ignore[assignment]
    __ne__ = _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> Value:
        return self * -1

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return call("fabs", self) if self.dtype.kind == "f" else maximum(self, -self)

    def __bool__(self) -> bool:
        raise TypeError("a traced value is known only at run time: use `when` or `select`")

    def astype(self, dtype: DTypeLike) -> Value:
        """Convert each lane's number. Floats are cut towards zero and must fit."""
        old, new = self.dtype, np.dtype(dtype)
        signed, grows = old.kind == "i", old.kind == "b" or new.itemsize > old.itemsize
        if llvm_type(old) == llvm_type(new):
            return Value(self.ir, new, self.lanes)
        if old.kind == "f":
            name = "fptosi" if new.kind != "f" else "fpext" if grows else "fptrunc"
        elif new.kind == "f":
            name = "sitofp" if signed else "uitofp"
        else:
            name = "trunc" if not grows else "sext" if signed else "zext"
        converted = getattr(trace.builder, name)(self.ir, llvm_type(new, self.lanes))
        return Value(converted, new, self.lanes)

    def view(self, dtype: DTypeLike) -> Value:
        """The same bits as another type. A `bool` lane is one bit, the lowest first."""
        new = np.dtype(dtype)
        old_bits, new_bits = (1 if d.kind == "b" else 8 * d.itemsize for d in (self.dtype, new))
        lanes = self.lanes * old_bits // new_bits
        return Value(trace.builder.bitcast(self.ir, llvm_type(new, lanes)), new, lanes)

    def spread(self, lanes: int) -> Value:
        """A scalar copied to every lane."""
        if lanes == self.lanes:
            return self
        assert self.lanes == 1, f"cannot mix {self.lanes} lanes with {lanes}"
        blank = ir.Constant(llvm_type(self.dtype, lanes), ir.Undefined)
        one = trace.builder.insert_element(blank, self.ir, ir.IntType(32)(0))
        return shuffle(Value(one, self.dtype, lanes), None, [0] * lanes)


def constant(number: float | Sequence[float], dtype: DTypeLike = np.int64, lanes: int = 1) -> Value:
    """One number in every lane, or a sequence with a number for each lane."""
    kind = np.dtype(dtype)
    numbers = list(number) if isinstance(number, Sequence) else [number] * lanes
    numbers = [{"f": float, "b": bool}.get(kind.kind, int)(x) for x in numbers]
    content = numbers if len(numbers) > 1 else numbers[0]
    return Value(ir.Constant(llvm_type(kind, len(numbers)), content), kind, len(numbers))


def alike(*operands: Operand) -> list[Value]:
    """The operands in one type: a float's, else the vector's, else the widest."""
    values = [x for x in operands if isinstance(x, Value)] or [constant(0)]
    model = max(values, key=lambda x: (x.dtype.kind == "f", x.lanes, x.dtype.itemsize))
    lanes = max(x.lanes for x in values)
    return [cast(x, model.dtype, lanes) for x in operands]


def cast(x: Operand, dtype: DTypeLike, lanes: int = 1) -> Value:
    return x.astype(dtype).spread(lanes) if isinstance(x, Value) else constant(x, dtype, lanes)


def select(condition: Value, yes: Operand, no: Operand) -> Value:
    a, b = alike(yes, no)
    lanes = max(a.lanes, condition.lanes)
    chosen = trace.builder.select(condition.ir, a.spread(lanes).ir, b.spread(lanes).ir)
    return Value(chosen, a.dtype, lanes)


def minimum(a: Operand, b: Operand) -> Value:
    a, b = alike(a, b)
    return select(b < a, b, a)


def maximum(a: Operand, b: Operand) -> Value:
    a, b = alike(a, b)
    return select(b > a, b, a)


def ordinal(x: Value) -> Value:
    """Floats of one sign order by size like their bits, and integer units have time to spare."""
    return x.view(f"u{x.dtype.itemsize}") if x.dtype.kind == "f" else x


def clip(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def type_suffix(x: Value) -> str:
    element = f"{'f' if x.dtype.kind == 'f' else 'i'}{8 * x.dtype.itemsize}"
    return element if x.lanes == 1 else f"v{x.lanes}{element}"


def call_llvm(name: str, result: Any, arguments: Sequence[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(trace.builder.module, kind, f"llvm.{name}")
    return trace.builder.call(function, arguments)


def call(name: str, *operands: Operand) -> Value:
    """One of LLVM's lane-by-lane functions, such as `sqrt` or `fmuladd`."""
    values = alike(*operands)
    first = values[0]
    result = call_llvm(f"{name}.{type_suffix(first)}", first.ir.type, [x.ir for x in values])
    return Value(result, first.dtype, first.lanes)


def shuffle(a: Value, b: Value | None, picks: Sequence[int]) -> Value:
    """The lanes `picks` of `a` followed by `b`."""
    if a.lanes == 1:
        assert b is None, "scalars have no lanes to mix"
        return a.spread(len(picks))
    if len(picks) == 1:
        return Value(trace.builder.extract_element(a.ir, ir.IntType(32)(picks[0])), a.dtype)
    order = constant(picks, np.int32).ir
    mixed = trace.builder.shuffle_vector(a.ir, (a if b is None else b).ir, order)
    return Value(mixed, a.dtype, len(picks))


def tree(combine: Callable[[T, T], T], values: Sequence[T]) -> T:
    """The values combined in pairs, so that few operations wait for each other."""
    half = len(values) // 2
    return (
        combine(tree(combine, values[:half]), tree(combine, values[half:])) if half else values[0]
    )


def across(combine: Callable[[Value, Value], Value], x: Value) -> Value:
    """All the lanes of `x` combined into a scalar."""
    while x.lanes > 1:
        half = x.lanes // 2
        x = combine(shuffle(x, None, range(half)), shuffle(x, None, range(half, x.lanes)))
    return x


def anywhere(mask: Value) -> Value:
    if mask.lanes == 1:
        return mask
    return Value(call_llvm(f"vector.reduce.or.v{mask.lanes}i1", ir.IntType(1), [mask.ir]), bool)
