"""A code's encoder and state diagram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch, Rectangle

from dfree.codec import Code, trellis
from dfree.codec.code import as_code
from dfree.codec.trellis import inversion_mask
from dfree.plots import style

_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
ON_A_LINE = _CENTRED | {"bbox": {"facecolor": "white", "edgecolor": "none", "pad": 0.5}}


def state_name(code: Code, state: int) -> str:
    return f"{state:0{max(sum(code.memories), 1)}b}"


def bit_string(value: int, count: int) -> str:
    """Inputs or outputs in the order in which they are sent."""
    return f"{value:0{count}b}"[::-1]


def branch_look(message: int) -> dict[str, Any]:
    return {"color": style.COLOURS[message], "linestyle": style.LINES[message % 4]}


def refuse_large(code: Code, what: str, states: int, branches: int) -> None:
    if code.states > states or code.states << code.inputs > branches or code.inputs > 3:
        raise ValueError(
            f"{code.short} has {code.states} states and {code.states << code.inputs} branches; a"
            f" {what} can be read up to {states} and {branches}. Draw its encoder instead"
        )


def canvas(
    ax: Axes | None, code: Code, x: tuple[float, float], y: tuple[float, float], inch: float
) -> Axes:
    ax = style.axes(ax, (max((x[1] - x[0]) * inch, 3), (y[1] - y[0]) * inch + 0.5))
    ax.set(xlim=x, ylim=y, aspect="equal")
    ax.set_title(str(code).removesuffix(":zero")[:70])
    ax.set_axis_off()
    return ax


def _arrow(ax: Axes, start: Any, end: Any, **look: Any) -> None:
    look = {"color": "k", "shrinkA": 0, "shrinkB": 0, "linewidth": 1.1, **look}
    ax.add_patch(FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=11, **look))


def _adder(ax: Axes, x: float, y: float, colour: str) -> None:
    ax.add_patch(Circle((x, y), 0.15, facecolor="white", edgecolor=colour, zorder=4, linewidth=1.2))
    ax.plot(
        [x - 0.1, x + 0.1, np.nan, x, x],
        [y, y, np.nan, y - 0.1, y + 0.1],
        color=colour,
        lw=1.1,
        zorder=5,
    )


def draw_encoder(code: Code | str, ax: Axes | None = None) -> Axes:
    """The shift registers, with a line of modulo-2 adders for each output and any feedback."""
    code = as_code(code)
    columns = sum(code.memories) + 2 * code.inputs  # the registers stand side by side
    if columns > 36 or code.outputs > 16:
        raise ValueError(
            f"{code.short} is too large to draw: the limits are 32 cells and 16 outputs"
        )
    right, left = 1.2 * columns - 0.8, 0.0
    ax = canvas(ax, code, (-1.9, right + 1.8), (-0.7 * code.outputs - 0.7, 1.2), 0.62)
    firsts: dict[int, float] = {}
    for i, memory in enumerate(code.memories):
        taps = [left + 1.2 * delay for delay in range(memory + 1)]
        _draw_register(
            ax,
            taps,
            "u" if code.inputs == 1 else f"u$_{i + 1}$",
            code.feedback[i] if code.feedback else 0,
        )
        for delay, x in enumerate(taps):
            rows = [j for j, g in enumerate(code.generators[i]) if g >> memory - delay & 1]
            if rows:
                ax.plot(
                    [x, x],
                    [0, -0.7 * rows[-1] - 1],
                    color="k",
                    linewidth=0.9,
                    marker="o",
                    markevery=[0],
                    ms=4,
                )
            for j in rows:
                colour = style.COLOURS[j % len(style.COLOURS)]
                if firsts.setdefault(j, x) == x:
                    ax.plot(x, -0.7 * j - 1, "o", color=colour, markersize=5)
                else:
                    _adder(ax, x, -0.7 * j - 1, colour)
        left = taps[-1] + 2.4
    for j, inverted in enumerate(code.inverted):
        colour, y = style.COLOURS[j % len(style.COLOURS)], -0.7 * j - 1
        _arrow(ax, (firsts.get(j, right - 0.5), y), (right, y), color=colour, linewidth=1.4)
        name = "/".join(f"{row[j]:o}" for row in code.generators) + ", inverted" * inverted
        ax.text(right + 0.1, y, f"c$_{{{j + 1}}}$ ({name})", color=colour, va="center")
    return ax


def _draw_register(ax: Axes, taps: list[float], name: str, feedback: int) -> None:
    entry, memory = taps[0] - 0.55, len(taps) - 1
    ax.text(entry - 0.7, 0, name, ha="right", va="center")
    _arrow(ax, (entry - 0.65, 0), (entry - 0.15, 0))
    ax.plot([entry - 0.2, taps[-1]], [0, 0], color="k", linewidth=1.1)
    for x in taps[:-1]:
        ax.add_patch(
            Rectangle((x + 0.3, -0.28), 0.6, 0.56, facecolor="0.94", edgecolor="k", zorder=3)
        )
        ax.text(x + 0.6, -0.01, "D", **_CENTRED)
    fed = [x for delay, x in enumerate(taps) if delay and feedback >> memory - delay & 1]
    for x in fed:
        ax.plot(
            [x, x, entry], [0, 0.8, 0.8], color="k", linewidth=0.9, marker="o", markevery=[0], ms=4
        )
    for x in fed[:-1]:
        _adder(ax, x, 0.8, "k")
    if fed:
        _arrow(ax, (entry, 0.8), (entry, 0.15))
        _adder(ax, entry, 0, "k")


def draw_states(code: Code | str, ax: Axes | None = None) -> Axes:
    """The state diagram. A branch shows input/output, and its colour tells the input."""
    code = as_code(code)
    refuse_large(code, "state diagram", 16, 32)
    next_state, label, _ = trellis(code)
    label, radius = label ^ inversion_mask(code), 0.9 + 0.27 * code.states
    order = _tour(next_state)
    angles = np.pi - 2 * np.pi * np.argsort(order) / code.states
    outward = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    places, edge = radius * outward, radius + 1.6
    ax = canvas(ax, code, (-edge, edge), (-edge, edge), 0.65)
    for state, place in enumerate(places):
        ax.add_patch(Circle(place, 0.42, facecolor="0.94", edgecolor="k", zorder=3))
        ax.text(
            place[0], place[1] - 0.02, state_name(code, state), **_CENTRED, fontsize=9, zorder=4
        )
        for target in np.unique(next_state[state]):
            messages = np.flatnonzero(next_state[state] == target)
            look = branch_look(messages[0])
            start, end, bend, text_at = _route(place, places[target], outward[state])
            _arrow(ax, start, end, connectionstyle=f"arc3,rad={bend}", **look)
            words = "\n".join(
                f"{bit_string(m, code.inputs)}/{bit_string(label[state, m], code.outputs)}"
                for m in messages.tolist()
            )
            x, y = text_at
            ax.text(x, y, words, **ON_A_LINE, fontsize=9, color=look["color"], zorder=5)
    return ax


def _tour(next_state: np.ndarray) -> list[int]:
    """The states in an order in which most lead to the next, so that few branches cross."""
    order = [0]
    while len(order) < len(next_state):
        choices = [*sorted(next_state[order[-1]], reverse=True), *range(len(next_state))]
        order.append(next(state for state in choices if state not in order))
    return order


def _route(a: np.ndarray, b: np.ndarray, outward: np.ndarray) -> tuple[Any, Any, float, Any]:
    """The ends and bend of a branch between two circles, and a place on it for its label."""
    if np.allclose(a, b):
        side = np.array([-outward[1], outward[0]])
        return (
            a + 0.34 * outward + 0.25 * side,
            a + 0.34 * outward - 0.25 * side,
            -3.0,
            a + 1.15 * outward,
        )
    along = (b - a) / np.hypot(*(b - a))
    left, bend = np.array([-along[1], along[0]]), min(0.5 / np.hypot(*(b - a)), 0.2)
    start, end = a + 0.41 * along + 0.1 * left, b - 0.41 * along + 0.1 * left
    control, t = (
        (start + end) / 2 + bend * np.hypot(*(end - start)) * left,
        min(1 / np.hypot(*(end - start)), 0.45),
    )
    return start, end, -bend, (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t * t * end
