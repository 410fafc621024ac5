"""The eight modes of 802.11a on AWGN: FER of 1000-byte frames against Es/N0."""

from dfree.plots import plot_rates, save
from dfree.sim import sweep

MODES = [  # modulation, rate, and an Es/N0 at which most frames are still lost
    ("bpsk", "1/2", -1),
    ("bpsk", "3/4", 1.5),
    ("qpsk", "1/2", 2),
    ("qpsk", "3/4", 4.5),
    ("16qam", "1/2", 7.5),
    ("16qam", "3/4", 11),
    ("64qam", "2/3", 15),
    ("64qam", "3/4", 16.5),
]
points = []
for modulation, rate, first in MODES:
    points += sweep(
        f"wifi:{rate}",
        esn0_db=f"{first}:0.5:{first + 2}",
        modulation=modulation,
        interleaver="random",  # in place of the standard's, which works on OFDM symbols
        frame_bits=8000,
        frames=400,
    )
save(plot_rates(points, rate="fer", x="esn0_db", bounds=False), "wifi_ladder.png")
