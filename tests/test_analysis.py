import json
import math

import numpy as np
import plain
import pytest
from samples import random_code
from scipy import integrate, special, stats

from dfree import codec, sim
from dfree.codec import Code, spectrum
from dfree.sim import sweep, union_bound


def test_published_spectra(reference):
    for row in json.loads((reference / "spectra.json").read_text())["rows"]:
        found = spectrum(row["code"], 20)
        assert found.free_distance == row["free_distance"], row
        for key in ("events", "bit_errors"):
            assert getattr(found, key)[: len(row.get(key, []))] == row.get(key, []), row


def test_counts_never_round():
    found = spectrum("7,5", 1000)
    assert found.events == [2**i for i in range(1000)]
    assert found.bit_errors == [(i + 1) * 2**i for i in range(1000)]
    long = spectrum("k7:7/8", 300)
    assert long.bit_errors[:8] == spectrum("k7:7/8", 8).bit_errors
    assert long.events[-1] / long.events[-2] == pytest.approx(long.events[-2] / long.events[-3])


@pytest.mark.parametrize(("memories", "outputs"), [((2,), 3), ((2, 1), 4), ((1, 0), 4)])
def test_spectra_equal_a_walk_over_events(rng, memories, outputs):
    def walk(code, state, step, weight, ones, limit, counts):
        for inputs in np.ndindex((2,) * code.inputs):
            if ones or any(inputs):
                following, bits = plain.step(code, state, inputs)
                sent = sum(
                    b * code.puncture[(step * outputs + j) % len(code.puncture)]
                    for j, b in enumerate(bits)
                )
                if weight + sent < limit and any(map(any, following)):
                    walk(
                        code, following, step + 1, weight + sent, ones + sum(inputs), limit, counts
                    )
                elif weight + sent < limit:
                    counts[weight + sent] += 1, ones + sum(inputs)

    for _ in range(8):
        code = random_code(rng, memories, outputs).replace(inverted=(False,) * outputs)
        try:
            distance, *terms = spectrum(code, 3)
        except ValueError as error:
            assert "catastrophic" in str(error) or "for ever" in str(error)
            continue
        counts = np.zeros((distance + 3, 2), int)
        for phase in range(code.period):
            walk(code, next(plain.all_states(code)), phase, 0, 0, len(counts), counts)
        assert counts.T.tolist() == [[0] * distance + column for column in terms], code


def test_catastrophic_codes():
    assert [
        codec.is_catastrophic(x) for x in ("6,5", "7,5:p=10", "k7:p=1100", "k7:7/8", "3,2")
    ] == [True] * 3 + [False] * 2
    assert codec.info("6,5")["free_distance"] is None
    with pytest.raises(ValueError, match="catastrophic"):
        spectrum("6,5")


def test_frame_weights_equal_enumeration(rng):
    for memories in ((3,), (2, 1)) * 3:
        code = random_code(rng, memories, 3).replace(inverted=(False,) * 3)
        words = plain.codebook(code, 8)[1]
        assert np.array_equal(
            codec.frame_weights(code, 8),
            np.bincount(words.sum(1).astype(int), minlength=words.shape[1] + 1),
        )


def test_union_bound_equals_the_closed_form_for_7_5():
    for ebn0_db in (1.6, 2.0, 4.0, 10.0):
        z = math.exp(-(10 ** (ebn0_db / 10)) / 2)
        craig = integrate.quad(
            lambda t, z=z: (d := z ** (1 / math.sin(t) ** 2)) ** 5 / (1 - 2 * d) ** 2,
            0,
            np.pi / 2,
            epsabs=0,
        )
        assert union_bound("7,5", ebn0_db) == pytest.approx(craig[0] / np.pi, rel=1e-6)
        assert sim.chernoff_bound("7,5", ebn0_db) == pytest.approx(
            z**5 / (1 - 2 * z) ** 2, rel=1e-6
        )
    assert union_bound("7,5", [0, 1.4]).tolist() == [np.inf, np.inf]
    assert union_bound("7,5", p=0.2, channel="bec") == pytest.approx(0.2**5 / 0.6**2 / 2, rel=1e-6)
    assert union_bound("uncoded", 6) == pytest.approx(special.ndtr(-((2 * 10**0.6) ** 0.5)))


