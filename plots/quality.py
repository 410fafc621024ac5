"""Link quality over the length of a recording."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from dfree.codec import Quality, SyncEvent
from dfree.plots import style


def plot_quality(
    quality: Quality, events: Iterable[SyncEvent] = (), ax: Axes | None = None
) -> Axes:
    """Estimated Eb/N0 and the share of corrected symbols, with the locks, slips and losses."""
    ax, (symbol, ebn0_db, corrected) = style.axes(ax, (8.5, 4)), quality.history()
    ebn0_db, right = np.where(np.isfinite(ebn0_db), ebn0_db, np.nan), ax.twinx()
    (line,) = ax.plot(symbol, ebn0_db, ".-", color=style.COLOURS[0], ms=3, lw=1)
    (other,) = right.plot(symbol, 100 * corrected, ".-", color=style.COLOURS[1], ms=3, lw=1)
    right.set(ylabel="Corrected symbols (%)", ylim=(0, None))
    entries, happened = [(line, "Eb/N0"), (other, "corrected symbols")], list(events)
    for kind, colour in (("lock", style.COLOURS[2]), ("slip", style.COLOURS[3]), ("loss", "k")):
        lines = [
            ax.axvline(e.symbol, color=colour, ls="--", lw=1) for e in happened if e.kind == kind
        ]
        entries += [(marked, kind) for marked in lines[:1]]
    style.finish(ax, "Symbol", "Estimated $E_b/N_0$ (dB)", entries)
    if legend := ax.get_legend():
        legend.set_bbox_to_anchor((1.11, 1))  # clear of the second axis
    return ax
