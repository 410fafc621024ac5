"""What all figures share: colours, axes, legends and files."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dfree.kernels.files import PathLike, check_writable, replacing
from dfree.sim.link import Link
from dfree.sim.tables import differing

FORMATS = ("png", "svg", "pdf")
# Okabe and Ito's colours for colour-blind readers, then darker ones that stay apart from them.
COLOURS = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#117733", "#aa4499", "#7f4f24"),
]
LINES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 1)), (0, (1, 3))]
MARKERS = "osD^pP<>Xh*"
GREY = "0.4"
AXIS_LABELS = {
    "ebn0_db": "$E_b/N_0$ (dB)",
    "esn0_db": "$E_s/N_0$ (dB)",
    "p": "Channel error or erasure probability $p$",
    "ber": "Bit error rate",
    "fer": "Frame error rate",
}


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.6)) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook shows by itself."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def looks(links: Iterable[Link]) -> dict[Link, dict[str, Any]]:
    """Colour tells the code and line style the decision. Markers tell what else differs."""
    distinct = list(dict.fromkeys(links))
    rest = [name for name in differing(distinct) if name not in ("code", "decision")]
    keys = {x: (x.code, tuple(getattr(x, name) for name in rest)) for x in distinct}
    codes, others = (list(dict.fromkeys(column)) for column in zip(*keys.values(), strict=True))
    decisions = sorted({x.decision for x in distinct}, key=lambda d: (len(d), d == "hard", d))
    found = {}
    for link, (code, other) in keys.items():
        colour = codes.index(code) if len(codes) > 1 else others.index(other)
        marker = others.index(other) if len(others) > 1 else colour
        line = decisions.index(link.decision)
        found[link] = {
            "color": COLOURS[colour % len(COLOURS)],
            "linestyle": LINES[line % len(LINES)],
            "marker": MARKERS[marker % len(MARKERS)],
        }
    return found


def for_print(name: str) -> str:
    """A curve's name with a leading `k7` or `k7:3/4` spelt out for readers who do not know it."""
    name = re.sub(r"^k(\d+):(\d+/\d+)", r"K=\1, rate \2", name)
    return re.sub(r"^k(\d+)", r"K=\1", name)


def finish(ax: Axes, x: str, y: str, entries: list[tuple[Any, str]], title: str = "") -> Axes:
    """Labels, a grid, and a legend that covers no curve. Users' text is never read as math."""
    ax.set(xlabel=AXIS_LABELS.get(x, x), ylabel=AXIS_LABELS.get(y, y))
    ax.set_title(textwrap.fill(title, 70), fontsize="medium", parse_math=False)
    ax.grid(color="0.85", linewidth=0.6)
    ax.grid(which="minor", color="0.94", linewidth=0.4)
    ax.set_axisbelow(True)
    if entries:
        handles, names = zip(*entries, strict=True)
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1.01, 1),
            "borderaxespad": 0,
        }
        legend = ax.legend(
            handles,
            [" "] * len(names),
            fontsize="small",
            frameon=False,
            ncols=1 + len(names) // 24,
            handlelength=2.6,
            **place,
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name if len(name) < 60 else name[:58] + "…", parse_math=False)
    return ax


def check_figure_path(path: PathLike) -> str:
    """The format that the name asks for, if a figure can be written there."""
    extension = Path(path).suffix[1:].lower()
    if extension not in FORMATS:
        raise ValueError(f"cannot tell a figure's format from {path}; end it in .png, .svg or .pdf")
    check_writable(path)
    return extension


def save(ax: Axes, path: PathLike) -> None:
    """Write the figure as PNG, SVG or PDF, by the name's extension."""
    from matplotlib import rc_context

    extension, figure = check_figure_path(path), ax.figure
    assert isinstance(figure, Figure)
    with replacing(path) as file, rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(file, format=extension, dpi=200, bbox_inches="tight")
