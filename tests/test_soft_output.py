import binascii
import json

import numpy as np
import plain
import pytest
from samples import noisy, random_code
from scipy.special import logsumexp

from dfree.codec import (
    CRC,
    Code,
    bcjr,
    bcjr_coded,
    beam_viterbi,
    crc_viterbi,
    encode,
    list_viterbi,
    viterbi,
)

KINDS = [((2,), 2), ((5,), 5), ((2, 0), 3), ((0,), 2)]
TERMINATIONS = ["zero", "truncate", "tailbite"]


def small_cases(rng, memories, outputs, termination):
    """Random codes, with every message and codeword, and three frames of LLRs."""
    for steps in (1, 3, 8 // len(memories), 7 // len(memories)):
        while True:
            code, length = random_code(rng, memories, outputs, termination), steps * len(memories)
            try:
                messages, words = plain.codebook(code, length)
                break
            except ValueError:  # no circular state
                continue
        yield code, messages, words, 3 * rng.standard_normal((3, words.shape[1]))


def marginals(scores, bits, max_log):
    total = np.max if max_log else logsumexp
    zero, one = (total(np.where(bits == b, scores[:, None], -np.inf), axis=0) for b in (0, 1))
    return zero - one


@pytest.mark.parametrize("max_log", [False, True])
@pytest.mark.parametrize("termination", TERMINATIONS)
@pytest.mark.parametrize(("memories", "outputs"), KINDS)
def test_bcjr_equals_enumeration(rng, memories, outputs, termination, max_log):
    for code, messages, words, llr in small_cases(rng, memories, outputs, termination):
        prior = rng.standard_normal(messages.shape[1])
        options = {"max_log": max_log, "length": len(prior)}
        plain_llr, with_prior = bcjr(code, llr, **options), bcjr(code, llr, prior=prior, **options)
        extrinsic = bcjr(code, llr, prior=prior, extrinsic=True, **options)
        coded = bcjr_coded(code, llr, prior=prior, **options)
        for i, row in enumerate(llr):
            scores = -plain.cost(words, row)
            assert np.allclose(plain_llr[i], marginals(scores, messages, max_log)), code
            scores = scores - plain.cost(messages, prior)
            assert np.allclose(with_prior[i], marginals(scores, messages, max_log))
            assert np.allclose(extrinsic[i] + prior, with_prior[i])
            assert np.allclose(coded[i] + row, marginals(scores, words, max_log)), code


@pytest.mark.parametrize("max_log", [False, True])
@pytest.mark.parametrize("termination", TERMINATIONS)
@pytest.mark.parametrize(("memories", "outputs"), KINDS[:3])
def test_a_known_bit_stays_out_of_its_own_extrinsic_value(
    rng, memories, outputs, termination, max_log
):
    for code, messages, words, llr in small_cases(rng, memories, outputs, termination):
        sent, options = rng.integers(len(words)), {"max_log": max_log, "length": messages.shape[1]}
        llr, prior = (
            np.where(rng.random(len(x)) < 0.4, np.inf * (1 - 2.0 * x), rng.standard_normal(len(x)))
            for x in (words[sent], messages[sent])
        )
        found = np.concatenate(
            [
                bcjr_coded(code, llr, prior=prior, **options),
                bcjr(code, llr, prior=prior, extrinsic=True, **options),
            ]
        )
        bits, values = np.hstack([words, messages]), np.concatenate([llr, prior])
        for i in range(len(values)):
            scores = -plain.cost(np.delete(bits, i, axis=1), np.delete(values, i))
            assert found[i] == pytest.approx(marginals(scores, bits[:, [i]], max_log)[0]), code


def test_unknown_start_and_end(rng):
    llr, (messages, words) = rng.standard_normal(12), plain.codebook(Code("13,15:truncate"), 9)
    expected = marginals(-plain.cost(words[:, 6:], llr), messages[:, 3:], False)
    assert np.allclose(bcjr("13,15", llr, unknown_start=True, unknown_end=True), expected)


@pytest.mark.parametrize("name", ["k4", "k7:3/4:truncate", "23,35,0/0,5,13:fb=23/13", "k11"])
@pytest.mark.parametrize("max_log", [False, True])
def test_pieces_and_checkpoints_equal_whole_frames(rng, name, max_log):
    _, llr = noisy(rng, name, (16, 3000), 1.3, np.float32)
    llr[0, 1000:3000] = 0  # the recursions forget nothing here
    together = bcjr(name, llr, max_log=max_log)
    assert together.dtype == np.float32
    assert np.allclose(bcjr(name, llr[:2], max_log=max_log), together[:2], atol=2e-3)
    assert np.allclose(bcjr(name, llr[3].astype(float), max_log=max_log), together[3], atol=2e-3)
    assert not max_log or np.array_equal(together[1:] < 0, viterbi(name, llr[1:]))


def test_known_bits_and_extreme_values(rng):
    message, llr = noisy(rng, "k5", 30_000, 0.7, np.float32)
    assert np.array_equal(bcjr("k5", llr * 1e6) < 0, viterbi("k5", llr))
    prior = np.where(np.arange(30_000) % 5 == 0, np.inf, 0) * (1 - 2.0 * message)
    assert np.array_equal(bcjr("k5", llr, prior=prior)[::5], prior[::5])
    assert np.isfinite(bcjr("k5", llr, prior=prior, extrinsic=True)).all()


@pytest.mark.parametrize("decode", [bcjr, lambda *given: list_viterbi(*given, 4)])
@pytest.mark.parametrize("name", ["k3", "k3:tailbite"])
def test_bad_input_is_refused(decode, name):
    with pytest.raises(ValueError, match="NaN at index 3"):
        decode(name, [1, 2, 3, np.nan] * 5)
    with pytest.raises(ValueError, match="fit no codeword"):
        decode(name, [np.inf] * 9 + [-np.inf] + [np.inf] * 10)


def test_an_empty_message_is_checked_too():
    with pytest.raises(ValueError, match="NaN at index 0"):
        bcjr("k3", [np.nan, 1, 1, 1])


def test_a_list_takes_the_largest_floats():
    messages, scores = list_viterbi("k3", np.full(6, 3e38, np.float32), 2)
    assert messages.tolist() == [[0], [1]]
    assert scores == pytest.approx([0, -15e38])


def test_voyager_soft_output(reference):
    facts = json.loads((reference / "captures" / "voyager1.json").read_text())
    symbols = np.fromfile(reference / "captures" / "voyager1.f32", "<f4")[1:]
    theirs = np.fromfile(reference / "captures" / "voyager1.bcjr.f32", "<f4")
    ours = bcjr(
        facts["code"],
        symbols * np.float32(-2 * 1.3079 / 0.5929**2),
        unknown_start=True,
        unknown_end=True,
    )
    assert np.abs(ours + theirs).max() < 1e-3


@pytest.mark.parametrize("termination", TERMINATIONS)
@pytest.mark.parametrize(("memories", "outputs"), KINDS)
def test_lists_equal_enumeration(rng, memories, outputs, termination):
    for code, messages, words, llr in small_cases(rng, memories, outputs, termination):
        llr[0] = np.sign(llr[0])
        found, scores = list_viterbi(code, llr, 40, length=messages.shape[1])
        count = min(40, len(messages))
        for i, row in enumerate(llr):
            assert np.allclose(scores[i, :count], np.sort(-plain.cost(words, row))[::-1][:count]), (
                code
            )
            assert np.allclose(scores[i, :count], -plain.cost(encode(code, found[i, :count]), row))
            assert len(np.unique(found[i, :count], axis=0)) == count
        assert (scores[:, count:] == -np.inf).all()


@pytest.mark.parametrize("code", ["k5", "23,35,0/0,5,13", "13,15:fb=13", "k7:3/4"])
@pytest.mark.parametrize("termination", TERMINATIONS)
def test_short_lists_and_crc_selection_equal_enumeration(rng, code, termination):
    """These lists end early, and leave out most start states of a tail-biting frame."""
    code, crc = Code(code).replace(termination=termination), CRC("crc3:3")
    messages = np.array(list(np.ndindex((2,) * 12)), np.uint8)
    words = encode(code, messages)
    llr = 1 - 2.0 * encode(code, crc.append(rng.integers(0, 2, (70, 9))))
    llr += 1.1 * rng.standard_normal(llr.shape)
    best = messages[np.argsort(plain.cost(words, llr[:, None]), axis=1)[:, :5]]
    assert np.array_equal(list_viterbi(code, llr, 5, length=12)[0], best)
    bits, passed = crc_viterbi(code, llr, crc, 5, length=12)
    good = crc.passes(best)
    assert np.array_equal(passed, good.any(axis=1))
    assert np.array_equal(bits, best[np.arange(70), good.argmax(axis=1), :9])
    assert good[:, 0].sum() < passed.sum()


def test_a_list_starts_with_viterbi(rng):
    _, llr = noisy(rng, "k7", (37, 500), 1.0)
    messages, scores = list_viterbi("k7", llr, 16)
    assert np.array_equal(messages[:, 0], viterbi("k7", llr))
    assert np.array_equal(scores, -plain.cost(encode("k7", messages), llr[:, None]))


def test_crc_agrees_with_the_standard_library():
    data = b"123456789, and enough more to pass one word"
    framed = CRC("crc16").append(np.unpackbits(np.frombuffer(data, np.uint8)))
    assert np.packbits(framed[-16:]).tobytes() == binascii.crc_hqx(data, 0).to_bytes(2)
    assert CRC("0x1021").passes([framed, np.roll(framed, 9)]).tolist() == [True, False]


def test_crc_selection_is_the_first_that_passes(rng):
    crc, messages = CRC("crc11:621"), rng.integers(0, 2, (300, 40))
    llr = 1 - 2.0 * encode("k5", crc.append(messages)) + rng.standard_normal((300, 110))
    bits, passed = crc_viterbi("k5", llr, crc, 16)
    listed, _ = list_viterbi("k5", llr, 16)
    good = crc.passes(listed)
    assert np.array_equal(passed, good.any(1))
    assert np.array_equal(bits, listed[np.arange(300), good.argmax(1), :40])
    assert good[:, 0].mean() + 0.1 < passed.mean() < 1


@pytest.mark.parametrize("termination", ["zero", "truncate"])
@pytest.mark.parametrize(("memories", "outputs"), [((9,), 2), ((5, 4), 3)])
def test_a_beam_that_holds_every_path_is_exact(rng, memories, outputs, termination):
    for code, messages, words, llr in small_cases(rng, memories, outputs, termination):
        decoded = beam_viterbi(code, llr, 256, length=messages.shape[1])
        assert np.allclose(
            plain.cost(encode(code, decoded), llr), plain.cost(words[:, None], llr).min(0)
        )


@pytest.mark.parametrize("ending", ["zero", "truncate", "tailbite", "fb=21262405517"])
def test_a_beam_decodes_constraint_length_32(rng, ending):
    name = f"21262405517,34217103047:{ending}"
    messages, llr = noisy(rng, name, (20, 150), 0.55, np.float32)
    assert (beam_viterbi(name, llr, 512) == messages)[:, :140].all(1).mean() >= 0.9


def test_a_wider_beam_comes_closer_to_viterbi(rng):
    _, llr = noisy(rng, "k9", (100, 100), 0.85)
    same = [
        (beam_viterbi("k9", llr, width) == viterbi("k9", llr)).all(1).mean()
        for width in (4, 32, 200, 256)
    ]
    assert same[0] < same[1] < same[2] <= same[3] == 1
