"""What does each step in constraint length gain at BER 1e-6, and what does it cost?"""

from dfree.plots import plot_gain, save
from dfree.sim import compare

crossings = compare(["k3", "k5", "k7", "k9", "k3:1/3", "k5:1/3", "k7:1/3"], ber=1e-6)
for found in crossings:
    name, cost = found.link.the_code.short, found.branches_a_bit
    print(f"{name:7} gains {found.gain_db:.2f} dB for {cost:g} branches a bit")
save(plot_gain(crossings), "constraint_lengths.png")
