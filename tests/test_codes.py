import json
import pickle
import time

import komm
import numpy as np
import pytest
from commpy.channelcoding import Trellis, conv_encode
from hypothesis import given
from hypothesis import strategies as st
from samples import random_code

from dfree import codec
from dfree.codec import Code, encode, viterbi
from dfree.codec.names import NAMES

EVERY_NAME = [f"{name}:{variant}" for name in NAMES for variant in NAMES[name]]


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("k3", "7,5:zero"),
        (" K7 ", "171,133:zero"),
        ("171, 133i", "171,133i:zero"),
        ("k7:3/4", "171,133:p=110110:zero"),
        ("wifi:3/4:truncate", "133,171:p=111001:truncate"),
        ("ccsds:2/3", "171,133:p=1101:zero"),
        ("lte", "133,171,165:tailbite"),
        ("lte:zero", "133,171,165:zero"),
        ("13,15:truncate:fb=13", "13,15:fb=13:truncate"),
        ("23,35,0/0,5i,13:p=111", "23,35i,0/0,5,13:zero"),
        ("uncoded", "uncoded:zero"),
    ],
)
def test_canonical_text(text, canonical):
    code = Code(text)
    assert str(code) == canonical
    assert {code, Code(canonical), Code(code.short), pickle.loads(pickle.dumps(code))} == {code}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((171, 133), "cannot be told apart"),
        (0o171, "cannot be told apart"),
        ("191,133", "8 or a 9"),
        ("554,744", "133,171"),
        ("", "not an octal number"),
        ("ccdss", "Did you mean ccsds"),
        ("k7:4/5", "comes as 1/2"),
        ("7,5/3", "rows differ"),
        ("0,0", "never sent"),
        ("7,5:p=1000", "rate must be"),
        ("7,5:p=12", "0s and 1s"),
        ("k7:3/4:p=1110", "punctured twice"),
        ("7,5:zero:truncate", "twice"),
        ("13,15:fb=7", "narrower"),
        ("7,5:tail", "no modifier"),
        ("1" * 12 + ",3", "K = 32"),
    ],
)
def test_bad_codes_name_their_cause(text, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Code(text)


def test_a_code_cannot_be_changed():
    with pytest.raises(AttributeError):
        Code("k7").termination = "truncate"


PIECES = [
    "7",
    "5",
    "13",
    "171",
    "0",
    "1",
    "9",
    "i",
    ",",
    ",",
    "/",
    ":",
    ":p=",
    ":fb=",
    "110",
    " ",
    "k7",
    "lte",
]
PIECES += [":3/4", ":truncate", ":tailbite", "-", "٧", "77777777777"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=12))
def test_any_text_is_a_working_code_or_a_clear_error(text):
    try:
        code = Code(text)
        message = np.ones(5 * code.inputs, int)
        coded = encode(code, message)
    except ValueError as error:
        assert "not a code" in str(error) or "no circular state" in str(error)
        return
    assert Code(str(code)) == code
    assert len(coded) == code.coded_length(len(message))


def test_lengths_at_any_puncturing(rng):
    for _ in range(50):
        code = random_code(rng, [2], 3, punctured=True)
        for symbols in range(40):
            assert list(code.steps_for(symbols)) == [
                t for t in range(500) if code.sent(t) == symbols
            ]


def test_every_name_has_its_rate_and_is_sound():
    for name in EVERY_NAME:
        variant = name.partition(":")[2]
        assert variant.startswith("p") or Code(name).rate == pytest.approx(eval(variant))
        assert not codec.is_catastrophic(name)


def test_standards_and_best_codes(reference):
    def mother(code):
        return sorted(code.generators[0])

    named = {Code(name).replace(termination="zero") for name in EVERY_NAME}
    for row in json.loads((reference / "standards.json").read_text())["codes"]:
        assert Code(row["code"]) in named
        assert row["free_distance"] in (None, codec.spectrum(row["code"], 1).free_distance)
    for row in json.loads((reference / "best_codes.json").read_text())["rows"]:
        code = Code(row["code"])
        assert mother(Code(f"k{code.constraint_length}:{code.rate}")) == mother(code)


def test_numbers_from_other_tools():
    k7 = Code("171,133")
    assert codec.from_matlab(7, [171, 133]) == codec.from_libfec([0x4F, 0x6D]) == k7
    assert codec.from_sionna(["1111001", "1011011"], terminate=True) == k7
    assert codec.from_sionna(["1011", "1101"], rsc=True) == Code("13,15:fb=13:truncate")
    assert codec.from_gnuradio([-109, 79]) == Code("voyager")
    assert codec.from_matlab([5, 4], [[23, 35, 0], [0, 5, 13]]) == Code("23,35,0/0,5,13")
    assert codec.from_matlab(5, [37, 33], 37) == Code("37,33:fb=37")
    assert encode(codec.from_matlab(3, [3, 1]), [1]).tolist() == [0, 0, 1, 0, 1, 1]
    with pytest.raises(ValueError, match="as MATLAB does"):
        codec.from_matlab(7, [0o171, 0o133])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: Trellis(np.array([6]), np.array([[0o171, 0o133]]), polynomial_format="Matlab"),
        lambda: Trellis(np.array([2, 1]), np.array([[5, 7, 0], [0, 2, 3]])),
        lambda: Trellis(np.array([2]), np.array([[1, 7]]), 5, "rsc"),
    ],
)
def test_a_commpy_trellis_encodes_the_same(rng, make):
    message = rng.integers(0, 2, 60)
    ours = encode(codec.from_commpy(make(), "truncate"), message)
    assert np.array_equal(ours, conv_encode(message, make(), "cont")[: len(ours)])


@pytest.mark.parametrize("name", ["k7", "23,35,0/0,5,13", "13,15:fb=13"])
def test_spellings_work_in_their_tools(rng, name):
    message, spelt = rng.integers(0, 2, 60), codec.spellings(name)
    theirs = eval(spelt["komm"], vars(komm))
    for mode in ("zero-termination", "tail-biting"):
        block = komm.TerminatedConvolutionalCode(theirs, 60 // Code(name).inputs, mode)
        assert np.array_equal(
            viterbi(codec.from_komm(block), block.encode(message), hard=True), message
        )
    assert codec.from_komm(theirs) == Code(name)
    if "CommPy" in spelt:
        assert codec.from_commpy(eval(spelt["CommPy"])) == Code(name)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: viterbi("1234567,7654321", np.ones(10**6)),
        lambda: codec.StreamDecoder("1234567,7654321"),
        lambda: codec.spectrum("1234567,7654321"),
        lambda: codec.spectrum("k7", 10**9),
        lambda: codec.list_viterbi("k7", np.ones(100), 10**9),
        lambda: codec.list_viterbi("k16", np.ones(10**6), 4),
        lambda: codec.beam_viterbi("k7", np.ones(100), 10**9),
        lambda: codec.search_codes(12, "1/4"),
        lambda: codec.search_puncturing("k7", "31/32"),
        lambda: codec.frame_weights("k7", 10**6),
        lambda: Code("7,5:p=" + "110" * 10**5),
    ],
)
def test_limits_refuse_at_once(attempt):
    began = time.process_time()
    with pytest.raises(ValueError, match=r"limit|too many"):
        attempt()
    assert time.process_time() - began < 2
