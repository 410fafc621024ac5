"""One K=7 mother code, punctured to each rate of DVB."""

from dfree.plots import plot_rates, save
from dfree.sim import compare, sweep

results = sweep([f"k7:{rate}" for rate in ("1/2", "2/3", "3/4", "5/6", "7/8")], ebn0_db="1:1:8")
for found in compare(results, ber=1e-6):
    print(f"rate {found.link.the_code.rate} needs {found.needed:.2f} dB")
save(plot_rates(results), "rates.png")
