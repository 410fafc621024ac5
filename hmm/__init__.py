"""Viterbi, forward-backward and N-best decoding for any hidden Markov model or chain CRF."""

from dfree.hmm.emissions import Categorical, Gaussian
from dfree.hmm.model import HMM
from dfree.hmm.online import OnlineViterbi
from dfree.hmm.paths import nbest, viterbi
from dfree.hmm.segments import Segments, segmental_viterbi
from dfree.hmm.sums import forward, posterior_decode, posteriors

__all__ = [
    "HMM",
    "Categorical",
    "Gaussian",
    "OnlineViterbi",
    "Segments",
    "forward",
    "nbest",
    "posterior_decode",
    "posteriors",
    "segmental_viterbi",
    "viterbi",
]
