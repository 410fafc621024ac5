import itertools

import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn
from samples import chunks, through
from scipy import sparse
from scipy.special import logsumexp

from dfree import hmm
from dfree.channel import GilbertElliott
from dfree.sim import fit_burst_channel


def random_model(rng, states, steps, scale=2.0, forbidden=0.2, whole=False):
    shapes = [(states,), (states, states), (steps, states), (states,)]
    parts = [scale * rng.standard_normal(shape) for shape in shapes]
    return [
        np.where(rng.random(x.shape) < forbidden, -np.inf, x.round() if whole else x) for x in parts
    ]


def enumerate_paths(start, transition, emission, end):
    """Every path and its score. Among equals, the first is the one that Viterbi's ties give."""
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(emission))))[:, ::-1]
    moves = transition[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, start[paths[:, 0]] + moves + emission[np.arange(len(emission)), paths].sum(
        1
    ) + end[paths[:, -1]]


def as_sparse(transition):
    rows, columns = np.nonzero(transition > -np.inf)
    return sparse.csr_array((transition[rows, columns], (rows, columns)), transition.shape)


@pytest.mark.parametrize(
    ("start", "transition", "likelihoods", "path", "probability"),
    [
        (
            [0.6, 0.4],
            [[0.7, 0.3], [0.4, 0.6]],
            [[0.8, 0.3], [0.2, 0.7], [0.2, 0.7]],
            [0, 1, 1],
            0.042336,
        ),
        (
            [0.6, 0.4],
            [[0.7, 0.3], [0.4, 0.6]],
            [[0.1, 0.6], [0.4, 0.3], [0.5, 0.1]],
            [1, 0, 0],
            0.01344,
        ),
    ],
)
def test_worked_examples(start, transition, likelihoods, path, probability):
    found, score = hmm.viterbi(*map(np.log, (start, transition, likelihoods)))
    assert (found.tolist(), np.exp(score)) == (path, pytest.approx(probability))


def test_the_best_path_is_not_the_best_states():
    model = [
        *map(np.log, ([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.1, 0.8], [0.9, 0.2], [0.1, 0.8]]))
    ]
    path, score = hmm.viterbi(*model)
    assert path.tolist() == [1, 1, 1]
    assert np.exp(score - hmm.forward(*model)) == pytest.approx(0.402, abs=5e-4)
    assert hmm.posteriors(*model)[1, 0] == pytest.approx(0.554, abs=5e-4)
    assert hmm.posterior_decode(*model).tolist() == [1, 0, 1]


@pytest.mark.parametrize("storage", [np.asarray, as_sparse])
@pytest.mark.parametrize(
    ("states", "steps"), [(1, 4), (2, 9), (3, 6), (7, 4), (13, 3), (35, 1), (35, 3)]
)
def test_everything_equals_enumeration(rng, states, steps, storage):
    for scale in (1, 1, 3, 60, 3000) * 3:
        start, dense, emission, end = random_model(rng, states, steps, scale, whole=scale == 1)
        paths, scores = enumerate_paths(start, dense, emission, end)
        model, online = (
            (start, storage(dense), emission),
            hmm.OnlineViterbi(start, storage(dense), end),
        )
        if scores.max() == -np.inf:
            for function in (
                hmm.viterbi,
                hmm.forward,
                hmm.posteriors,
                lambda *m: hmm.nbest(*m[:3], 2, end),
            ):
                with pytest.raises(ValueError, match=r"forbids.*step"):
                    function(*model, end)
            continue
        for options in ({}, {"beam": states}, {"threshold": 1e9}):
            path, score = hmm.viterbi(*model, end, **options)
            assert (path.tolist(), score) == (
                paths[scores.argmax()].tolist(),
                pytest.approx(scores.max()),
            )
        assert np.array_equal(through(online, chunks(rng, emission, 2)), path)
        assert hmm.forward(*model, end) == pytest.approx(logsumexp(scores), rel=1e-12, abs=1e-12)
        weights = np.exp(scores - logsumexp(scores))
        expected = [np.bincount(column, weights, states) for column in paths.T]
        assert np.allclose(hmm.posteriors(*model, end), expected, rtol=1e-9, atol=1e-30)
        best, best_scores = hmm.nbest(*model, 9, end)
        assert np.allclose(best_scores, np.sort(np.append(scores, [-np.inf] * 9))[::-1][:9])
        by_path = dict(zip(map(tuple, paths), scores, strict=True))
        assert np.allclose([by_path.pop(tuple(p), -np.inf) for p in best], best_scores)


