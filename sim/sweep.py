"""Monte Carlo sweeps."""

import math
import time
from collections.abc import Callable
from typing import Any

from dfree.kernels.checks import check_count
from dfree.kernels.files import PathLike
from dfree.sim import store
from dfree.sim.chain import Setup
from dfree.sim.executors import open_pool
from dfree.sim.harness import Goal, Harness, Progress
from dfree.sim.plan import make_links, make_setups, the_axis
from dfree.sim.results import Point, Results

_SAVE_EVERY = 2.0  # seconds


class Interrupted(KeyboardInterrupt):
    """A sweep was stopped. `results` holds what it had measured, which is also saved."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


def sweep(
    codes: Any,
    ebn0_db: Any = None,
    *,
    esn0_db: Any = None,
    p: Any = None,
    method: str = "auto",
    precision: float | None = None,
    frames: float | None = None,
    max_seconds: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    out: PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
    **link_options: Any,
) -> Results:
    """Measure the error rates of every combination of codes, options and noise levels.

    The link options are `channel`, `channel_name`, `decision`, `frame_bits`, `depth`,
    `modulation`, `demapper`, `interleaver`, `decoder`, `list_size`, `crc` and `beam`
    (docs/sweeps.md). A point stops when both ends of its 95% BER interval are within `precision`
    (default 0.1), or after `frames`, or after `max_seconds` (default 10, or none with `frames`).
    `out` is the results file, from which the sweep also resumes.

    >>> [point.stop for point in sweep("k3", ebn0_db=[2, 9])]
    ['precision', 'precision']
    """
    axis, values = the_axis(ebn0_db=ebn0_db, esn0_db=esn0_db, p=p)
    if axis == "p":
        link_options.setdefault("channel", "bsc")
    setups = make_setups(make_links(codes, **link_options), axis, values, method, seed)
    goal = make_goal(precision, frames, max_seconds)
    return measure(setups, goal, workers, scheduler, out, progress)


def make_goal(precision: float | None, frames: float | None, max_seconds: float | None) -> Goal:
    if frames is not None and precision is not None:
        raise ValueError("a point stops on precision or after a number of frames; give only one")
    if precision is not None and not 0 < precision <= 1:
        raise ValueError(f"precision is a fraction, such as 0.1 for ±10%, not {precision}")
    if max_seconds is not None and not max_seconds > 0:
        raise ValueError(f"max_seconds must be above 0, not {max_seconds}")
    if frames is None:
        return Goal(precision or 0.1, None, max_seconds or 10.0)
    whole = int(frames) if isinstance(frames, float) and frames % 1 == 0 else frames
    return Goal(0.0, check_count(whole, "frames", 1, 2**62), max_seconds or math.inf)


def measure(
    setups: list[Setup],
    goal: Goal,
    workers: int | None = None,
    scheduler: Any = None,
    out: PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
    earlier: list[Point] | None = None,
) -> Results:
    """Run setups to a goal, going on from the rows in `out` and `earlier`."""
    saved = [] if out is None else store.rows_to_keep(out)
    harness, due = Harness(setups, goal, [*(earlier or []), *saved]), time.monotonic() + _SAVE_EVERY

    def report(state: Progress) -> None:
        nonlocal due
        if out is not None and (began := time.monotonic()) > due:
            store.save(out, harness.points)
            due = time.monotonic() + max(_SAVE_EVERY, 20 * (time.monotonic() - began))
        if progress:
            progress(state)

    try:
        with open_pool(workers, scheduler) as pool:
            harness.run(pool, report)
    except KeyboardInterrupt:
        raise Interrupted(Results(harness.points)) from None
    finally:
        if out is not None and harness.points:
            store.save(out, harness.points)
        if progress:
            progress(harness.progress()._replace(settled=len(harness.runs)))
    return Results(harness.points)
