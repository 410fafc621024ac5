"""Monte Carlo sweeps, their statistics and results files, and bounds."""

from dfree.sim.bounds import chernoff_bound, lower_bound, union_bound
from dfree.sim.bursts import fit_burst_channel
from dfree.sim.capacity import capacity_limit, cutoff_limit, ensemble_bound, normal_approximation
from dfree.sim.compare import Crossing, compare
from dfree.sim.curves import BoundCurve, bound_curves
from dfree.sim.harness import Progress
from dfree.sim.link import Link
from dfree.sim.results import Point, Results
from dfree.sim.sphere import tangential_sphere_bound
from dfree.sim.store import load, merge
from dfree.sim.sweep import Interrupted, sweep

__all__ = [
    "BoundCurve",
    "Crossing",
    "Interrupted",
    "Link",
    "Point",
    "Progress",
    "Results",
    "bound_curves",
    "capacity_limit",
    "chernoff_bound",
    "compare",
    "cutoff_limit",
    "ensemble_bound",
    "fit_burst_channel",
    "load",
    "lower_bound",
    "merge",
    "normal_approximation",
    "sweep",
    "tangential_sphere_bound",
    "union_bound",
]