@pytest.mark.parametrize("states", [2, 16, 100])
def test_agreement_with_hmmlearn(rng, states):
    theirs = hmmlearn.CategoricalHMM(states, n_features=9, init_params="", n_iter=3, tol=0)
    start, transition, chances = (
        rng.dirichlet(np.ones(n), size)
        for n, size in ((states, None), (states, states), (9, states))
    )
    theirs.startprob_, theirs.transmat_, theirs.emissionprob_ = start, transition, chances
    ours = hmm.HMM(range(states), start, transition, hmm.Categorical(range(9), chances))
    data = np.array(ours.sample(3000, rng)[1])
    assert hmm.viterbi(*ours.scores(data))[1] == pytest.approx(theirs.decode(data[:, None])[0])
    assert ours.log_likelihood(data) == pytest.approx(theirs.score(data[:, None]))
    assert np.allclose(ours.posteriors(data), theirs.predict_proba(data[:, None]))
    fitted = ours.fit([data[:1000], data[1000:]], iterations=3, smoothing=0)
    theirs.fit(data[:, None], [1000, 2000])
    assert np.allclose(fitted.transition, theirs.transmat_)
    assert np.allclose(fitted.emissions.chances, theirs.emissionprob_)


def test_batches_with_lengths(rng):
    start, transition, _, end = random_model(rng, 5, 1, forbidden=0)
    emission, lengths = rng.standard_normal((2, 2, 30, 5)), np.array([[30, 0], [1, 17]])
    emission[1, 1, 17:], emission[0, 0, 3] = np.nan, [-5000, 0, -9000, 1, 2]
    model = (start, transition, emission, end)
    paths, scores = hmm.viterbi(*model, lengths=lengths)
    chances, totals = hmm.posteriors(*model, lengths=lengths), hmm.forward(*model, lengths=lengths)
    assert np.array_equal(hmm.nbest(*model[:3], 3, end, lengths=lengths)[0][:, :, 0], paths)
    for index, length in np.ndenumerate(lengths):
        alone = (start, transition, emission[index][:length], end)
        assert paths[index].tolist() == [*hmm.viterbi(*alone)[0], *[-1] * (30 - length)]
        assert (scores[index], totals[index]) == (hmm.viterbi(*alone)[1], hmm.forward(*alone))
        assert np.array_equal(
            chances[index], np.pad(hmm.posteriors(*alone), [(0, 30 - length), (0, 0)])
        )


def test_a_million_steps_and_checkpoints(rng, monkeypatch):
    start, transition, emission, _ = random_model(rng, 3, 1_000_000, forbidden=0)
    path, score = hmm.viterbi(start, transition, emission - 50)
    assert score < hmm.forward(start, transition, emission - 50) < score + 1e6
    assert np.allclose(hmm.posteriors(start, transition, emission).sum(1), 1)
    monkeypatch.setattr(hmm.paths, "_HISTORY_BYTES", 1)
    assert np.array_equal(hmm.viterbi(start, transition, emission - 50)[0], path)


def test_a_hopeless_state_can_come_back():
    """State 1 falls 5000 nats behind, and then is the only one that is allowed."""
    stay = np.array([[0, -np.inf], [-np.inf, 0]])
    emission = np.array([[0, -1.0]] * 5000 + [[-np.inf, 0]])
    assert hmm.forward([0, 0], stay, emission) == -5000
    assert np.allclose(hmm.posteriors([0, 0], stay, emission)[:, 1], 1)


def test_a_large_sparse_chain_and_its_beam(rng):
    states, truth = 20_000, np.cumsum(rng.integers(0, 2, 50))
    transition = sparse.diags_array([-0.7, -0.7], offsets=[0, 1], shape=(states, states))
    emission = -3.0 * (np.arange(states) != truth[:, None])
    for options in ({}, {"beam": 5}, {"threshold": 10}):
        assert np.array_equal(
            hmm.viterbi(np.zeros(states), transition, emission, **options)[0], truth
        )


