"""Every documented limit. Input past one is refused before any work is done."""

ENCODER_MEMORY = 31  # state bits, so K = 32
TRELLIS_MEMORY = 16  # state bits for exact decoding and analysis, so K = 17
INPUTS = 8  # the k of rate k/n, to encode
TRELLIS_INPUTS = 4  # the same, to decode
OUTPUTS = 32  # the n of rate k/n
PUNCTURE_PERIOD = 4096  # bits in a puncturing pattern
INTEGER_LLR = 2**40  # the size of an integer soft value
SWEEP_FRAME_BITS = 2**22
SWEEP_POINTS = 10_000
LIST_SIZE = 2**12
BEAM_WIDTH = 2**16
SPECTRUM_TERMS = 1000
SCRATCH_BYTES = 2**32  # for one frame, in the algorithms that keep a whole frame's history
EVENT_BRANCHES = 2**22  # in a puncturing period, for spectra and bounds
WEIGHT_FRAME_BITS = 1000  # for a frame's weight distribution and the tangential-sphere bound
SEARCH_CANDIDATES = 10**9
