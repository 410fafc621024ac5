import json

import numpy as np
import plain
import pytest
from commpy.channelcoding import Trellis, conv_encode, viterbi_decode
from samples import bits_of, noisy, random_code

from dfree.codec import Code, encode, viterbi, viterbi_details


def test_impulse_response_is_in_matlab_order():
    assert np.array_equal(encode("171,133", [1]), bits_of("11101111000111"))


def test_ccsds_inverts_its_second_output():
    assert encode("ccsds:truncate", [0, 0, 0]).tolist() == [0, 1, 0, 1, 0, 1]


def test_punctured_hard_round_trip(rng):
    message = rng.integers(0, 2, 300)
    coded = encode("wifi:3/4:truncate", message)
    assert len(coded) == 400
    assert np.array_equal(viterbi("wifi:3/4:truncate", coded, hard=True), message)


@pytest.mark.parametrize(
    ("memories", "outputs"),
    [
        ([0], 1),
        ([2], 2),
        ([6], 3),
        ([31], 2),
        ([20], 16),
        ([4, 3], 3),
        ([1, 0, 5], 5),
        ([2] * 8, 32),
    ],
)
def test_encoder_equals_the_plain_shift_register(rng, memories, outputs):
    terminations = ["zero", "truncate"] + ["tailbite"] * (sum(memories) < 8)
    for termination in terminations:
        for steps in (0, 1, 2, 31, 32, 33, 100):
            code = random_code(rng, memories, outputs, termination)
            messages = rng.integers(0, 2, (2, steps * len(memories)))
            try:
                expected = [plain.encode(code, message) for message in messages]
            except ValueError:  # the plain search found no circular state, or several
                with pytest.raises(ValueError, match="no circular state"):
                    encode(code, messages)
                continue
            assert np.array_equal(encode(code, messages), expected), code


@pytest.mark.parametrize("bits", [[0, 2], [0.5], [-1], [np.nan], [[0, 1], [1, 257]]])
def test_only_bits_are_encoded(bits):
    with pytest.raises(ValueError, match="must be 0 or 1"):
        encode("k7", bits)


def test_a_part_step_is_refused():
    with pytest.raises(ValueError, match="2 bits a step"):
        encode("23,35,0/0,5,13", [1, 0, 1])


def test_agreement_with_scikit_commpy(rng):
    theirs = Trellis(np.array([4]), np.array([[0o31, 0o27]]))  # 23,35 with the bits reversed
    message, llr = noisy(rng, "23,35", 150, 1.1, float)
    assert np.array_equal(encode("23,35", message), conv_encode(message, theirs))
    # scikit-commpy ends at the best state, and its window starts to slide at its last step.
    decoded = viterbi_decode(-llr, theirs, tb_depth=155, decoding_type="unquantized")
    assert np.array_equal(viterbi("23,35:truncate", llr)[:140], decoded[:140])
    assert (decoded[:150] != message).any()


def test_every_outside_vector(reference):
    paths = sorted((reference / "vectors").glob("*.json"))
    assert len(paths) >= 18
    for path in paths:
        vectors = json.loads(path.read_text())
        code = Code(vectors["code"])
        for case in vectors["cases"]:
            if "received_bits" in case:
                decoded = viterbi_details(code, bits_of(case["received_bits"]), hard=True)
                assert decoded.metric == case["hamming_distance"], path.name
                continue
            message, coded = bits_of(case["input_bits"]), bits_of(case["coded_bits"])
            assert np.array_equal(encode(code, message), coded), path.name
            decoded = viterbi(code, coded, hard=True, length=len(message))
            assert np.array_equal(encode(code, decoded), coded), path.name
