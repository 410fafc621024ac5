"""Measured error rates against the noise level."""

import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dfree.plots import style
from dfree.sim import Link, Point, Results
from dfree.sim.bounds import bound_for
from dfree.sim.compare import uncoded_ber
from dfree.sim.tables import differing, label, labels


def plot_rates(
    results: Iterable[Point],
    rate: str = "ber",
    x: str | None = None,
    bounds: bool = True,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """BER or FER curves with their 95% intervals, the union bound where it holds, and uncoded.

    `x` is `ebn0_db`, `esn0_db` or `p`. Open markers are importance-sampled. A point with no
    errors is a triangle at its upper limit.
    """
    points = Results(results)
    if not points:
        raise ValueError("there are no points to plot")
    x = x or ("ebn0_db" if all(p.ebn0_db is not None for p in points) else "p")
    if x not in ("ebn0_db", "esn0_db", "p") or any(getattr(p, x) is None for p in points):
        raise ValueError(
            f"not every point has a {x}; plot curves against Eb/N0 and against p apart"
        )
    ax, curves = style.axes(ax, (7.4, 4.8)), points.curves()
    looks, names, levels = (
        style.looks(curves),
        labels(curves, () if len(curves) > 1 else ("code",)),
        points[x],
    )
    spaced = np.geomspace if x == "p" else np.linspace
    entries, bounded = [], False
    useful = 0.03 if rate == "ber" else 1  # above this a bound is only clutter
    for link, curve in curves.items():
        _draw_curve(ax, curve, x, rate, looks[link])
        entries.append((Line2D([], [], **looks[link], markersize=4), style.for_print(names[link])))
        grid = spaced(curve[x].min(), curve[x].max(), 120)
        if (
            bounds
            and (bound := bound_for(link, x, grid, rate)) is not None
            and bound.min() < useful
        ):
            thin: dict[str, Any] = {**looks[link], "marker": "", "linewidth": 0.6, "alpha": 0.8}
            ax.plot(grid, np.where(bound < useful, bound, np.nan), **thin)
            bounded = True
    entries += _draw_uncoded(ax, curves, x, rate, spaced(levels.min(), levels.max(), 80))
    entries += _key(points, bounded)
    lowest = min(e.value if e.value > 0 else e.high for e in (p.estimate(rate) for p in points))
    ax.set(yscale="log", xscale="log" if x == "p" else "linear")
    ax.set_ylim(10 ** math.floor(math.log10(lowest / 1.5)), 1.3 if rate == "fer" else 1)
    return style.finish(ax, x, rate, entries, _common(list(curves)) if title is None else title)


def _draw_curve(ax: Axes, curve: Results, x: str, rate: str, look: dict[str, Any]) -> None:
    level, colour = curve[x], look["color"]
    value, low, high = np.array([point.estimate(rate) for point in curve]).T
    seen, tilted = value > 0, curve["method"] != "plain"
    ax.plot(level[seen], value[seen], color=colour, linestyle=look["linestyle"], linewidth=1.4)
    ax.errorbar(
        level,
        value,
        np.abs([value - low, high - value]),
        fmt="none",
        color=colour,
        linewidth=0.8,
        capsize=2,
    )
    for which, face in ((seen & ~tilted, colour), (seen & tilted, "white")):
        ax.plot(
            level[which],
            value[which],
            look["marker"],
            color=colour,
            mfc=face,
            ms=4,
            mew=0.9,
            zorder=3,
        )
    ax.plot(level[~seen], high[~seen], "v", color=colour, markersize=6)


def _draw_uncoded(
    ax: Axes, links: Iterable[Link], x: str, rate: str, grid: np.ndarray
) -> list[tuple[Any, str]]:
    """The uncoded curve of each channel and modulation. Its FER needs independent errors."""
    references: dict[tuple[Any, ...], Link] = {}
    for link in links:
        independent = link.modulation in ("bpsk", "qpsk") and "block" not in link.channel
        if link.kind != "user" and (rate == "ber" or (independent and link.kind != "gilbert")):
            channel = "awgn" if link.kind == "bsc" and x != "p" else link.channel
            references.setdefault(
                (channel, link.modulation, rate == "fer" and link.frame_bits), link
            )
    shown = [
        n for n in differing(references.values()) if n in ("channel", "modulation", "frame_bits")
    ]
    entries = []
    for i, link in enumerate(references.values()):
        values = np.array([_uncoded_or_nan(link, x, level) for level in grid])
        values = values if rate == "ber" else -np.expm1(link.frame_bits * np.log1p(-values))
        if np.nanmin(values) < 0.9:
            dashes = (None, None) if i == 0 else (1 + 1.5 * (i - 1), 1.5)
            (line,) = ax.plot(grid, values, color="0.6", linewidth=1.8, dashes=dashes, zorder=1)
            entries.append((line, f"uncoded {label(link, shown)}".strip()))
    return entries


def _uncoded_or_nan(link: Link, x: str, level: float) -> float:
    try:
        return uncoded_ber(link, x, level)
    except ValueError:  # another curve's p may be out of this channel's range
        return math.nan


def _key(points: Results, bounded: bool) -> list[tuple[Any, str]]:
    kinds: list[tuple[bool, dict[str, Any], str]] = [
        (bounded, {"linewidth": 0.6}, "union bound"),
        (
            any(p.method != "plain" and p.frame_errors for p in points),
            {"linestyle": "", "marker": "o", "mfc": "white", "ms": 4},
            "importance sampled",
        ),
        (
            not points["frame_errors"].all(),
            {"linestyle": "", "marker": "v"},
            "no errors: upper limit",
        ),
    ]
    return [(Line2D([], [], color="k", **look), name) for shown, look, name in kinds if shown]


def _common(links: list[Link]) -> str:
    """What all the curves share and the legend leaves out."""
    hidden = differing(links) or ["code"]
    usual = {"demapper": "exact", "decoder": "viterbi"}
    names = [f.name for f in fields(Link) if f.name not in hidden]
    return style.for_print(
        label(links[0], (n for n in names if getattr(links[0], n) != usual.get(n)))
    )
