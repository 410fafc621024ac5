"""Taking users' arrays as bits or as soft values, or saying why not."""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from dfree.kernels import limits

ENOUGH_TO_JUDGE = 64  # soft values that are all 0 or 1 before they count as hard bits


def as_frames(values: ArrayLike, what: str) -> np.ndarray:
    array = np.asarray(values)
    if array is not values and np.ma.isMaskedArray(values):
        raise TypeError(
            f"{what} have a mask, which would be ignored; fill them first (an erasure is 0)"
        )
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must be real numbers, not {array.dtype}")
    if array.ndim == 0:
        raise ValueError(f"{what} must be an array with time as its last axis, not one number")
    return array


def rows_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def as_bytes(bits: np.ndarray) -> np.ndarray:
    """Contiguous `uint8` in which anything but a 0 or a 1 stays so, for a kernel to notice."""
    if bits.dtype.itemsize == 1:
        return np.ascontiguousarray(bits).view(np.uint8)
    with np.errstate(invalid="ignore"):
        narrow = bits.astype(np.uint8, order="C")
    return narrow if np.array_equal(narrow, bits) else np.full_like(narrow, 2)


def as_bits(values: ArrayLike, what: str = "bits") -> np.ndarray:
    array = as_frames(values, what)
    bits = as_bytes(array)
    if bits.size and bits.max() > 1:
        refuse_bits(array, what)
    return bits


def first_place(mask: np.ndarray) -> tuple[tuple[int, ...], str]:
    index = tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))
    return index, f"index {index[0] if len(index) == 1 else index}"


def refuse_bits(bits: np.ndarray, what: str, mend: str = "") -> NoReturn:
    index, place = first_place((bits != 0) & (bits != 1))
    raise ValueError(f"{what} must be 0 or 1, but {place} holds {bits[index]}{mend}")


def check_soft_type(llr: np.ndarray) -> None:
    if llr.dtype.kind in "bu" and llr.size:
        raise TypeError(
            f"soft values are signed log-likelihood ratios, not {llr.dtype}. For 0/1 bits pass"
            " hard=True; for offset binary, where high means 1, pass 127.5 - values"
        )


def check_not_bits(llr: np.ndarray) -> None:
    if llr.size < ENOUGH_TO_JUDGE or llr.item(0) not in (0, 1):
        return
    for part in (llr.flat[:ENOUGH_TO_JUDGE], llr):
        if part.min() < 0 or not part.max() <= 1:
            return
    ones = np.count_nonzero(llr == 1)
    if 0 < ones < llr.size and ones == np.count_nonzero(llr):
        raise ValueError(
            "these soft values are all 0 or 1, so they are hard bits, and as log-likelihood"
            " ratios they would decode to rubbish; pass hard=True, or 1.0 - 2.0 * bits"
        )


def check_no_nan(llr: np.ndarray, what: str = "soft values") -> None:
    if llr.dtype.kind == "f" and llr.size and np.isnan(llr.min()):
        raise ValueError(f"the {what} hold NaN at {first_place(np.isnan(llr))[1]}; an erasure is 0")


def as_soft(values: ArrayLike, judge: bool = True) -> np.ndarray:
    """Soft values. NaN is left for `check_no_nan`, so that a kernel can notice it for free."""
    llr = as_frames(values, "soft values")
    check_soft_type(llr)
    if judge:
        check_not_bits(llr)
    return llr


def check_scratch(size: float, what: str) -> None:
    if size > limits.SCRATCH_BYTES:
        raise ValueError(
            f"{what} would need {size / 2**30:.1f} GB of memory; the limit is"
            f" {limits.SCRATCH_BYTES / 2**30:.0f} GB"
        )


def check_count(value: object, name: str, least: int = 0, most: float = np.inf) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} is {value}; give {least} or more")
    if value > most:
        raise ValueError(f"{name} is {value}, over the limit of {most}")
    return int(value)
