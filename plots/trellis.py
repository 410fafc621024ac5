"""The trellis, bare or with the Viterbi algorithm at work on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from dfree.codec import Code, trellis, viterbi
from dfree.codec.code import as_code
from dfree.codec.received import as_llr, take
from dfree.codec.trellis import inversion_mask, sent_places
from dfree.kernels.checks import check_count
from dfree.plots import style
from dfree.plots.diagrams import ON_A_LINE, bit_string, branch_look, refuse_large, state_name

_MOST_STEPS = 24


def draw_trellis(
    code: Code | str,
    received: ArrayLike | None = None,
    hard: bool = False,
    steps: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The trellis for `steps`, or for a received frame with its metrics, survivors and best path.

    A metric is the total size of the symbols that the survivor contradicts.
    """
    code = as_code(code)
    refuse_large(code, "trellis", 16, 64)
    path: list[tuple[int, int]] = []
    if received is not None:
        llr = as_llr(*take(received, hard)).astype(float)
        if llr.ndim != 1 or steps is not None:
            raise ValueError("a trellis is drawn for one received frame, which sets the steps")
        path = _best_path(code, viterbi(code, llr))
    steps = check_count(
        len(path) or (code.constraint_length + 1 if steps is None else steps),
        "the trellis's steps",
        1,
        _MOST_STEPS,
    )
    ax = style.axes(ax, (2.6 + (0.9 if path else 1.5) * steps, 1.8 + 0.62 * code.states))
    symbols = (
        np.append(llr, 0)[sent_places(code, steps)] if path else np.zeros(steps * code.outputs)
    )
    tail_from = steps - code.tail_steps if path else steps
    _draw_steps(ax, code, symbols.reshape(steps, -1), tail_from, path)
    ax.set_yticks(range(code.states), [state_name(code, state) for state in range(code.states)])
    ax.set(
        xlim=(-0.4, steps + 0.4),
        ylim=(code.states - 0.5, -0.6),
        ylabel="State",
        xticks=range(steps + 1),
    )
    ax.set_title(str(code).removesuffix(":zero")[:70])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    keys = [
        Line2D([], [], **branch_look(m), label=f"input {bit_string(m, code.inputs)}")
        for m in range(1 << code.inputs)
    ]
    if path:
        _draw_path(ax, code, path, symbols.reshape(steps, -1), hard, tail_from)
        keys.append(Line2D([], [], color="0.8", label="discarded"))
        keys.append(Line2D([], [], color="gold", linewidth=7, label="best path"))
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _best_path(code: Code, message: np.ndarray) -> list[tuple[int, int]]:
    """The state and input at each step."""
    (next_state, _, tail), path, state = trellis(code), [], 0
    inputs = (message.reshape(-1, code.inputs) @ (1 << np.arange(code.inputs))).tolist()
    if code.termination == "tailbite":
        ends = np.arange(code.states)
        for value in inputs:
            ends = next_state[ends, value]
        state = int(np.argmax(ends == np.arange(code.states)))
    for value in inputs + [None] * code.tail_steps:
        path.append((state, int(tail[state]) if value is None else value))
        state = int(next_state[path[-1]])
    return path


def _draw_steps(
    ax: Axes, code: Code, symbols: np.ndarray, tail_from: int, path: list[tuple[int, int]]
) -> None:
    (next_state, label, tail), decoding = trellis(code), bool(path)
    label = label ^ inversion_mask(code)
    metrics = {path[0][0] if path else 0: 0.0}
    for step in range(len(symbols) + 1):
        for state, metric in metrics.items():
            ax.plot(
                step,
                state,
                "o",
                color="k",
                markerfacecolor="white",
                markersize=19 if decoding else 7,
                zorder=4,
            )
            ax.text(
                step,
                state,
                f"{metric:.3g}" * decoding,
                ha="center",
                va="center_baseline",
                fontsize=8,
                zorder=5,
            )
        if step == len(symbols):
            return
        arrivals: dict[int, list[tuple[float, int, int]]] = {}
        for state, metric in metrics.items():
            for message in range(1 << code.inputs) if step < tail_from else [tail[state]]:
                ones = label[state, message] >> np.arange(code.outputs) & 1
                cost = np.abs(symbols[step])[ones != (symbols[step] < 0)].sum()
                arrivals.setdefault(next_state[state, message], []).append(
                    (metric + cost, state, message)
                )
        for target, rivals in arrivals.items():
            for rival in rivals:
                _, state, message = rival
                kept = not decoding or rival == min(rivals)
                look = (
                    branch_look(message)
                    if kept
                    else {"color": "0.8", "linewidth": 0.8, "zorder": 1}
                )
                ax.plot([step, step + 1], [state, target], **look)
                if not decoding and step == len(symbols) - 1:
                    share = 0.14 + 0.16 * message / code.inputs
                    name, y = (
                        bit_string(label[state, message], code.outputs),
                        state + share * (target - state),
                    )
                    ax.text(step + share, y, name, **ON_A_LINE, fontsize=8, color=look["color"])
        metrics = {target: min(rivals)[0] for target, rivals in arrivals.items()}


def _draw_path(
    ax: Axes,
    code: Code,
    path: list[tuple[int, int]],
    symbols: np.ndarray,
    hard: bool,
    tail_from: int,
) -> None:
    next_state, label, _ = trellis(code)
    states = [state for state, _ in path] + [next_state[path[-1]]]
    ax.plot(states, color="gold", linewidth=9, alpha=0.75, zorder=0, solid_joinstyle="round")
    columns = []
    for step, branch in enumerate(path):
        heard = [
            ("·" if not x else "01"[int(x < 0)]) if hard else f"{x:.2g}" for x in symbols[step]
        ]
        sent = bit_string(label[branch] ^ inversion_mask(code), code.outputs)
        decoded = bit_string(branch[1], code.inputs) if step < tail_from else "tail"
        columns.append("\n".join([("" if hard else " ").join(heard), sent, decoded]))
    ax.set_xticks(
        np.arange(-0.5, len(path)),
        ["received\nbest path\nmessage", *columns],
        fontsize=9,
        linespacing=1.5,
    )
