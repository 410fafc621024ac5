"""Figures. Each function takes `ax=None`, returns the Axes, and never calls `show`."""

from dfree.plots.analysis import plot_bounds, plot_gain, plot_spectrum
from dfree.plots.diagrams import draw_encoder, draw_states
from dfree.plots.quality import plot_quality
from dfree.plots.rates import plot_rates
from dfree.plots.style import save
from dfree.plots.trellis import draw_trellis

__all__ = [
    "draw_encoder",
    "draw_states",
    "draw_trellis",
    "plot_bounds",
    "plot_gain",
    "plot_quality",
    "plot_rates",
    "plot_spectrum",
    "save",
]
