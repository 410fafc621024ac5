"""Sharing a batch among the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from numba.core import config

_THREAD_WORTH = 2e8  # branches: about a millisecond, ten times the cost of starting a thread


def allowed_cores(workers: int | None = None) -> int:
    """`workers`, or by default the process's CPU affinity, which NUMBA_NUM_THREADS overrides."""
    if workers is not None and workers < 1:
        raise ValueError(f"workers is {workers}; give 1 or more")
    return workers or config.NUMBA_NUM_THREADS


def in_blocks(
    work: Callable[[slice], None], count: int, block: int, branches: float, workers: int | None
) -> None:
    """Call `work` on slices of `block` items, on as many threads as `branches` in all repay."""
    blocks = [slice(first, min(first + block, count)) for first in range(0, count, block)]
    threads = min(allowed_cores(workers), len(blocks), int(branches / _THREAD_WORTH))
    if threads <= 1:
        for rows in blocks:
            work(rows)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, blocks))
