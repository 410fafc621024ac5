"""Codes, their trellises, encoders and decoders."""

from dfree.codec.code import Code
from dfree.codec.encoder import StreamEncoder, encode
from dfree.codec.stream import StreamDecoder
from dfree.codec.trellis import Trellis, trellis
from dfree.codec.viterbi import Decoded, viterbi, viterbi_details

__all__ = [
    "Code",
    "Decoded",
    "StreamDecoder",
    "StreamEncoder",
    "Trellis",
    "encode",
    "trellis",
    "viterbi",
    "viterbi_details",
]
