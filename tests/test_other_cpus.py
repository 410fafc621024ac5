"""The kernel tests again on narrower vectors, with every load and store bounds-checked."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dfree.kernels.vector import CPU_FEATURES

CHOSEN = [
    "test_viterbi.py::test_bits_equal_the_plain_decoder[6-2]",
    "test_viterbi.py::test_bits_equal_the_plain_decoder[10-2]",
    "test_viterbi.py::test_hard_input_gives_the_plain_bits[k7]",
    "test_viterbi.py::test_every_type_gives_the_plain_bits[k7-float32]",
    "test_viterbi.py::test_bits_do_not_depend_on_the_batch_or_layout[23,35,0/0,5,13]",
    "test_viterbi.py::test_window_equals_the_plain_decoder[k5]",
    "test_soft_output.py::test_pieces_and_checkpoints_equal_whole_frames[False-k4]",
    "test_hmm.py::test_batches_with_lengths",
    "test_results_files.py::test_format_1_opens_whole_and_resumes",
    "test_sync.py::test_short_and_empty_input",
]


@pytest.mark.parametrize(
    ("cpu", "features", "vector_bytes"), [("generic", "", 16), ("haswell", "+avx,+avx2,+fma", 32)]
)
def test_narrower_vectors_with_bounds_checks(cpu, features, vector_bytes):
    if features and "+avx2" not in CPU_FEATURES:
        pytest.skip("this CPU cannot run AVX2")
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_BOUNDSCHECK": "1"}
    options = {
        "env": os.environ | settings,
        "capture_output": True,
        "text": True,
        "cwd": Path(__file__).parent,
    }
    script = """
import numpy as np
from dfree.channel.interleaver import _permute_rows
from dfree.kernels.vector import VECTOR_BYTES
print(VECTOR_BYTES)
_permute_rows("uint8")(np.array([999]), np.zeros((1, 1), "u1"), np.zeros((1, 1), "u1"))
"""
    probe = subprocess.run([sys.executable, "-c", script], **options)
    assert int(probe.stdout) == vector_bytes and "reached outside an array" in probe.stderr
    result = subprocess.run([sys.executable, "-m", "pytest", "-q", *CHOSEN], **options)
    assert result.returncode == 0, result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="it calls mprotect")
def test_no_kernel_reads_past_its_input():
    """Each input touches a page that cannot be read, at its start and then at its end."""
    script = """
import ctypes, mmap
import numpy as np
from dfree import channel, codec, hmm

page = mmap.PAGESIZE
memory = np.frombuffer(mmap.mmap(-1, 18 * page), np.uint8)
for guard in (0, 17 * page):
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + guard), page, 0)

def guarded(values):
    for start in (page, 17 * page - values.nbytes):
        place = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
        place[:] = values
        yield place

rng = np.random.default_rng(0)
for shape in [(1, 14), (9, 78), (1, 3002), (33, 130)]:
    llr = rng.standard_normal(shape)
    for bits in guarded((llr < 0).view(np.uint8)):
        codec.encode("k7", bits), codec.viterbi("k7", bits, hard=True)
        codec.CRC("crc8").passes(bits)
        channel.AWGN(0.0, modulation="64qam")(bits), channel.BSC(0.1)(bits), channel.BEC(0.1)(bits)
        channel.Interleaver("block").interleave(bits), channel.Rayleigh(0.0)(bits)
    for values in guarded(llr.astype(np.float32)):
        codec.viterbi("k7", values), codec.bcjr("k3", values), codec.list_viterbi("k3", values, 2)
        channel.Quantiser(3, 1.0)(values)
    for values in guarded((20 * llr).astype(np.int8)):
        codec.viterbi("k7", values), codec.viterbi("k7", values, depth=9)
    for values in guarded(llr.T.copy()):
        for function in (hmm.viterbi, hmm.posteriors):
            function(np.zeros(shape[0]), np.zeros((shape[0],) * 2), values)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
