"""Codes, their trellises, encoders and decoders."""

from dfree.codec.code import Code
from dfree.codec.crc import CRC
from dfree.codec.distances import column_distances, frame_weights, lossless_depth
from dfree.codec.encoder import StreamEncoder, encode
from dfree.codec.events import is_catastrophic
from dfree.codec.spectrum import Spectrum, spectrum
from dfree.codec.stream import StreamDecoder
from dfree.codec.trellis import Trellis, trellis
from dfree.codec.viterbi import Decoded, viterbi, viterbi_details

__all__ = [
    "CRC",
    "Code",
    "Decoded",
    "Spectrum",
    "StreamDecoder",
    "StreamEncoder",
    "Trellis",
    "column_distances",
    "encode",
    "frame_weights",
    "is_catastrophic",
    "lossless_depth",
    "spectrum",
    "trellis",
    "viterbi",
    "viterbi_details",
]
