import numpy as np
import plain
import pytest
from samples import awkward, noisy, random_code

from dfree.codec import Code, encode, viterbi, viterbi_details
from dfree.codec.searcher import searcher_for

SIZES = [(1, 2), (2, 2), (4, 3), (6, 2), (8, 2), (10, 2), (3, 7), (2, 16)]
KINDS = [((2,), 2), ((5,), 3), ((2, 1), 3), ((3, 0), 3), ((1, 1, 2), 4), ((8, 2), 3), ((0,), 2)]


@pytest.mark.parametrize(("memory", "outputs"), SIZES)
def test_bits_equal_the_plain_decoder(rng, memory, outputs):
    for termination, length in [("zero", 70), ("truncate", 61), ("zero", 1), ("truncate", 2)]:
        code = random_code(rng, [memory], outputs, termination)
        llr = awkward(rng, code.coded_length(length))
        expected = [plain.viterbi(code, row, length) for row in llr]
        assert np.array_equal(viterbi(code, llr, length=length), expected), code


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("name", ["k7", "k11:truncate"])
def test_every_type_gives_the_plain_bits(rng, name, dtype):
    _, llr = noisy(rng, name, (3, 120), 1.0, dtype)
    assert np.array_equal(viterbi(name, llr), [plain.viterbi(name, row, 120) for row in llr])


@pytest.mark.parametrize("name", ["k3", "k7", "k7:3/4", "k9", "k12"])
def test_hard_input_gives_the_plain_bits(rng, name):
    bits = rng.integers(0, 2, (3, Code(name).coded_length(90)))
    expected = [plain.viterbi(name, 1 - 2 * row, 90) for row in bits]
    for dtype in (bool, np.uint8, np.int64, float):
        assert np.array_equal(viterbi(name, bits.astype(dtype), hard=True), expected)


@pytest.mark.parametrize("name", ["k5", "k7", "k9", "k7:1/3", "k11"])
def test_saturated_codewords_do_not_overflow(rng, name):
    """Clean codewords of every start drive the metrics furthest apart."""
    messages = (np.arange(1024)[:, None] >> np.arange(30) % 10 & 1).astype(np.uint8)
    llr = np.where(encode(name, messages), -128, 127).astype(np.int8)
    assert np.array_equal(viterbi(name, llr), messages)
    llr[:, rng.integers(0, llr.shape[1], 25)] ^= -1
    assert np.array_equal(viterbi(name, llr), viterbi(name, llr.astype(np.float32)))


