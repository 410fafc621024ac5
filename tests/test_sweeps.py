import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from dfree.channel import AWGN, GilbertElliott
from dfree.sim import load, sweep, union_bound
from dfree.sim.compare import uncoded_ber
from dfree.sim.ranges import numbers


def counts(results):
    return [point.counts for point in results]


def agree(a, b, rate="ber", stretch=1.8):
    """Whether two estimates differ by less than about 3.5 standard errors."""
    a, b = sorted([a.estimate(rate), b.estimate(rate)])
    return b.value - a.value <= stretch * math.hypot(a.high - a.value, b.value - b.low)


def test_uncoded_bpsk_at_6_db():
    for point in sweep("uncoded", 6, decision="soft,hard,soft3", method="plain", precision=0.01):
        assert point.ber == pytest.approx(2.39e-3, rel=0.02)
        assert (point.esn0_db, point.stop) == (6, "precision")


def test_eb_n0_charges_the_tail_puncturing_crc_and_modulation():
    (point,) = sweep("k7:3/4", 3, frame_bits=40, crc="crc8", modulation="16qam", frames=1)
    assert point.esn0_db == pytest.approx(3 + 10 * math.log10(40 / (72 / 4)))
    assert sweep("1,1,1,1/0,3,1,2/0,2,5,5", 9, frames=1)[0].frame_bits == 2049


@pytest.mark.parametrize("method", ["plain", "importance"])
def test_counts_do_not_depend_on_the_workers(method):
    runs = [
        sweep(["k3", "k5:2/3"], [2, 5.5], decision="soft,hard", method=method, workers=n)
        for n in (1, 2, 7)
    ]
    assert counts(runs[0]) == counts(runs[1]) == counts(runs[2])
    assert counts(runs[0]) != counts(
        sweep(["k3", "k5:2/3"], [2, 5.5], decision="soft,hard", method=method, seed=1)
    )
    assert all(point.estimate().precision <= 0.1 for point in runs[0])


def test_a_point_out_of_reach_is_an_upper_limit(tmp_path):
    (point,) = sweep("k7", 12, method="plain", max_seconds=0.1, out=tmp_path / "r.csv")
    assert (point.stop, point.bit_errors, point.ber_low) == ("time", 0, 0)
    assert math.isnan(point.ber) and 0 < point.ber_high < 1e-3
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert row["ber"] == row["fer"] == ""


@pytest.mark.parametrize(
    ("code", "ebn0_db", "options"),
    [
        ("k7", 2, {"method": "plain", "frames": 25}),  # about ten wrong frames
        ("k7", 4, {"method": "plain", "frames": 5000}),  # the same, but rare
        ("k7", 2.5, {"method": "plain", "precision": 0.2}),
        ("k7", 0, {"method": "plain", "frames": 10}),
        ("k5", 7, {"method": "importance", "frames": 300}),
        ("k5", 7, {"method": "importance", "decision": "hard", "precision": 0.2}),
    ],
)
def test_intervals_cover_the_truth(code, ebn0_db, options):
    common = {"frame_bits": 512, "decision": options.get("decision", "soft")}
    (truth,) = sweep(code, ebn0_db, **common, precision=0.008, max_seconds=100, seed=10**6)
    points = [
        sweep(code, ebn0_db, **common | options, seed=seed, workers=1)[0] for seed in range(500)
    ]
    assert 0.92 <= np.mean([p.ber_low <= truth.ber <= p.ber_high for p in points]) <= 0.99
    assert np.mean([p.fer_low <= truth.fer <= p.fer_high for p in points]) >= 0.92


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("k7", {"ebn0_db": [0, 2.2, 2.8, 4], "frame_bits": 1024}),
        ("k5", {"ebn0_db": [4.3, 4.9], "decision": "hard,soft2,soft3,soft8"}),
        ("k5", {"p": [0.015, 0.06]}),
        ("ccsds", {"ebn0_db": 4}),
        ("k5:3/4", {"ebn0_db": [3, 5.5], "decision": "soft,hard", "frame_bits": 127}),
        ("13,15:fb=13", {"ebn0_db": 5.5}),
        ("23,35,0/0,5,13", {"ebn0_db": 4.5}),
        ("k5:truncate", {"ebn0_db": [2, 8], "decision": "soft,hard"}),
        ("k5:tailbite", {"ebn0_db": [2, 5], "frame_bits": [12, 100]}),
        ("k5", {"ebn0_db": [2, 5], "depth": [0, 5, 12, 60], "decision": "soft,hard"}),
        ("k3:2/3:truncate", {"ebn0_db": 7, "depth": 6}),
        ("k3", {"ebn0_db": [5, 11], "channel": "rayleigh", "decision": "soft,hard,soft3"}),
        ("k5", {"p": [0.2, 0.4], "channel": "bec"}),
        ("k3", {"ebn0_db": 6, "modulation": "qpsk", "decoder": "max-log"}),
        ("uncoded", {"ebn0_db": 9}),
    ],
)
def test_importance_agrees_with_plain_sampling(code, options):
    options = {"frame_bits": 128, "precision": 0.07, "max_seconds": 60} | options
    tilted = sweep(code, **options, method="importance")
    for a, b in zip(sweep(code, **options, method="plain"), tilted, strict=True):
        assert agree(a, b) and agree(a, b, "fer"), (a, b)
    assert "importance" in tilted["method"]


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("k9", {"ebn0_db": 10}),
        ("k7:3/4", {"ebn0_db": 20}),
        ("k3", {"ebn0_db": 12, "frame_bits": 140_000}),
        ("k3", {"ebn0_db": 13, "decision": "hard"}),
        ("k5", {"ebn0_db": 30, "channel": "rayleigh"}),
        ("k5", {"p": 1e-4, "channel": "bec"}),
    ],
)
def test_at_high_snr_the_estimate_meets_the_union_bound(code, options):
    (point,) = sweep(
        code, **options, precision=0.2 if "frame_bits" in options else 0.05, max_seconds=60
    )
    assert point.method == "importance" and point.ber < 1e-13
    assert point.ber == pytest.approx(
        union_bound(code, **{"frame_bits": 2048} | options), rel=2 * point.estimate().precision
    )


