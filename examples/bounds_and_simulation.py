"""The FER of 64-bit frames, measured, between its upper and lower bounds."""

import numpy as np

from dfree.plots import plot_rates, save
from dfree.sim import lower_bound, sweep, tangential_sphere_bound

results = sweep("k7", ebn0_db=range(8), frame_bits=64)
print(results)

ax = plot_rates(results, rate="fer")  # this draws the union bound too
ebn0_db = np.linspace(0, 7, 50)
(upper,) = ax.plot(ebn0_db, tangential_sphere_bound("k7", ebn0_db, frame_bits=64), "k-.", lw=0.8)
(lower,) = ax.plot(ebn0_db, lower_bound("k7", ebn0_db, rate="fer", frame_bits=64), "k:", lw=0.8)
ax.add_artist(ax.get_legend()).set_clip_on(False)
ax.legend([upper, lower], ["tangential-sphere bound", "lower bound"], loc="lower left")
save(ax, "bounds_and_simulation.png")
