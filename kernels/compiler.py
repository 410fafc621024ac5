"""Compiling kernels with numba, once, and keeping them on disk."""

import functools
import hashlib
import inspect
import logging
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, event, types
from numba.core.types import containers
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from dfree.kernels.heap import keep_freed_blocks
from dfree.kernels.memory import Array
from dfree.kernels.vector import CPU_FEATURES, Value, cast, trace

log = logging.getLogger("dfree.compile")
_lock = threading.RLock()
_waited = threading.local()
keep_freed_blocks()


def work_clock() -> float:
    """Seconds on a clock that stands still while this thread waits for the compiler."""
    return time.perf_counter() - getattr(_waited, "seconds", 0.0)


class Compiled:
    """A function that is compiled at its first call, for the types of that call.

    Arrays must be C-contiguous. One signature for each cache file means that processes which
    start together can only ever write the same bytes to it.
    """

    def __init__(self, function: Any, source: Any, variant: Hashable = None) -> None:
        self._function, self._source, self._variant = function, source, variant
        self.run: Callable[..., Any] = self._first_run

    def __call__(self, *arguments: Any) -> Any:
        return self.run(*arguments)

    def _first_run(self, *arguments: Any) -> Any:
        began = work_clock()
        with _lock:
            if self.run == self._first_run:
                self.run = self._compile(tuple(map(self._type, arguments)))
        _waited.seconds = time.perf_counter() - began
        return self.run(*arguments)

    def _type(self, argument: Any) -> Any:
        kind = numba.typeof(argument)
        if not isinstance(kind, types.Array):
            return kind
        # A read-only array type takes both kinds. Traced code can write to it; numba's cannot.
        return kind.copy(layout="C", readonly=self._function is not self._source)

    def _compile(self, kinds: tuple[Any, ...]) -> Any:
        function, name = self._function, self._source.__name__
        folders = (Path(__file__).parent, Path(inspect.getfile(self._source)).parent)
        settings = (config.CPU_NAME, CPU_FEATURES, config.BOUNDSCHECK, numba.__version__)
        identity = repr((self._variant, kinds, settings, [_digest(f) for f in folders]))
        # numba names the cache file after the function, and watches only that function's file.
        function.__qualname__ = f"{name}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
        with suppress(RuntimeError):  # no folder is writable: compile in every process
            dispatcher.enable_caching()
        signature = (
            kinds if function is self._source else (containers.StarArgTuple.from_types(kinds),)
        )
        with event.install_listener("numba:compile", _Announcer(name)):
            try:
                dispatcher.compile(signature)
            except OSError:  # a full disk loses the cache file, not the kernel
                if not dispatcher.overloads:
                    raise
        dispatcher.disable_compile()
        return dispatcher


class _Announcer(event.Listener):
    def __init__(self, name: str) -> None:
        self.name = name

    def on_start(self, _: Any) -> None:
        log.info("compiling %s", self.name)

    def on_end(self, _: Any) -> None:
        pass


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


def jit(function: Callable[..., Any]) -> Compiled:
    """Compile ordinary scalar Python. Its arrays must be writable."""
    return Compiled(function, function)


def kernel(function: Callable[..., Value | None]) -> Callable[[Any], Compiled]:
    """Trace `function(variant, *arguments)` once for each variant: `function(variant)(*arguments)`.

    The variant is a constant with a stable `repr`, and settles the types of the arguments.
    The kernel returns an integer, 0 by default.
    """

    @functools.cache
    def specialise(variant: Hashable) -> Compiled:
        body = _as_intrinsic(functools.partial(function, variant))
        entry = FunctionType(_entry.__code__, {"_body": body, "__name__": __name__})
        return Compiled(entry, function, variant)

    return specialise


_body: Any = None


def _entry(*arguments: Any) -> Any:
    return _body(arguments)


def _as_intrinsic(function: Callable[..., Value | None]) -> Any:
    @intrinsic
    def body(_: Any, kinds: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            trace.builder, trace.context, trace.allocations = builder, context, []
            result = function(*map(_wrap, kinds, cgutils.unpack_tuple(builder, values[0])))
            status = cast(0 if result is None else result, np.int64).ir
            release = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            for allocation in trace.allocations:
                free = cgutils.get_or_insert_function(builder.module, release, "NRT_decref")
                builder.call(free, [allocation])
            return status

        return types.int64(kinds), emit

    return body


def _wrap(kind: Any, value: Any) -> Array | Value:
    if not isinstance(kind, types.Array):
        return Value(value, as_dtype(kind))
    array = trace.context.make_array(kind)(trace.context, trace.builder, value)
    shape = [Value(length, np.intp) for length in cgutils.unpack_tuple(trace.builder, array.shape)]
    return Array(array.data, as_dtype(kind.dtype), shape)