def test_other_terminations_reach_low_error_rates():
    (last_bit,) = sweep("k7:truncate", 14, frame_bits=100, precision=0.05)
    assert last_bit.fer == pytest.approx(special.ndtr(-((2 * 10**1.4) ** 0.5)), rel=0.1)
    (circular,) = sweep("lte", 9, frame_bits=64, precision=0.05)
    assert circular.ber == pytest.approx(union_bound("lte", 9), rel=0.1)


@pytest.mark.parametrize(
    "options",
    [{"modulation": "16qam"}, {"channel": "rayleigh:block=8"}, {"beam": 2}, {"decoder": "bcjr"}],
)
def test_importance_is_not_used_where_it_is_invalid(options):
    assert sweep("k3", 9, frames=10, method="importance", **options)[0].method == "plain"


def read_curve(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(lines)]


@pytest.mark.parametrize(
    ("name", "code", "options"),
    [
        ("aff3ct_k7_64_bits", "k7", {"frame_bits": 64}),
        (
            "aff3ct_rsc_k5_1024_bits",
            "23,33:fb=23",
            {"frame_bits": 1024, "decoder": "viterbi,max-log"},
        ),
        ("aff3ct_k7_list16_crc32", "k7", {"frame_bits": 32, "crc": "04C11DB7", "list_size": 16}),
        ("tailbiting_k9_64_bits", "515,677:tailbite", {"frame_bits": 64, "precision": 0.2}),
    ],
)
def test_published_curves(reference, name, code, options):
    rows = {row["ebn0_db"]: row for row in read_curve(reference / "curves" / f"{name}.csv")}
    for point in sweep(code, list(rows), **options, max_seconds=20):
        row = rows[point.ebn0_db]
        theirs = 2 / math.sqrt(row.get("frame_errors", 100))
        assert point.esn0_db == pytest.approx(row.get("esn0_db", point.esn0_db), abs=0.006)
        for rate in {"ber", "fer"} & row.keys():
            allowed = point.estimate(rate).precision + theirs * (1.4 if rate == "ber" else 1)
            assert abs(math.log(getattr(point, rate) / row[rate])) < 1.2 * allowed, (point, row)


def test_uncoded_links_match_their_closed_forms():
    modulations = "bpsk,qpsk,8psk,16qam,64qam,256qam"
    common = {"precision": 0.02, "frame_bits": 2400, "method": "plain"}
    points = [
        *sweep(
            "uncoded",
            8,
            channel=["awgn", "rayleigh", "rice:k=4,block=10"],
            modulation=modulations,
            demapper="max-log",
            **common,
        )
    ]
    points += sweep(
        "uncoded",
        p=0.05,
        channel=["bsc", "bec", "gilbert:burst=30"],
        interleaver="random",
        **common,
    )
    for point in points:
        assert point.ber == pytest.approx(uncoded_ber(point.link, *point.level), rel=0.04), point


def test_interleaving_tames_short_bursts():
    channel = GilbertElliott.with_mean(0.04, burst=6)
    options = {"p": 0.04, "precision": 0.03, "frame_bits": 8192}
    bare, block, shuffled = sweep(
        "k7", channel=channel.text, interleaver="none,block,random", **options
    )
    (memoryless,) = sweep("k7", **options)
    assert [block.ber, shuffled.ber] == pytest.approx([memoryless.ber] * 2, rel=0.2)
    assert bare.ber > 5 * memoryless.ber


