"""Figures that need no simulation of their own: bounds, spectra and coding gains."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from dfree.codec import Code, spectrum
from dfree.codec.code import as_code
from dfree.plots import style
from dfree.sim import BoundCurve, Crossing, Link
from dfree.sim.ranges import several
from dfree.sim.tables import differing, label

_KINDS: dict[str, Any] = {
    "union": ("-", "union bound"),
    "chernoff": ("--", "Chernoff bound"),
    "lower": (":", "lower bound"),
    "sphere": ("-.", "tangential-sphere bound"),
    "normal": ((0, (5, 1, 1, 1, 1, 1)), "normal approximation (reference)"),
    "ensemble": ((0, (8, 3)), "mean of random codes (reference)"),
}


def plot_bounds(curves: Sequence[BoundCurve], ax: Axes | None = None) -> Axes:
    """The curves of `bound_curves`: colour tells the code, and line style the kind."""
    ax, first = style.axes(ax, (7.4, 4.8)), curves[0]
    names = list(dict.fromkeys(curve.name for curve in curves))
    colours = {name: style.COLOURS[i % len(style.COLOURS)] for i, name in enumerate(names)}
    entries = [
        (Line2D([], [], color=colour, linewidth=3), style.for_print(name))
        for name, colour in colours.items()
    ]
    limits: dict[str, set[float]] = {}
    for curve in curves:
        if curve.kind in _KINDS:
            values = np.where((curve.values > 0) & (curve.values <= 1), curve.values, np.nan)
            look = {"linestyle": _KINDS[curve.kind][0], "marker": "o" * (len(values) == 1)}
            ax.plot(curve.levels, values, color=colours[curve.name], linewidth=1.3, **look)
        elif np.isfinite(curve.levels).all():
            limits.setdefault(curve.kind, set()).update(curve.levels)
    for kind in dict.fromkeys(curve.kind for curve in curves if curve.kind in _KINDS):
        entries.append((Line2D([], [], color="k", linestyle=_KINDS[kind][0]), _KINDS[kind][1]))
    for kind, places in limits.items():
        dashes = "-" if kind == "capacity" else "--"
        lines = [ax.axvline(x, color=style.GREY, linewidth=0.8, linestyle=dashes) for x in places]
        entries.append((lines[0], f"{kind} limit (reference)"))
    ax.set(yscale="log", xscale="log" if first.axis == "p" else "linear")
    # The normal approximation plunges far below any real code, so it does not set the range.
    lowest = [v for c in curves if c.kind != "normal" for v in c.values if 0 < v < 1]
    ax.set_ylim(min(lowest, default=3e-12) / 3, 1)
    return style.finish(ax, first.axis, first.rate, entries)


def plot_spectrum(codes: Any, terms: int = 12, ax: Axes | None = None) -> Axes:
    """The message bit errors (filled) and the events (open) at each distance, for some codes."""
    ax, entries = style.axes(ax), []
    for i, code in enumerate(map(as_code, several(codes, "codes"))):
        found, colour = spectrum(code, terms), style.COLOURS[i % len(style.COLOURS)]
        kept = [term for term, count in enumerate(found.events) if count]
        for counts, form, face in ((found.events, "o:", "white"), (found.bit_errors, "o-", colour)):
            distances, heights = (
                np.add(kept, found.free_distance),
                [math.log10(counts[i]) for i in kept],
            )
            (line,) = ax.plot(distances, heights, form, color=colour, mfc=face, ms=4, lw=1)
        entries.append(
            (line, f"{style.for_print(code.short)}, free distance {found.free_distance}")
        )
    entries.append((Line2D([], [], color="k", marker="o", ms=4, lw=1), "bit errors"))
    entries.append(
        (Line2D([], [], color="k", marker="o", ms=4, lw=1, mfc="white", ls=":"), "events")
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))  # counts may pass the range of floats
    ax.yaxis.set_major_formatter("$10^{{{x:g}}}$")
    return style.finish(ax, "Distance", "Count", entries)


def plot_gain(crossings: Iterable[Crossing], ax: Axes | None = None) -> Axes:
    """Coding gain against constraint length, with a line for each rate."""
    known = [
        c for c in crossings if not math.isnan(c.gain_db) and c.link.the_code != Code("uncoded")
    ]
    if not known:
        raise ValueError("no curve has a coding gain at this BER, so there is nothing to plot")
    varying = set(differing(c.link for c in known)) - {"code", "frame_bits"}
    shown = [field.name for field in fields(Link) if field.name in varying]
    lines: dict[tuple[Any, str], list[Crossing]] = {}
    for c in sorted(known, key=lambda c: (c.link.the_code.rate, c.link.the_code.constraint_length)):
        lines.setdefault((c.link.the_code.rate, label(c.link, shown)), []).append(c)
    rates, others = (list(dict.fromkeys(column)) for column in zip(*lines, strict=True))
    ax, entries = style.axes(ax), []
    for (rate, other), line in lines.items():
        drawn = ax.errorbar(
            [c.link.the_code.constraint_length for c in line],
            [c.gain_db for c in line],
            np.transpose([(c.high - c.needed, c.needed - c.low) for c in line]),
            color=style.COLOURS[rates.index(rate) % len(style.COLOURS)],
            linestyle=style.LINES[others.index(other) % len(style.LINES)],
            marker=style.MARKERS[others.index(other) % len(style.MARKERS)],
            markersize=4,
            capsize=2,
        )
        entries.append((drawn[0], f"rate {rate}, {other}".removesuffix(", ")))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return style.finish(
        ax, "Constraint length $K$", f"Coding gain at BER {known[0].ber:g} (dB)", entries
    )
