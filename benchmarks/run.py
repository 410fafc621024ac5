"""Print the tables of docs/performance.md: `python benchmarks/run.py [SECTION...]`."""

import platform
import sys

import headline
import numba
import system
import width

from dfree.kernels.vector import VECTOR_BYTES

SECTIONS = {
    "peers": headline.against_peers,
    "decoding": headline.decoding,
    "sweeps": headline.sweeps,
    "hmm": headline.markov,
    "commands": system.commands,
    "files": system.files,
    "memory": system.memory,
    "scaling": system.scaling,
    "shapes": width.viterbi_shapes,
    "functions": width.functions,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"no section {', '.join(unknown)}; there are {', '.join(SECTIONS)}")
    print(f"{platform.machine()}, {8 * VECTOR_BYTES}-bit vectors, numba {numba.__version__}")
    if not headline.yardstick() > 0:
        print("VOLK is missing, so there is no V; install Debian's libvolk2-dev")
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
