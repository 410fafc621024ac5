"""Showing a sweep as it runs: finished points on stdout, and progress on stderr."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dfree.sim import Progress

_PLAIN_EVERY = 10.0  # seconds between progress lines in a log
_MOST_ROWS = 12


def _summary(progress: Progress) -> str:
    done, left = f"{progress.finished} of {len(progress.setups)} points done", progress.seconds_left
    if not math.isfinite(left):
        return done
    return f"{done}, about " + (f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min") + " left"


def drop_stdout() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def showing(axis: str, outlive_reader: bool) -> Iterator[Callable[[Progress], None]]:
    """A callback for `sweep`. It prints each point once all those before it are done."""
    from dfree.sim.tables import PointTable

    table: PointTable | None = None
    printed, logged, live = 0, time.monotonic(), None
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        live = Live(
            console=console, transient=True, auto_refresh=False, redirect_stdout=sys.stdout.isatty()
        )

    def show(progress: Progress) -> None:
        nonlocal table, printed, logged
        table = table or PointTable([setup.link for setup in progress.setups], [axis])
        for point in progress.points[printed : progress.settled]:
            lines = [table.head()] * (not printed) + [table.line(point)] if point.frames else []
            try:
                print(*lines, sep="\n", end="\n" * bool(lines), flush=True)
            except BrokenPipeError:
                if not outlive_reader:
                    raise
                drop_stdout()
            printed += 1
        if live:
            rows = [
                table.line(p, "running" if p.stop == "interrupted" else None)
                for p in progress.points[printed:]
                if p.frames
            ]
            head = [table.head()] * (not printed or not sys.stdout.isatty())
            live.update("\n".join([*head, *rows[:_MOST_ROWS], _summary(progress)]), refresh=True)
        elif time.monotonic() - logged > _PLAIN_EVERY:
            logged = time.monotonic()
            print(_summary(progress), file=sys.stderr)

    if live is None:
        yield show
    else:
        with live:
            yield show
