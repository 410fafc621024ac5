"""What the decoders share in taking received values."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from dfree.kernels.checks import as_bytes, as_frames, as_soft, check_no_nan, refuse_bits


def take(
    received: ArrayLike, hard: bool, erasures: ArrayLike | None = None
) -> tuple[np.ndarray, bool]:
    """The received values as an array, and whether they are still hard bits."""
    values = as_frames(received, "hard input") if hard else as_soft(received)
    return (values, hard) if erasures is None else (erase(values, hard, erasures), False)


def erase(values: np.ndarray, hard: bool, erasures: ArrayLike) -> np.ndarray:
    """LLRs with zeros at the erasures."""
    erased = np.asarray(erasures)
    if erased.dtype != bool or erased.shape != values.shape[values.ndim - erased.ndim :]:
        raise ValueError(
            f"erasures must be booleans of shape {values.shape}, True where a symbol is lost,"
            f" not {erased.dtype} of shape {erased.shape}"
        )
    values = np.where(erased, values.dtype.type(0), values)
    return np.where(erased, np.int8(0), as_llr(values, True)) if hard else values


def as_llr(values: np.ndarray, hard: bool) -> np.ndarray:
    """Checked values as LLRs: hard bits become ±1."""
    check(values, hard)
    return 1 - 2 * as_bytes(values).view(np.int8) if hard else values


def check(values: np.ndarray, hard: bool) -> None:
    """Name the first value that the kernels refuse, if there is one."""
    if not hard:
        check_no_nan(values)
    elif values.size and as_bytes(values).max() > 1:
        refuse_bits(values, "hard input", "; for soft values leave hard=True out")


def explain(values: np.ndarray, hard: bool) -> Exception:
    """The error to raise once a kernel has met a bad value among these."""
    try:
        check(values, hard)
    except ValueError as error:
        return error.with_traceback(None)
    return AssertionError("the kernel refused a value that is fine")


def without_overflow(search: Callable[[np.ndarray], bool], values: np.ndarray) -> None:
    """Run a search that returns False on an infinite cost, again if it may only have overflowed."""
    if not search(values) and not search(values * values.dtype.type(2.0**-20)):
        refuse_contradiction()


def refuse_contradiction() -> NoReturn:
    raise ValueError(
        "the known bits (±inf, or so large that their sums overflow) fit no codeword; check their"
        " signs and places, or give them a finite value such as 1e9"
    )
