import json

import numpy as np
import pytest
from samples import bits_of, chunks, through

from dfree.codec import Code, SyncDecoder, encode, identify
from dfree.codec.framer import Framer

MARKER = "1ACFFC1D"
MARKER_BITS = np.unpackbits(np.frombuffer(bytes.fromhex(MARKER), np.uint8))


def text(bits):
    return (bits + 48).astype(np.uint8).tobytes()


def framed(rng, count=20, length=2000):
    frames = rng.integers(0, 2, (count, length), np.uint8)
    frames[:, :32] = MARKER_BITS
    return frames


def transmit(rng, code, bits, ebn0_db=7.0):
    code = Code(code).replace(termination="truncate")
    coded = encode(code, np.append(bits.ravel(), [0] * 60))
    sigma = (2 * float(code.rate) * 10 ** (ebn0_db / 10)) ** -0.5
    return (1 - 2.0 * coded + sigma * rng.standard_normal(len(coded))).astype(np.float32)


def whole_frames(frames, bits):
    """Which frames are in the output, on byte boundaries."""
    data = np.packbits(bits).tobytes()
    return [np.packbits(frame).tobytes() in data for frame in frames]


@pytest.mark.parametrize("name", ["voyager1", "bluewalker3"])
@pytest.mark.parametrize("change", ["none", "negated", "shifted", "small", "large", "dropped"])
def test_real_recordings(reference, name, change):
    facts = json.loads((reference / "captures" / f"{name}.json").read_text())
    symbols = np.fromfile(reference / "captures" / f"{name}.f32", "<f4")
    cut = len(symbols) // 2 + 3000
    symbols = {
        "none": symbols,
        "negated": -symbols,
        "shifted": symbols[1:],
        "small": symbols * 1e-25,
        "large": symbols * 1e25,
        "dropped": np.delete(symbols, cut),
    }[change]
    assert identify(symbols) == Code(facts["code"])
    decoder = SyncDecoder(facts["code"], marker=facts["marker"])
    data = np.packbits(through(decoder, [symbols]))
    assert data.tobytes().startswith(bytes.fromhex(facts["marker"]))
    assert decoder.slips == (change == "dropped")
    assert decoder.quality.ebn0_db == pytest.approx(facts["ebn0_db_about"], abs=1)
    for frame in facts["frames"]:
        true = np.frombuffer(bytes.fromhex(frame["true_bits_hex"]), np.uint8)
        if change != "dropped" or not 0 < cut / 2 - frame["marker_bit"] < 8 * len(true):
            places = np.lib.stride_tricks.sliding_window_view(data, len(true))
            assert np.bitwise_count(places ^ true).sum(1).min() <= frame["viterbi_bit_errors"]


@pytest.mark.parametrize("rate", ["1/2", "2/3", "3/4", "5/6", "7/8"])
def test_every_dvb_rate_from_every_phase(rng, rate):
    code, frames = Code(f"dvb:{rate}"), framed(rng, 6)
    symbols = transmit(rng, code, frames, 8)
    for phase in range(code.sent(code.period)):
        decoder = SyncDecoder(code, marker=MARKER)
        bits = through(decoder, [(-1) ** phase * symbols[100 + phase :]])
        assert np.array_equal(bits[:10_000], frames[1:].ravel())
    assert identify(symbols[5:]) == code


@pytest.mark.parametrize("name", ["ccsds", "dvb:7/8", "gsm", "13,15:fb=13", "23,35,0/0,5,13"])
def test_leading_noise_and_slips_cost_only_their_frames(rng, name):
    frames = framed(rng)
    symbols = transmit(rng, name, np.append(frames[0, -50:], frames), 8)
    first, second = (int(len(symbols) * share) for share in (0.275, 0.725))
    noise = rng.standard_normal(30_001).astype(np.float32)
    recording = np.concatenate(
        [noise, symbols[:first], -symbols[first + 1 : second], symbols[second - 2 :], noise]
    )
    outputs = []
    for longest in (700, 10**6):
        decoder = SyncDecoder(name, marker=MARKER)
        outputs.append(through(decoder, chunks(rng, recording, longest)))
        assert [i for i, found in enumerate(whole_frames(frames, outputs[-1])) if not found] in (
            [5, 14],
            [5, 14, 15],
        )
        assert decoder.events[0].symbol == pytest.approx(len(noise), abs=1500)
        assert decoder.events[1][:2] == ("slip", pytest.approx(len(noise) + first, abs=1500))
        assert decoder.events[-1].kind == "loss"
    assert np.array_equal(*outputs)
    assert len(outputs[0]) < frames.size + 2000


