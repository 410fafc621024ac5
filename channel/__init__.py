"""Channels, modulation, quantisers and interleavers. Each stage also works alone."""

from dfree.channel.base import Channel
from dfree.channel.binary import BEC, BSC, GilbertElliott
from dfree.channel.gaussian import AWGN, Rayleigh, Rice
from dfree.channel.interleaver import Interleaver
from dfree.channel.modulation import Modulation
from dfree.channel.quantiser import Quantiser

__all__ = [
    "AWGN",
    "BEC",
    "BSC",
    "Channel",
    "GilbertElliott",
    "Interleaver",
    "Modulation",
    "Quantiser",
    "Rayleigh",
    "Rice",
]
