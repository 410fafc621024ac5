"""Sharing a batch among the cores."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from numba.core import config

_THREAD_WORTH = 8e7  # branches: about 0.4 ms, several times the cost of starting a thread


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
    # Blocks that run together lie far apart, so that they do not fault on the same fresh pages.
    share = -(-len(blocks) // threads)
    waiting = deque(blocks[i] for i in sorted(range(len(blocks)), key=lambda i: i % share))

    def drain() -> None:
        try:
            while rows := _next(waiting):
                work(rows)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(drain) for _ in range(threads - 1)]
        drain()
        for helper in helpers:
            helper.result()


def _next(waiting: deque[slice]) -> slice | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
