import numpy as np
import pytest
from scipy import special, stats

from dfree.channel import (
    AWGN,
    BEC,
    BSC,
    GilbertElliott,
    Interleaver,
    Modulation,
    Quantiser,
    Rayleigh,
    Rice,
)
from dfree.channel.draws import Draws, Purpose, philox
from dfree.channel.modulation import MODULATIONS

# The Philox4x32-10 known answers that Random123 publishes: counter, key, output.
KNOWN_ANSWERS = [
    ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]


def within(count, trials, p, sigmas=4.5):
    return abs(count - trials * p) <= sigmas * np.sqrt(trials * p * (1 - p)) + 0.5


def standard_noise(draws, frames, length):
    return (AWGN(0.0).send(np.zeros((frames, length), np.uint8), draws) - 4) / 8**0.5


@pytest.mark.parametrize("case", KNOWN_ANSWERS)
def test_philox_known_answers(case):
    counter, key, output = ([int(word, 16) for word in text.split()] for text in case)
    assert philox(counter, key) == output


def test_the_vector_generator_is_philox():
    key, frame = 0x299F31D0A4093822, 0x1_0000_0005
    words = Draws(key, frame - 1).uniform(Purpose.TILT, 2, 256)[1] * 2**32 - 0.5
    for place in range(64):
        expected = philox([place, Purpose.TILT, 5, 1], [key & 0xFFFFFFFF, key >> 32])
        assert words.reshape(2, 4, 32)[place // 32, :, place % 32].tolist() == expected


def test_noise_is_normal_and_white_out_to_the_tails():
    noise = standard_noise(Draws(1), 1, 1 << 20)[0]
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    for lag in (1, 32, 64, 96, 128):
        assert abs(np.corrcoef(noise[lag:], noise[:-lag])[0, 1]) < 4.5e-3
        assert abs(np.corrcoef(noise[lag:] ** 2, noise[:-lag] ** 2)[0, 1]) < 4.5e-3
    tails = []
    for i in range(100):
        noise = standard_noise(Draws(2, 4 * i), 4, 1 << 20)
        tails += noise[np.abs(noise) > 4].tolist()
    for edge in (4, 4.5, 5, 5.5):
        for sign in (1, -1):
            assert within((sign * np.array(tails) > edge).sum(), 400 << 20, special.ndtr(-edge))


def test_the_smallest_uniforms_get_more_bits():
    words = Draws(3).uniform(Purpose.NOISE, 1, 1 << 23).reshape(-1, 4, 32) * 2**32 - 0.5
    block, lane = np.unravel_index(words[:, 0].argmin(), (len(words), 32))
    more = philox([int(32 * block + lane), Purpose.NOISE + 1, 0, 0], [3, 0])[0]
    uniform = (words[block, 0, lane] + (more + 0.5) / 2**32) / 2**32
    pair = standard_noise(Draws(3), 1, 1 << 23).reshape(-1, 4, 32)[block, :2, lane]
    assert words[block, 0, lane] < 4096
    assert np.sum(pair**2) == pytest.approx(-2 * np.log(uniform), rel=1e-6)


CHANNELS = [
    AWGN(1.0, modulation="64qam"),
    Rice(3.0, 2, 7),
    BSC(0.1),
    BEC(0.2),
    GilbertElliott(0.1, 0.2),
]


@pytest.mark.parametrize("channel", CHANNELS)
def test_a_frame_does_not_depend_on_its_batch(channel):
    bits = Draws(5).bits(6, 2101)
    assert np.array_equal(bits[4:], Draws(5, 4).bits(2, 2101))
    assert np.array_equal(channel.send(bits, Draws(5))[3], channel.send(bits[3:4], Draws(5, 3))[0])
    assert np.array_equal(channel(bits, rng=1), channel(bits, np.random.default_rng(1)))
    assert not np.array_equal(channel(bits, rng=1), channel(bits, rng=2))
    assert channel(np.zeros((2, 0, 3), int)).shape == (2, 0, 3)


def test_error_rates_meet_the_textbook():
    assert AWGN(6.0).error_rate() == pytest.approx(2.388e-3, rel=1e-3)
    assert Rayleigh(10.0).error_rate() == pytest.approx((1 - (10 / 11) ** 0.5) / 2)
    q = special.ndtr(-np.sqrt(10 / 5) * np.array([1, 3, 5]))
    assert AWGN(10.0, modulation="16qam").error_rate() == pytest.approx(q @ [3, 2, -1] / 4)


@pytest.mark.parametrize("modulation", MODULATIONS)
@pytest.mark.parametrize("kind", [AWGN, Rayleigh, Rice])
def test_uncoded_errors_match_the_closed_form(rng, kind, modulation):
    channel = kind(3.0 * MODULATIONS[modulation] - 2, modulation=modulation, max_log=True)
    bits = rng.integers(0, 2, (100, 4800), np.uint8)
    errors = ((channel(bits, rng) < 0) != bits).sum()
    assert within(errors, bits.size, channel.error_rate(), 7)


@pytest.mark.parametrize(
    "channel", [AWGN(2.0), Rayleigh(9.0, modulation="16qam"), AWGN(5.0, modulation="8psk")]
)
def test_llrs_know_their_own_error_rate(rng, channel):
    bits = rng.integers(0, 2, 600_000, np.uint8)
    llr = channel(bits, rng)
    assert within(((llr < 0) != bits).sum(), bits.size, special.expit(-abs(llr)).mean(), 6)


@pytest.mark.parametrize("name", MODULATIONS)
def test_llrs_equal_a_direct_sum(rng, name):
    modulation = Modulation(name)
    points, width = modulation.points, modulation.bits
    labels = np.arange(len(points))[:, None] >> np.arange(width)[::-1] & 1
    assert np.allclose(modulation.map(labels.ravel()), points)
    assert np.mean(abs(points) ** 2) == pytest.approx(1)
    distance = abs(points[:, None] - points) + 9 * np.eye(len(points))
    for a, b in np.argwhere(distance < distance.min() * 1.01):
        assert (labels[a] != labels[b]).sum() == 1
    y, gain = rng.standard_normal((2, 37, 2)) @ [1, 1j]
    scores = -10 * abs(y[:, None] - gain[:, None] * points) ** 2
    for max_log, total in ((False, special.logsumexp), (True, np.max)):
        direct = [
            total(scores[:, b == 0], axis=1) - total(scores[:, b == 1], axis=1) for b in labels.T
        ]
        llr = modulation.demap(y, 10.0, gain, max_log)
        assert np.allclose(llr, np.transpose(direct).ravel(), rtol=1e-5, atol=5e-5)


def test_block_fading_holds_its_gain():
    gain = np.sqrt(Rayleigh(80.0, block=10)(np.zeros((2000, 25), int), rng=1) / 4e8)
    assert np.allclose(gain[:, 10:20], gain[:, 10:11], atol=1e-3)
    assert abs(np.corrcoef(gain[:, 9], gain[:, 10])[0, 1]) < 0.1
    assert stats.kstest(gain[:, 24] ** 2, "expon").pvalue > 1e-3


def test_a_tied_word_is_settled_by_more_bits():
    word = int(Draws(3).uniform(Purpose.NOISE, 1, 1)[0, 0] * 2**32) >> 1
    share = philox([0, Purpose.NOISE + 1, 0, 0], [3, 0])[0] / 2**32
    sent = np.zeros((1, 1), np.uint8)
    flips = [
        BSC((word + share + nudge) / 2**31).send(sent, Draws(3))[0, 0] for nudge in (-1e-4, 1e-4)
    ]
    assert flips == [0, 1]


@pytest.mark.parametrize("p", [0.0, 1e-5, 0.3, 1.0])
def test_flips_and_erasures_come_at_their_rate(rng, p):
    bits = rng.integers(0, 2, 3_000_001, np.uint8)
    assert within((BSC(p)(bits, rng) != bits).sum(), bits.size, p)
    llr = BEC(p)(bits, rng)
    assert within((llr == 0).sum(), bits.size, p)
    assert np.array_equal(llr[llr != 0], np.where(bits, -np.inf, np.inf)[llr != 0])


@pytest.mark.parametrize(("to_bad", "to_good"), [(0.01, 0.05), (0.9, 0.8)])
def test_burst_states_follow_their_chain(to_bad, to_good):
    bad = GilbertElliott(to_bad, to_good, 0, 1)(np.zeros((20_000, 150), int), rng=1) == 1
    for t in (0, 63, 64, 128, 149):
        assert within(bad[:, t].sum(), len(bad), to_bad / (to_bad + to_good))
    for before, after in ((bad[:, :-1], bad[:, 1:]), (bad[:, 63:128:64], bad[:, 64::64])):
        assert within((after & ~before).sum(), (~before).sum(), to_bad)
        assert within((before & ~after).sum(), before.sum(), to_good)


@pytest.mark.parametrize("bits", range(2, 9))
def test_quantiser_levels_follow_their_thresholds(bits):
    channel, sent = AWGN(0.0), np.zeros((3, 1001), np.uint8)
    quantiser, llr = channel.quantiser(bits), channel.send(sent, Draws(1))
    expected = quantiser.levels[np.searchsorted(quantiser.thresholds, llr)]
    assert np.array_equal(quantiser(llr), expected)
    assert np.array_equal(channel.send(sent, Draws(1), quantiser), expected)
    assert quantiser([np.inf, -np.inf]).tolist() == quantiser.levels[[-1, 0]].tolist()


def test_three_bit_step_is_near_the_textbook_half_sigma():
    for esn0_db in (-3.0, 0.0, 3.0):
        assert 0.45 < AWGN(esn0_db).quantiser(3).step / np.sqrt(8 * 10 ** (esn0_db / 10)) < 0.7


@pytest.mark.parametrize("text", ["block", "block:7", "block:5000", "random", "random:3"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_interleavers_permute_and_undo(rng, text, dtype):
    interleaver = Interleaver(text)
    for shape in ((1001,), (37, 1001), (20, 0)):
        values = rng.integers(0, 200, shape).astype(dtype)
        mixed = interleaver.interleave(values)
        assert np.array_equal(mixed, values[..., interleaver.order(shape[-1])])
        assert np.array_equal(interleaver.deinterleave(mixed), values)


@pytest.mark.parametrize(
    "make",
    [
        lambda: BSC(1.5),
        lambda: BEC(np.nan),
        lambda: Rice(0.0, k=1e38),
        lambda: AWGN(np.inf),
        lambda: AWGN(0, modulation="32qam"),
        lambda: AWGN(0)([0.5]),
        lambda: Rice(0, k=-1),
        lambda: Rayleigh(0, block=0),
        lambda: GilbertElliott.with_mean(0.6),
        lambda: Interleaver("block:0"),
        lambda: Quantiser(9, 1.0),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError):
        make()