def test_decoders_rank_as_they_should():
    options = {"ebn0_db": 1.5, "frame_bits": 100, "frames": 3000, "crc": "crc16"}
    viterbi, exact, max_log, listed, beam = sweep(
        "k5", decoder="viterbi,bcjr,max-log,list,beam", beam=3, **options
    )
    assert exact.ber < viterbi.ber == max_log.ber < beam.ber
    assert listed.fer < 0.7 * viterbi.fer
    assert (listed.list_size, beam.beam, viterbi.beam) == (8, 3, None)
    assert agree(*sweep("k5", p=0.05, decoder="viterbi,bcjr", frames=100), stretch=3)


def noisy_wire(coded, esn0_db, rng):
    return AWGN(esn0_db)(coded, rng)


def test_a_users_channel_runs_resumes_and_is_named(tmp_path):
    options = {"channel": noisy_wire, "decision": "soft,hard,soft4", "out": tmp_path / "r.csv"}
    sweep("k3", 3, precision=0.3, **options)
    resumed = sweep("k3", 3, precision=0.05, **options)
    assert counts(resumed) == counts(sweep("k3", 3, precision=0.05, **options | {"out": None}))
    assert all(map(agree, resumed, sweep("k3", 3, decision="soft,hard,soft4")))
    assert set(load(tmp_path / "r.csv")["channel"]) == {"user:noisy_wire"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codes": "6,5"}, "6,5 is catastrophic"),
        ({"ebn0_db": None}, "exactly one"),
        ({"ebn0_db": "0:10"}, "start:step:stop"),
        ({"ebn0_db": "0:10:1"}, "never steps"),
        ({"ebn0_db": "0:1e-9:10"}, "limit"),
        ({"ebn0_db": range(5000), "decision": "soft,hard,soft3"}, "limit"),
        ({"ebn0_db": float("nan")}, "takes numbers"),
        ({"ebn0_db": None, "p": 0.7}, "at most 0.5"),
        ({"channel": "bec"}, "give p"),
        ({"channel": "rice:q=3"}, "rice:k=1"),
        ({"channel": "bsc", "modulation": "qpsk"}, "carries bits"),
        ({"channel": lambda *_: 0}, "channel_name"),
        ({"channel": lambda coded, *_: coded[:, 1:] - 0.5, "channel_name": "x"}, "returned shape"),
        ({"channel": lambda coded, *_: (1 - 2 * coded) * 1.0, "channel_name": "x"}, "wraps"),
        ({"crc": "0x11021"}, "width"),
        ({"decision": "soft9"}, "no decision"),
        ({"frame_bits": 10**9}, "limit"),
        ({"codes": "23,35,0/0,5,13", "frame_bits": 101}, "2 bits a step"),
        ({"codes": "13,15:fb=13:tailbite", "frame_bits": 70}, "no circular state"),
        ({"codes": "lte", "depth": 30}, "no traceback window"),
        ({"decoder": "bcjr", "depth": 30}, "not in use"),
        ({"list_size": 4}, "needs a crc"),
        ({"frames": 10, "precision": 0.1}, "only one"),
        ({"precision": 10}, "fraction"),
        ({"workers": 0}, "1 or more"),
        ({"seed": -1}, "0 or more"),
        ({"decisions": "hard"}, "decisions"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sweep(**{"codes": "k3", "ebn0_db": 1} | options)


def test_ranges_include_their_stop():
    assert numbers("-0.3:0.1:0.3", "x") == [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]
    assert numbers("3:-1:1, 2, 1e-3", "x") == [3, 2, 1, 0.001]
    assert numbers(np.arange(2), "x") == [0, 1]


@given(
    st.lists(st.sampled_from([*"0159.-:,e ", "nan", "inf", "e308", "e-320"]), max_size=9).map(
        "".join
    )
)
def test_any_range_gives_numbers_or_a_clear_error(text):
    try:
        values = numbers(text, "ebn0")
    except ValueError as error:
        assert str(error).startswith("ebn0")
    else:
        assert 0 < len(values) <= 10_000 and np.isfinite(values).all()


def test_results_for_notebooks():
    results = sweep(["k3", "k5"], [1, 2], decision="soft,hard", frames=64)
    chosen = results.select(code="23,35", decision="hard")
    assert chosen["ebn0_db"].tolist() == [1, 2]
    assert chosen["ber"].tolist() == [point.ber for point in results[6:]]
    assert len(results.select(ebn0_db=[1, 7])) == len(results.curves()) == 4
    assert results.to_pandas().groupby("decision")["frames"].sum().tolist() == [256, 256]
    assert "k5, hard" in repr(results)
