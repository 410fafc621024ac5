"""Codes, their trellises, encoders and decoders."""

from dfree.codec.bcjr import bcjr, bcjr_coded
from dfree.codec.beam import beam_viterbi
from dfree.codec.code import Code
from dfree.codec.crc import CRC
from dfree.codec.distances import column_distances, frame_weights, lossless_depth
from dfree.codec.encoder import StreamEncoder, encode
from dfree.codec.events import is_catastrophic
from dfree.codec.identify import identify
from dfree.codec.interop import (
    from_commpy,
    from_gnuradio,
    from_komm,
    from_libfec,
    from_matlab,
    from_sionna,
    spellings,
)
from dfree.codec.lists import crc_viterbi, list_viterbi
from dfree.codec.monitor import Quality
from dfree.codec.search import search_codes, search_puncturing
from dfree.codec.spectrum import Spectrum, spectrum
from dfree.codec.stream import StreamDecoder
from dfree.codec.summary import info
from dfree.codec.sync import SyncDecoder, SyncEvent
from dfree.codec.trellis import Trellis, trellis
from dfree.codec.viterbi import Decoded, viterbi, viterbi_details

__all__ = [
    "CRC",
    "Code",
    "Decoded",
    "Quality",
    "Spectrum",
    "StreamDecoder",
    "StreamEncoder",
    "SyncDecoder",
    "SyncEvent",
    "Trellis",
    "bcjr",
    "bcjr_coded",
    "beam_viterbi",
    "column_distances",
    "crc_viterbi",
    "encode",
    "frame_weights",
    "from_commpy",
    "from_gnuradio",
    "from_komm",
    "from_libfec",
    "from_matlab",
    "from_sionna",
    "identify",
    "info",
    "is_catastrophic",
    "list_viterbi",
    "lossless_depth",
    "search_codes",
    "search_puncturing",
    "spectrum",
    "spellings",
    "trellis",
    "viterbi",
    "viterbi_details",
]