@pytest.mark.parametrize("termination", ["zero", "truncate", "tailbite"])
@pytest.mark.parametrize(("memories", "outputs"), KINDS)
def test_metric_equals_exhaustive_search(rng, memories, outputs, termination):
    checked = 0
    for steps in (1, 2, 3, 9 // len(memories)) * 2:
        code, length = random_code(rng, memories, outputs, termination), steps * len(memories)
        try:
            encode(code, [0] * length)
        except ValueError as error:
            assert "no circular state" in str(error)
            continue
        words = encode(code, plain.codebook(code, length)[0]) if sum(memories) > 6 else None
        words = plain.codebook(code, length)[1] if words is None else words
        llr = awkward(rng, words.shape[1])
        decoded = viterbi_details(code, llr, length=length)
        best = plain.cost(words[:, None], llr).min(0)
        assert np.array_equal(plain.cost(encode(code, decoded.bits), llr), best), code
        assert np.array_equal(decoded.metric, best)
        checked += 1
    assert checked


@pytest.mark.parametrize("name", ["k7", "k7:7/8", "lte", "23,35,0/0,5,13", "13,15:fb=13", "6,5"])
def test_bits_do_not_depend_on_the_batch_or_layout(rng, name):
    """A full batch has a frame a lane; smaller ones cut each frame into pieces."""
    _, llr = noisy(rng, name, (64, 1400), 1.5)
    llr[:8] = awkward(rng, llr.shape[1])
    together = viterbi(name, llr)
    for rows in (slice(0, 3), slice(0, 7), slice(3, 36), *range(10)):
        assert np.array_equal(viterbi(name, llr[rows]), together[rows])
    assert np.array_equal(viterbi(name, llr.astype(np.int32) << 12), together)


@pytest.mark.parametrize("name", ["k3", "k7:3/4", "lte", "13,15:fb=13", "23,35,0/0,5,13", "k11"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_long_frames_in_segments_equal_one_search(rng, monkeypatch, name, dtype):
    _, llr = noisy(rng, name, (2, 9000), 1.4, dtype)
    llr[1, 3000:9000] = np.resize([50, -50], 6000)  # survivors that do not merge
    whole = viterbi_details(name, llr)
    searcher = searcher_for(Code(name), 128 if dtype == np.int8 else -4, name == "lte", False)
    monkeypatch.setattr(searcher, "longest", searcher.shape.frames * 12 * 3)
    cut = viterbi_details(name, llr)
    assert np.allclose(cut.metric, whole.metric, rtol=1e-6)
    assert dtype == np.float32 or np.array_equal(cut.bits, whole.bits)


def test_a_new_code_of_a_known_shape_compiles_nothing(caplog):
    viterbi("k7", np.ones(100, np.int8))
    with caplog.at_level("INFO", "dfree.compile"):
        for name in ("voyager", "wifi:3/4:truncate", "135,147", "171,133:fb=171"):
            assert searcher_for(Code(name), 128).shape == searcher_for(Code("k7"), 128).shape
            viterbi(name, np.ones(100, np.int8))
    assert not caplog.records


def test_a_million_bit_frame(rng):
    message, llr = noisy(rng, "k7", 1_000_000, 0.4)
    assert np.array_equal(viterbi("k7", llr), message)


@pytest.mark.parametrize("name", ["k5", "k7:3/4:truncate", "23,35:fb=23", "k11"])
def test_window_equals_the_plain_decoder(rng, name):
    _, llr = noisy(rng, name, (2, 300), 1.0)
    llr[1] = np.sign(llr[1])
    for depth in (0, 1, 3, 15, 299, 302, 10**9):
        expected = [plain.viterbi(name, row, 300, depth) for row in llr]
        assert np.array_equal(viterbi(name, llr, depth=depth), expected), depth


def test_threads_give_the_same_bits(rng):
    _, llr = noisy(rng, "k7", (2100, 2048))
    assert np.array_equal(viterbi("k7", llr, workers=3), viterbi("k7", llr, workers=1))


@pytest.mark.parametrize("row", [0, 1300, 2499])
def test_a_bad_value_is_named_whichever_thread_meets_it(row):
    llr = np.full((2500, 4108), -2.0, np.float32)
    llr[row, 7] = np.nan
    with pytest.raises(ValueError, match=rf"NaN at index \({row}, 7\)"):
        viterbi("k7", llr, workers=3)


def test_shapes_strides_and_read_only_input(rng):
    messages, llr = noisy(rng, "k7", (2, 3, 50), 0.1, np.float32)
    llr.flags.writeable = False
    assert np.array_equal(viterbi("k7", llr), messages)
    assert np.array_equal(viterbi("k7", np.asfortranarray(llr)[::-1]), messages[::-1])
    assert np.array_equal(viterbi("k7", llr.astype(">f4")), messages)
    assert np.array_equal(viterbi("k7", llr.astype(np.float16)), messages)
    assert np.array_equal(viterbi("k7", llr[0, 0].tolist()), messages[0, 0])
    assert viterbi("k7", llr[:0]).shape == (0, 3, 50)
    assert viterbi("k7", np.ones(12)).shape == viterbi("k7:truncate", []).shape == (0,)


@pytest.mark.parametrize("scale", [1e-42, 1e-30, 1e30, 1e38])
def test_floats_of_any_size(rng, scale):
    _, llr = noisy(rng, "k7", (4, 200), 1.0)
    scale = 2.0 ** round(np.log2(scale) - 6)
    assert np.array_equal(viterbi("k7", llr * np.float32(scale)), viterbi("k7", llr))


@pytest.mark.parametrize("name", ["k7", "lte", "k11"])
@pytest.mark.parametrize("known", [np.inf, 1e30])
def test_known_bits_are_obeyed_and_cost_no_precision(rng, name, known):
    messages, llr = noisy(rng, name, (5, 400), 1.6)
    sure = rng.random(llr.shape) < 0.1
    signs = 1 - 2.0 * encode(name, messages)
    decoded = viterbi(name, np.where(sure, known * signs, llr).astype(np.float32))
    assert np.array_equal(decoded, viterbi(name, np.where(sure, 2**20 * signs, llr).astype(int)))


@pytest.mark.parametrize("name", ["k7", "lte"])
def test_contradicting_known_bits_are_refused(name):
    llr = np.full(Code(name).coded_length(300), np.inf, np.float32)
    llr[100] = -np.inf
    with pytest.raises(ValueError, match="fit no codeword"):
        viterbi(name, llr)


def test_erasures_with_hard_input(rng):
    message = rng.integers(0, 2, 200)
    erased = np.arange(412) % 3 == 2
    received = encode("k7", message) ^ erased
    received[50 * 3] ^= 1
    decoded = viterbi_details("k7", received, hard=True, erasures=erased)
    assert np.array_equal(decoded.bits, message)
    assert decoded.corrected == decoded.metric == 1


@pytest.mark.parametrize(
    ("received", "options", "message"),
    [
        (np.arange(100) % 2, {}, "hard=True"),
        (np.arange(100) % 2 * 1.0, {}, "hard=True"),
        (np.ones(100, np.uint8), {}, "offset binary"),
        (np.ones(100, bool), {}, "hard=True"),
        (np.where(np.arange(100) == 71, np.nan, -1), {}, "NaN at index 71"),
        (np.ones(100, complex), {}, "real numbers"),
        (np.full(100, 0.5), {"hard": True}, "leave hard=True out"),
        (np.full(100, -1, np.int8), {"hard": True}, "holds -1"),
        (np.full(100, 256), {"hard": True}, "holds 256"),
        (np.full(100, 2**62), {}, "limit"),
        (np.ones(101), {}, "nearest have 100 and 102"),
        (np.ones(4), {}, "too few"),
        (np.ones(100), {"length": 50}, "50 bits make 112"),
        (np.ones(100), {"depth": -1}, "0 or more"),
        (np.ones(100), {"erasures": [3, 4]}, "booleans"),
        (np.ma.array(np.ones(100), mask=True), {}, "mask"),
        (1.0, {}, "not one number"),
    ],
)
def test_bad_input_names_its_cause(received, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        viterbi("k7", received, **options)


def test_ambiguous_length_is_asked_for():
    code = Code("7,5:p=111100:truncate")
    with pytest.raises(ValueError, match="give length="):
        viterbi(code, np.ones(4))
    assert viterbi(code, np.ones(4), length=3).shape == (3,)


@pytest.mark.parametrize("name", ["k16", "cassini", "126723,152711" + ",171717" * 14])
def test_large_codes_decode(rng, name):
    message, llr = noisy(rng, name, 100, 0.5)
    assert np.array_equal(viterbi(name, llr), message)


def test_a_trellis_past_the_limit_is_refused_with_its_memory():
    with pytest.raises(ValueError, match=r"2\^31 states.* MB of memory"):
        viterbi("21113567753,30000000001", np.ones(100))
