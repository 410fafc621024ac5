"""Lists of values as users give them: one value, a sequence, `a,b,c` or `start:step:stop`."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

from dfree.kernels import limits


def several(values: Any, name: str) -> list[Any]:
    """The distinct values in order. A string is one value."""
    single = isinstance(values, str) or not isinstance(values, Iterable)
    single = single or getattr(values, "ndim", 1) == 0
    found = [values] if single else list(islice(values, limits.SWEEP_POINTS + 1))
    if not 0 < len(found) <= limits.SWEEP_POINTS:
        raise ValueError(f"{name} needs from 1 to {limits.SWEEP_POINTS} values")
    return list({repr(value): value for value in found}.values())


def words(values: Any, name: str) -> list[Any]:
    """As `several`, with a string split at its commas."""
    if isinstance(values, str):
        values = [word.strip().lower() for word in values.split(",")]
    return several(values, name)


def numbers(values: Any, name: str) -> list[float]:
    """Finite numbers. A range includes its stop.

    >>> numbers("0:0.5:1,4", "ebn0")
    [0.0, 0.5, 1.0, 4.0]
    """
    found: list[float] = []
    for word in words(values, name):
        try:
            parts = [float(part) for part in (word.split(":") if isinstance(word, str) else [word])]
        except (TypeError, ValueError):
            parts = []
        if len(parts) not in (1, 3) or not all(map(math.isfinite, parts)):
            raise ValueError(f"{name} takes numbers such as 1,2.5 or start:step:stop, not {word!r}")
        found += parts if len(parts) == 1 else _range(f"{name} {word}", *parts)
        if len(found) > limits.SWEEP_POINTS:
            break
    return several([float(f"{x:.12g}") + 0.0 for x in found], name)


def _range(what: str, start: float, step: float, stop: float) -> list[float]:
    steps = (stop - start) / step + 1e-9 if step else -1
    if steps < 0 or (steps < 1 and start != stop):
        raise ValueError(f"{what} never steps from its start to its stop; write start:step:stop")
    if steps >= limits.SWEEP_POINTS:
        raise ValueError(f"{what} has over {limits.SWEEP_POINTS} values, which is the limit")
    digits = 11 - math.floor(math.log10(abs(step)))
    return [round(start + i * step, digits) for i in range(int(steps) + 1)]
