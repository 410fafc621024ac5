"""Running points to their stop on an executor.

A point's frames fall into segments on a fixed schedule, and the stopping rule is tested at the end
of each, in order. Clocks and workers decide only how many segments go in a task and how far
ahead to work. So the counts depend on the seed alone, unless time runs out.
"""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any, NamedTuple

from dfree.sim.chain import Setup, batch_frames, chain_for, run_segments
from dfree.sim.counts import Counts
from dfree.sim.executors import Pool
from dfree.sim.results import Point

LEAST_WRONG_FRAMES = 30  # before a point may stop on precision: fewer can be a lucky start
_TICK = 0.25  # seconds between reports


class Goal(NamedTuple):
    precision: float
    frames: int | None
    max_seconds: float

    def reason(self, point: Point) -> str | None:
        """Why the point should stop, if it should."""
        if self.frames is not None:
            if point.frames >= self.frames:
                return "frames"
        elif (
            point.frame_errors >= LEAST_WRONG_FRAMES
            and point.estimate().precision <= self.precision
        ):
            return "precision"
        return "time" if point.frames and point.seconds >= self.max_seconds else None

    def frames_wanted(self, point: Point) -> float:
        """A guess at the frames that the point will need in all."""
        if self.frames is not None:
            return self.frames
        if point.frame_errors < 10:
            return 8 * point.frames if point.frame_errors else math.inf
        return point.frames * (point.estimate().precision / self.precision) ** 2


class Progress(NamedTuple):
    points: list[Point]  # those that have begun, in the sweep's order
    settled: int  # this many of the first will not change again
    finished: int
    setups: list[Setup]  # of all the points
    seconds_left: float  # a guess; NaN until there is one


class Run:
    """One point on its way."""

    def __init__(self, setup: Setup, goal: Goal, saved: dict[Any, Point]) -> None:
        self.setup, self.goal = setup, goal
        levels = {"ebn0_db": setup.ebn0_db, "esn0_db": setup.esn0_db, "p": setup.p}
        fresh = Point(**vars(setup.link), **levels, method=chain_for(setup).method, seed=setup.seed)  # type: ignore[arg-type]
        self._update(saved.get(fresh.row_key, fresh))
        self.submitted = self.point.frames
        self.waiting: dict[int, tuple[Counts, float]] = {}  # by first frame
        self.tasks, self.speed = 0, 0.0  # frames a second on one worker
        batch = batch_frames(setup.link)
        self._unit, self._longest = min(batch, 64), 64 * batch

    def _update(self, point: Point) -> None:
        reason = self.goal.reason(point)
        self.wanted = self.goal.frames_wanted(point)
        self.point, self.done = replace(point, stop=reason or "interrupted"), reason is not None

    def _boundary_after(self, frames: int) -> int:
        """Segments grow with the frames so far, to an eighth of them, and then stay that long."""
        size = self._unit << max((frames // (8 * self._unit)).bit_length() - 1, 0)
        size = min(size, self._longest)
        return min((frames // size + 1) * size, self.goal.frames or 2**62)

    def next_task(self, seconds: float, workers: int) -> list[int] | None:
        """The boundaries of the next segments that are worth starting."""
        seconds_left = self.goal.max_seconds - self.point.seconds
        ahead = min(
            self.wanted - self.point.frames,
            8 * self.point.frames if self.goal.frames is None else math.inf,
        )
        ahead = min(ahead, self.speed * seconds_left * workers) if self.speed else 0
        if self.done or (self.tasks and self.submitted >= self.point.frames + ahead):
            return None
        if self.submitted == self.goal.frames:
            return None
        end = self.submitted + min(self.speed * min(seconds, seconds_left), ahead / workers)
        boundaries = [self.submitted, self._boundary_after(self.submitted)]
        while boundaries[-1] < (following := self._boundary_after(boundaries[-1])) <= end:
            boundaries.append(following)
        self.submitted, self.tasks = boundaries[-1], self.tasks + 1
        return boundaries

    def take(self, first: int, segments: list[tuple[Counts, float]], workers: float) -> None:
        """Count a finished task, which ran while `workers` served this point."""
        self.tasks -= 1
        self.speed = sum(c.frames for c, _ in segments) / max(sum(s for _, s in segments), 1e-6)
        for counts, seconds in segments:
            self.waiting[first] = counts, seconds / max(workers, 1)
            first += counts.frames
        while not self.done and self.point.frames in self.waiting:
            counts, seconds = self.waiting.pop(self.point.frames)
            point = self.point
            self._update(
                replace(point, counts=point.counts.plus(counts), seconds=point.seconds + seconds)
            )

    def seconds_left(self) -> float:
        point = self.point
        needed = (self.wanted / point.frames - 1) * point.seconds if point.frames else 0.0
        return max(min(needed, self.goal.max_seconds - point.seconds), 0.0)


class Harness:
    def __init__(self, setups: list[Setup], goal: Goal, saved: Iterable[Point]) -> None:
        self.setups, self.goal = setups, goal
        self.saved = {row.row_key: row for row in saved}
        self.runs: list[Run] = []
        self._active: list[Run] = []
        self._tasks: dict[Future, tuple[Run, int]] = {}
        self._began = time.monotonic()

    @property
    def points(self) -> list[Point]:
        return [run.point for run in self.runs if run.point.frames]

    def run(self, pool: Pool, report: Callable[[Progress], None]) -> None:
        workers, reported = pool.workers(), 0.0
        try:
            while self._fill(pool, workers):
                done, _ = wait(self._tasks, _TICK, FIRST_COMPLETED)
                busy = min(workers / len(self._tasks), 1)
                for future in done:
                    run, first = self._tasks.pop(future)
                    run.take(first, future.result(), run.tasks * busy)
                if time.monotonic() - reported > _TICK:
                    workers, reported = pool.workers(), time.monotonic()
                    report(self.progress())
        finally:
            for future in self._tasks:
                future.cancel()

    def _fill(self, pool: Pool, workers: int) -> bool:
        """Keep two tasks a worker in hand, earliest points first. False when all are done."""
        self._active = [run for run in self._active if not run.done]
        for future in [future for future, (run, _) in self._tasks.items() if run.done]:
            if future.cancel():
                del self._tasks[future]
        position = 0
        while len(self._tasks) < 2 * workers:
            if position == len(self._active):
                if len(self.runs) == len(self.setups):
                    break
                self.runs.append(Run(self.setups[len(self.runs)], self.goal, self.saved))
                self._active.append(self.runs[-1])
            run = self._active[position]
            if boundaries := run.next_task(pool.task_seconds, workers):
                future = pool.executor.submit(run_segments, run.setup, boundaries)
                self._tasks[future] = run, boundaries[0]
            else:
                position += 1
        return len(self.runs) < len(self.setups) or not all(run.done for run in self._active)

    def progress(self) -> Progress:
        points, done = [run.point for run in self.runs], [run.done for run in self.runs]
        begun = sum(point.frames > 0 for point in points)
        left = sum(run.seconds_left() for run in self.runs if not run.done)
        each = (time.monotonic() - self._began + left) / (begun or math.nan)
        left += each * (len(self.setups) - begun)
        return Progress(points, [*done, False].index(False), sum(done), self.setups, left)
