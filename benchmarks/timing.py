"""Timing, inputs and tables for the benchmarks."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dfree.channel import AWGN
from dfree.codec import Code, encode

RNG = np.random.default_rng(0)


def seconds(work: Callable[[], Any], budget: float = 0.4) -> float:
    """The shortest of the calls that fit the budget. One call first takes any compiling."""
    work()
    times, end = [], time.perf_counter() + budget
    while not times or time.perf_counter() < end:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_megabytes(work: Callable[[], Any]) -> float:
    """All that numpy and the kernels allocate during a call, its result included."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def command(line: str, folder: str, repeats: int = 2, **environment: str) -> tuple[float, float]:
    """The least wall time of a `dfree` command, and its peak resident megabytes."""
    # A small parent measures it, since a child's peak starts from that of the process that forks.
    script = """import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    words = [sys.executable, "-c", script, sys.executable, "-m", "dfree.cli", *line.split()]
    runs = []
    for _ in range(repeats):
        done = subprocess.run(
            words, cwd=folder, env=os.environ | environment, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        runs.append([float(word) for word in done.stdout.split()])
    wall, size = min(runs)
    return wall, size / (1e6 if sys.platform == "darwin" else 1e3)


def received(
    name: str, frames: int, length: int, dtype: Any = np.int8, ebn0_db: float = 3.0
) -> tuple[np.ndarray, np.ndarray]:
    """Random messages and their LLRs. As integers, a clean symbol is ±40."""
    messages = RNG.integers(0, 2, (frames, length), np.uint8)
    channel = AWGN(ebn0_db + 10 * np.log10(float(Code(name).rate)))
    llr = channel(encode(name, messages), RNG)
    if np.dtype(dtype).kind == "i":
        llr = np.rint(llr * (10 / channel.snr)).clip(-127, 127)
    return messages, llr.astype(dtype)


def table(title: str, head: list[str], rows: Iterable[list[Any]]) -> None:
    """Print Markdown, a row at a time."""
    print(f"\n### {title}\n\n| " + " | ".join(head) + " |\n|" + "---|" * len(head))
    for row in rows:
        cells = (cell if isinstance(cell, str) else figure(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 1 else f"{value:.3g}"


def duration(value: float) -> str:
    unit, name = next(
        x for x in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if value >= x[0] or x[0] < 1e-5
    )
    return f"{figure(value / unit)} {name}"
