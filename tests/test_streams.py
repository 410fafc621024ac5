import numpy as np
import plain
import pytest
from samples import awkward, chunks, noisy, random_code, through

from dfree.codec import Code, StreamDecoder, StreamEncoder, encode, viterbi

CODES = [
    "k3",
    "k7",
    "k7:7/8:truncate",
    "13,15:fb=13",
    "23,35,0/0,5,13",
    "23,35,1/1,0,1:fb=23/1:truncate",
    "m17:p1",
    "k11",
    "uncoded",
]


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("depth", [None, 2, 20])
def test_any_chunking_equals_block_decoding(rng, name, depth):
    _, llr = noisy(rng, name, 600, 1.0)
    decoder = StreamDecoder(name, depth=depth)
    for values in (llr, np.where(llr < 0, -1, 1).astype(np.int8)):
        expected = viterbi(name, values, depth=depth)
        for longest in (3, 100, 5000):
            assert np.array_equal(through(decoder, chunks(rng, values, longest)), expected)


def test_random_codes_stream_at_every_length(rng):
    for length in range(0, 60, 2):
        size = [([3], 2), ([2, 1], 3)][length % 4 // 2]
        code = random_code(rng, *size, rng.choice(["zero", "truncate"]))
        message = rng.integers(0, 2, length)
        coded = through(StreamEncoder(code), chunks(rng, message, 5))
        assert np.array_equal(coded, plain.encode(code, message))
        llr = awkward(rng, len(coded))[-1]
        decoded = through(StreamDecoder(code), chunks(rng, llr, 7), length)
        assert np.array_equal(decoded, viterbi(code, llr, length=length))


@pytest.mark.parametrize("depth", [None, 35])
def test_a_long_stream_equals_one_long_frame(rng, depth):
    _, llr = noisy(rng, "k7:3/4", 400_000, 0.7)
    streamed = through(StreamDecoder("k7:3/4", depth=depth), chunks(rng, llr, 200_000))
    assert np.array_equal(streamed, viterbi("k7:3/4", llr, depth=depth))
    assert np.array_equal(
        streamed[:500], plain.viterbi("k7:3/4:truncate", llr[:1200], 900, depth)[:500]
    )


def test_a_window_releases_bits_with_exactly_its_delay(rng):
    _, llr = noisy(rng, "k7", 200)
    decoder = StreamDecoder("k7", depth=35)
    assert [len(decoder.push(part)) for part in np.split(llr, [70, 72, 200])] == [0, 1, 64, 106]


def test_unknown_start_and_phase(rng):
    code = Code("k7:3/4:truncate")
    message, llr = noisy(rng, code, 300, 0.2)
    decoder = StreamDecoder(code, unknown_start=True, phase=100)
    assert np.array_equal(through(decoder, [llr[code.sent(100) :]])[10:], message[110:])
    _, llr = noisy(rng, "k5:truncate", 100, 1.2)
    decoded = through(StreamDecoder("k5:truncate", unknown_start=True), chunks(rng, llr, 9))
    assert np.array_equal(decoded, plain.viterbi("k5:truncate", llr, 100, unknown_start=True))


def test_hard_streams_take_erasures(rng):
    message = rng.integers(0, 2, 300)
    coded, erased = encode("k7", message), np.arange(200) % 3 == 0
    decoder = StreamDecoder("k7", hard=True)
    parts = [decoder.push(coded[:201]), decoder.push(coded[201:401] ^ erased, erased)]
    parts += [decoder.push(coded[401:]), decoder.flush()]
    assert np.array_equal(np.concatenate(parts), message)


def test_the_cap_warns_and_does_not_depend_on_the_chunks(rng):
    llr = np.full(800_000, 5, np.int8)  # this catastrophic code sends 00 for both 000 and 111
    outputs = []
    for longest in (50_000, 800_000):
        decoder = StreamDecoder("6,5:truncate", unknown_start=True)
        with pytest.warns(RuntimeWarning, match="have not merged"):
            outputs.append(np.concatenate([decoder.push(c) for c in chunks(rng, llr, longest)]))
        assert len(outputs[-1]) > 400_000 - 2 * 131_088
    assert np.array_equal(*outputs)


@pytest.mark.parametrize("depth", [None, 40])
def test_the_caller_may_refill_its_buffer(rng, depth):
    llr = rng.integers(-90, 90, (3, 300_002), np.int8)
    decoder, buffer, parts = StreamDecoder("k5", depth=depth), np.empty(300_002, np.int8), []
    for buffer[:] in llr:
        parts.append(decoder.push(buffer))
    buffer[:] = 0
    bits = np.concatenate([*parts, decoder.flush()])
    assert np.array_equal(bits, viterbi("k5", llr.ravel(), depth=depth))


def test_the_first_64_values_are_judged_together():
    decoder = StreamDecoder("k7")
    for _ in range(31):
        decoder.push([0, 1])
    with pytest.raises(ValueError, match="hard=True"):
        decoder.push([0, 1])
    fine = StreamDecoder("k7:truncate")
    assert len(through(fine, [[-1, 3], np.arange(200) % 2])) == 101


@pytest.mark.parametrize("bad", [[np.nan], [1.0] * 500 + [np.nan] * 2, np.ones(4, np.uint8), [[1]]])
def test_a_refused_chunk_loses_nothing(rng, bad):
    message, llr = noisy(rng, "k7", 200, 0.3, np.float32)
    decoder = StreamDecoder("k7")
    first = decoder.push(llr[:100])
    with pytest.raises((ValueError, TypeError)):
        decoder.push(bad)
    assert np.array_equal(np.concatenate([first, through(decoder, [llr[100:]])]), message)


@pytest.mark.parametrize("kind", [StreamDecoder, StreamEncoder])
def test_tail_biting_streams_are_refused(kind):
    with pytest.raises(ValueError, match="whole frames"):
        kind("lte")