def test_a_beam_is_greedy_and_says_when_it_dies():
    model = ([0, -1], [[0, -np.inf], [-np.inf, 0]])
    assert hmm.viterbi(*model, [[0, 0], [-5, 0]], beam=1)[0].tolist() == [0, 0]
    with pytest.raises(ValueError, match="widen"):
        hmm.viterbi(*model, [[0, 0], [-np.inf, 0]], threshold=0.5)


def test_online_decoding_keeps_up(rng):
    start, transition, emission, _ = random_model(rng, 6, 5000, forbidden=0)
    decoder = hmm.OnlineViterbi(start, transition)
    early = np.concatenate([decoder.push(step) for step in emission])
    assert len(early) > 4950
    assert np.array_equal(
        np.append(early, decoder.flush()), hmm.viterbi(start, transition, emission)[0]
    )


def test_segments_equal_enumeration(rng):
    for _ in range(20):
        start, transition, emission, end = random_model(rng, 3, 6, forbidden=0.05)
        duration, best = rng.standard_normal((3, 3)), (-np.inf, None)
        splits = [
            d for n in range(2, 7) for d in itertools.product((1, 2, 3), repeat=n) if sum(d) == 6
        ]
        for lasting in map(np.array, splits):
            for states in map(np.array, itertools.product(range(3), repeat=len(lasting))):
                path = states.repeat(lasting)
                score = start[path[0]] + end[path[-1]] + emission[range(6), path].sum()
                score += (
                    transition[states[:-1], states[1:]].sum() + duration[states, lasting - 1].sum()
                )
                best = max(best, (score, path.tolist(), len(states)), key=lambda x: x[0])
        found = hmm.segmental_viterbi(start, transition, emission, duration, end)
        assert (found.score, found.path.tolist(), found.begins.sum()) == (
            pytest.approx(best[0]),
            *best[1:],
        )


def test_errors_name_the_step_and_the_cause():
    emission = np.zeros((2, 9, 2))
    emission[1, 6] = -np.inf
    for function in (
        hmm.viterbi,
        hmm.forward,
        lambda *m: hmm.segmental_viterbi(*m, np.zeros((2, 3))),
    ):
        with pytest.raises(ValueError, match="sequence 1: no path gets through step 6"):
            function([0, 0], np.zeros((2, 2)), emission)
    with pytest.raises(ValueError, match=r"nan at index \(0, 1\)"):
        hmm.viterbi([0, 0], np.zeros((2, 2)), [[0, np.nan]])
    with pytest.raises(ValueError, match=r"shape \(..., steps, 2\)"):
        hmm.viterbi([0, 0], np.zeros((2, 2)), np.zeros((2, 5)))


def test_a_tagger_survives_an_unseen_word():
    words = [s.split() for s in ("the dog runs", "a cat sleeps", "the cat runs")]
    tagger = hmm.HMM.from_labelled(words, [["det", "noun", "verb"]] * 3)
    assert tagger.decode(["a", "wombat", "runs"]) == ["det", "noun", "verb"]


@pytest.mark.parametrize("method", ["labelled", "baum-welch", "viterbi"])
@pytest.mark.parametrize("gap", [5, 500])
def test_fitting_recovers_a_gaussian_model(rng, method, gap):
    moves = np.array([[0.9, 0.1, 0], [0, 0.8, 0.2], [0.3, 0, 0.7]])
    means = gap * np.array([[0, 0], [1, 0], [0, 1.0]])
    states, data = hmm.HMM("abc", [1, 0, 0], moves, hmm.Gaussian(means, [1, 2])).sample(20_000, rng)
    guess = hmm.HMM("abc", [1, 0, 0], (moves > 0) / 2, hmm.Gaussian(means + 1, 4))
    labelled = method == "labelled"
    fitted = (
        hmm.HMM.from_labelled([data], [states], "gaussian", 0)
        if labelled
        else guess.fit([data], method, smoothing=0)
    )
    assert np.allclose(fitted.transition, moves, atol=0.03)
    assert np.allclose(fitted.emissions.means, means, atol=0.1)
    assert np.allclose(fitted.emissions.variances, [1, 2], rtol=0.1)


def test_the_burst_channel_is_recovered_from_its_errors():
    true = GilbertElliott(0.002, 0.04, 0.001, 0.3)
    fitted = fit_burst_channel(true(np.zeros(400_000, int), rng=1))
    assert list(vars(fitted).values()) == pytest.approx(list(vars(true).values()), rel=0.15)
