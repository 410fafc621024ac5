"""Monte Carlo sweeps, their statistics and results files, and bounds."""

from dfree.sim.bounds import chernoff_bound, lower_bound, union_bound
from dfree.sim.harness import Progress
from dfree.sim.link import Link
from dfree.sim.results import Point, Results
from dfree.sim.store import load, merge
from dfree.sim.sweep import Interrupted, sweep

__all__ = [
    "Interrupted",
    "Link",
    "Point",
    "Progress",
    "Results",
    "chernoff_bound",
    "load",
    "lower_bound",
    "merge",
    "sweep",
    "union_bound",
]