def test_hard_and_fading_bounds_equal_their_series():
    d = np.arange(5, 400)
    counts = (d - 4) * 2.0 ** (d - 5)
    pairwise = stats.binom.sf(d // 2, d, 0.02) + (d % 2 == 0) * stats.binom.pmf(d // 2, d, 0.02) / 2
    assert union_bound("7,5", p=0.02) == pytest.approx(counts @ pairwise, rel=1e-6)
    wrong = (1 - (5 / 6) ** 0.5) / 2  # d-fold diversity at a mean Es/N0 of 5
    assert union_bound("7,5", 10, channel="rayleigh") == pytest.approx(
        counts @ stats.binom.sf(d - 1, 2 * d - 1, wrong), rel=1e-6
    )


def test_punctured_bounds_divide_by_the_period():
    leading = 42 / 3 * special.ndtr(-((2 * 5 * 0.75 * 10**1.2) ** 0.5))
    assert union_bound("k7:3/4", 12) == pytest.approx(leading, rel=1e-3)
    assert np.isfinite(union_bound("5,5,5,7,7,7", 6))  # distances that step by 3


@pytest.mark.parametrize(
    "options",
    [
        {"ebn0_db": [1, 3, 5, 8]},
        {"ebn0_db": [4, 9], "decision": "hard"},
        {"ebn0_db": [6, 20], "channel": "rayleigh"},
        {"ebn0_db": [7], "channel": "rice:k=3"},
        {"p": [0.01, 0.15], "channel": "bec"},
    ],
)
def test_bounds_enclose_the_simulation(options):
    for name in ("k3", "k5:3/4", "13,15:fb=13", "23,35,0/0,5,13"):
        results = sweep(name, **options, frame_bits=50, frames=20_000)
        for rate in ("ber", "fer"):
            value, low, high = np.array([point.estimate(rate) for point in results]).T
            given = options | {"rate": rate, "frame_bits": 50}
            upper, lower = union_bound(name, **given), sim.lower_bound(name, **given)
            assert (upper <= sim.chernoff_bound(name, **given)).all()
            assert not (upper < value - 2 * (value - low)).any()
            assert not (lower > value + 2 * (high - value)).any()


def test_the_sphere_bound_is_useful_where_the_union_bound_is_not():
    levels = [0, 2, 4, 6]
    results = sweep("k7", levels, frame_bits=64, precision=0.03)
    bound = sim.tangential_sphere_bound("k7", levels, frame_bits=64)
    assert (results["fer_low"] < bound).all() and (bound < 2.5 * results["fer"]).all()
    assert union_bound("k7", 2, rate="fer", frame_bits=64) == np.inf
    exact = special.ndtr(-((10 / 6 * 10**0.8) ** 0.5))  # there is only one other word
    assert exact < sim.tangential_sphere_bound("7,5", 8, frame_bits=1) < 1.2 * exact


def test_references_meet_the_textbook():
    limits = [f(0.5, d) for f in (sim.capacity_limit, sim.cutoff_limit) for d in ("soft", "hard")]
    assert limits == pytest.approx([0.187, 1.772, 2.46, 4.59], abs=0.005)
    assert 0.4e-4 < sim.normal_approximation(64, 128, 2.9) < 2e-4
    bounds = sim.ensemble_bound([5, 9, 13], 0.5, 4.0)
    cutoff = 1 - math.log2(1 + math.exp(-(10**0.4) / 2))
    assert bounds == pytest.approx(
        2 ** (-2 * cutoff * np.array([5, 9, 13])) / (1 - 2 ** (1 - 2 * cutoff)) ** 2
    )
    assert sim.ensemble_bound(7, 0.5, 0.0) == np.inf


@pytest.mark.parametrize(
    "options",
    [
        {"decision": "soft3"},
        {"channel": "rayleigh:block=4"},
        {"rate": "fer"},
        {"code": "lte", "frame_bits": 64},
    ],
)
def test_no_bound_is_given_where_none_holds(options):
    with pytest.raises(ValueError):
        union_bound(**{"code": "k7", "ebn0_db": 5} | options)


@pytest.mark.parametrize(
    "name", [f"k{k}:1/2" for k in range(3, 10)] + [f"k{k}:1/3" for k in range(3, 8)]
)
def test_search_finds_the_published_best_spectra(name):
    code = Code(name)
    found = codec.search_codes(code.constraint_length, code.rate, 3)
    assert found[0].spectrum == spectrum(code, 12)
    assert sorted(x.rank for x in found) == [x.rank for x in found]


def test_search_equals_trying_every_pair():
    codes = (Code(f"{a:o},{b:o}") for a in range(17, 32, 2) for b in range(16, 32))
    ranks = {
        (-s.free_distance, *s.bit_errors)
        for s in (spectrum(c, 12) for c in codes if not codec.is_catastrophic(c))
    }
    assert (
        list(dict.fromkeys(x.rank for x in codec.search_codes(5, best=8)))[:6] == sorted(ranks)[:6]
    )


@pytest.mark.parametrize("length", range(3, 10))
def test_named_punctured_codes_are_the_best(length):
    for rate in ("2/3", "3/4", "5/6", "7/8"):
        best, named = (
            codec.search_puncturing(f"k{length}", rate, 1)[0],
            spectrum(f"k{length}:{rate}", 12),
        )
        assert best.spectrum == named or (
            length == 7 and best.spectrum.free_distance == named.free_distance
        )


@pytest.mark.parametrize(("name", "ebn0_db"), [("k3", 4), ("k7", 3), ("k7:3/4", 4)])
def test_the_advised_depth_loses_nothing(name, ebn0_db):
    depth = codec.lossless_depth(name)
    exact, advised, short = sweep(
        name, ebn0_db, depth=[None, depth, depth // 4], frames=3000, method="plain"
    )
    assert advised.ber < 1.03 * exact.ber < short.ber / 1.3


def test_compare_finds_the_crossing_within_its_tolerance():
    (uncoded, k7) = sim.compare(["uncoded", "k7"], 1e-9)
    assert uncoded.gain_db == pytest.approx(0, abs=0.04)
    assert uncoded.needed == pytest.approx(12.55, abs=0.04)
    assert union_bound("k7", k7.needed, frame_bits=2048) == pytest.approx(1e-9, rel=0.15)
    assert max(k7.high - k7.needed, k7.needed - k7.low) <= 0.03
    assert (k7.gap_db, k7.branches_a_bit) == (pytest.approx(k7.needed - 0.18, abs=0.01), 128)


def test_compare_uses_the_same_link_and_never_extrapolates():
    results = sweep(["uncoded", "k3"], "4:4:20", channel="rayleigh", modulation="qpsk")
    uncoded, k3 = sim.compare(results, 1e-2)
    assert uncoded.low - uncoded.needed < uncoded.gain_db < uncoded.high - uncoded.needed
    assert k3.gain_db > 7 and math.isnan(k3.gap_db)
    missed = sim.compare(results, 1e-4)[0]
    assert math.isnan(missed.needed) and "above" in missed.note


def test_compare_on_erasures_and_out_of_reach():
    (found,) = sim.compare("k3", 1e-8, channel="bec")
    assert union_bound("k3", p=found.needed, channel="bec") == pytest.approx(1e-8, rel=0.2)
    (missed,) = sim.compare("k3", 1e-20, modulation="16qam", max_seconds=0.05)
    assert math.isnan(missed.needed) and missed.note