def test_slips_that_the_code_cannot_see(rng):
    """A half turn and a whole lost step leave valid code, and only the marker shows them."""
    frames = framed(rng)
    symbols = transmit(rng, "ccsds", frames)
    recording = np.concatenate([symbols[:22_000], -symbols[22_000:50_000], -symbols[50_006:]])
    found = whole_frames(frames, through(SyncDecoder("ccsds", marker=MARKER), [recording]))
    assert [i for i, is_there in enumerate(found) if not is_there] == [5, 12]


@pytest.mark.parametrize("name", ["ccsds", "dvb:3/4"])
def test_qpsk_in_every_rotation_and_swap(rng, name):
    frames = framed(rng, 5)
    symbols = transmit(rng, name, frames)
    points = symbols[: len(symbols) // 2 * 2].view(np.complex64)[3:]
    for turned in (points * 1j**turn for turn in range(4)):
        for variant in (turned, turned.conj()):
            bits = through(SyncDecoder(name, marker=MARKER), chunks(rng, variant, 3000))
            assert all(whole_frames(frames[1:], bits))


@pytest.mark.parametrize("name", ["k3", "ccsds", "dvb:3/4", "dvb:7/8", "k7:1/3"])
def test_noise_never_locks(rng, name):
    x = rng.standard_normal(150_000)
    lookalikes = [
        x,
        np.sign(x),
        x**3,
        x + 1,
        0 * x,
        0 * x + 3,
        np.sin(0.1 * np.arange(len(x))),
        x * (x > 1),
    ]
    for noise in lookalikes:
        decoder = SyncDecoder(name, qpsk=True)
        assert not len(through(decoder, [noise]))
        assert not decoder.locks


def test_noise_is_no_named_code(rng):
    assert identify(rng.standard_normal(40_000)) is None
    assert identify([1.0, -2.0]) is None


@pytest.mark.parametrize(
    "name", ["171,133", "35,23", "k9", "165,133i,171", "wifi:5/6", "k3", "cassini"]
)
def test_identify_finds_orders_and_inversions(rng, name):
    symbols = np.append(rng.standard_normal(10_001), transmit(rng, name, framed(rng, 12)))
    assert identify(-symbols) == Code(name)


def test_weak_signals_hold_their_lock(rng):
    decoder = SyncDecoder("ccsds")
    bits = through(decoder, [transmit(rng, "ccsds", framed(rng, 200), 2.0)])
    assert (decoder.locks, len(bits)) == (1, 400_060)
    assert decoder.quality.ebn0_db == pytest.approx(2.0, abs=0.2)


def test_markers_with_errors_and_in_odd_lengths(rng):
    frames = framed(rng, 10, 1003)
    frames[:, [1, 9, 20]] ^= 1
    decoder = SyncDecoder("ccsds", marker=MARKER)
    bits = through(decoder, [-transmit(rng, "ccsds", np.append(bits_of("0110100"), frames))])
    assert np.array_equal(bits[: frames.size], frames.ravel())
    assert decoder.framer.markers == 10


def test_a_marker_is_found_at_every_place():
    for place in range(130):
        framer = Framer(MARKER)
        assert np.array_equal(
            np.append(framer.push(np.pad(MARKER_BITS, (place, 0))), framer.restart()), MARKER_BITS
        )


def test_differential_needs_no_polarity(rng):
    frames = framed(rng, 5)
    symbols = transmit(rng, "ccsds", np.bitwise_xor.accumulate(frames.ravel()))
    for sign in (1, -1):
        bits = through(SyncDecoder("ccsds", differential=True), chunks(rng, sign * symbols, 999))
        assert text(frames.ravel()[1:]) in text(bits)


def test_short_and_empty_input(rng):
    frames = framed(rng, 1, 200)
    bits = through(SyncDecoder("ccsds", marker=MARKER), [transmit(rng, "ccsds", frames)])
    assert np.array_equal(bits[:200], frames[0])
    assert not len(through(SyncDecoder("ccsds"), [[], [1.0, -1.0]]))
