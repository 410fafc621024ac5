"""Keeping freed memory for the next call.

glibc hands large freed blocks back to the system, and faulting them in again costs more than
decoding. Other allocators are left alone.
"""

import ctypes
import os
import platform

import numpy as np

_BLOCK = 30 << 20
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_blocks(insist: bool = False) -> None:
    """glibc keeps blocks up to the largest that it has seen freed, unless its thresholds were
    fixed, as Dask does in its workers. With `insist` those are overridden too."""
    np.empty(_BLOCK, np.uint8)
    if insist and "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, _BLOCK)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2 * _BLOCK)
