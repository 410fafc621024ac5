"""A hidden Markov model with named states."""

from __future__ import annotations

import bisect
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dfree.hmm.emissions import Categorical, Gaussian, log, normalised, probabilities
from dfree.hmm.paths import viterbi
from dfree.hmm.scores import Batch, Chain
from dfree.hmm.sums import add_paths, forward, posteriors
from dfree.kernels.checks import check_count


class HMM:
    """States, the probabilities of starting in and moving between them, and what they emit.

    Fitting returns a new model, and leaves this one as it is.
    """

    def __init__(
        self,
        states: Sequence[Hashable],
        start: ArrayLike,
        transition: ArrayLike,
        emissions: Categorical | Gaussian,
    ) -> None:
        self.states, self.emissions = list(states), emissions
        self.start, self.transition = (
            probabilities(start, "start", 1),
            probabilities(transition, "transition", 2),
        )
        if {len(self.states), len(self.start), len(emissions), *self.transition.shape} != {
            len(set(self.states))
        }:
            raise ValueError("start, transition and emissions must each fit the distinct states")

    def __repr__(self) -> str:
        return f"HMM({self.states}, {type(self.emissions).__name__} emissions)"

    def scores(self, observations: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log start, transition and emission scores, as this package's functions take them."""
        return (
            log(self.start),
            log(self.transition),
            self.emissions.scores(self.emissions.prepare(observations)),
        )

    def decode(self, observations: Any) -> list[Hashable]:
        """The likeliest sequence of states."""
        return [self.states[state] for state in viterbi(*self.scores(observations))[0].tolist()]

    def posteriors(self, observations: Any) -> np.ndarray:
        return posteriors(*self.scores(observations))

    def log_likelihood(self, observations: Any) -> float:
        return float(forward(*self.scores(observations)))

    def sample(self, steps: int, rng: Any = None) -> tuple[list[Hashable], Any]:
        """States and their observations."""
        generator, path, state = np.random.default_rng(rng), [], -1
        edges = np.cumsum([*self.transition, self.start], axis=1)[:, :-1].tolist()
        for uniform in generator.random(check_count(steps, "steps")).tolist():
            state = bisect.bisect(edges[state], uniform)
            path.append(state)
        return [self.states[state] for state in path], self.emissions.sample(
            np.array(path, int), generator
        )

    @classmethod
    def from_labelled(
        cls,
        observations: Iterable[Any],
        labels: Iterable[Sequence[Hashable]],
        emissions: str = "categorical",
        smoothing: float = 0.1,
    ) -> HMM:
        """Count from sequences and their states. `smoothing` is added to every count."""
        sequences, paths = list(observations), [list(path) for path in labels]
        if [*map(len, sequences)] != [*map(len, paths)] or not any(paths):
            raise ValueError(
                "give sequences that are not all empty, with one label for each observation"
            )
        index = {
            state: i for i, state in enumerate(dict.fromkeys(s for path in paths for s in path))
        }
        count, even = len(index), 1 / len(index)
        blank: Categorical | Gaussian
        if emissions == "categorical":
            symbols = list(dict.fromkeys(symbol for sequence in sequences for symbol in sequence))
            blank = Categorical(symbols, np.full((count, len(symbols)), 1 / len(symbols)))
        elif emissions == "gaussian":
            blank = Gaussian(np.zeros((count, *np.shape(max(sequences, key=len))[1:])))
        else:
            raise ValueError(f"emissions are categorical or gaussian, not {emissions!r}")
        model = cls(list(index), np.full(count, even), np.full((count, count), even), blank)
        found = [_path_counts(np.array([index[s] for s in path]), count) for path in paths if path]
        return model._refit(model._prepare(sequences), found, smoothing)

    def fit(
        self,
        observations: Iterable[Any],
        method: str = "baum-welch",
        iterations: int = 100,
        tolerance: float = 1e-4,
        smoothing: float = 1e-3,
    ) -> HMM:
        """Improve this model on unlabelled sequences, by `baum-welch` or `viterbi` training.

        It stops when the log score rises by less than `tolerance`. What is impossible stays so.
        """
        if method not in ("baum-welch", "viterbi"):
            raise ValueError(f"the method is baum-welch or viterbi, not {method!r}")
        model, prepared, previous = self, self._prepare(observations), -np.inf
        for _ in range(check_count(iterations, "iterations", 1)):
            start, transition = log(model.start), log(model.transition)
            chain, score, found = Chain(start, transition), 0.0, []
            for emission in np.split(
                model.emissions.scores(np.concatenate(prepared)),
                np.cumsum([*map(len, prepared)])[:-1],
            ):
                if method == "viterbi":
                    path, gained = viterbi(start, transition, emission)
                    found.append(_path_counts(path, chain.states))
                else:
                    weights = np.empty((1, *emission.shape))
                    (gained,), moves = add_paths(
                        chain, Batch(emission, chain.states), weights, True
                    )
                    found.append((weights[0], moves))
                score += gained
            if score - previous < tolerance:
                break
            model, previous = model._refit(prepared, found, smoothing), score
        return model

    def _prepare(self, observations: Iterable[Any]) -> list[np.ndarray]:
        sequences = list(observations)
        if isinstance(observations, str) or not all(
            hasattr(sequence, "__len__") for sequence in sequences
        ):
            raise TypeError("fitting takes a list of sequences; put a single one in a list")
        if isinstance(observations, np.ndarray) and observations.shape[1:] == (1,):
            raise ValueError(
                f"shape {observations.shape} is sequences of one step; put one sequence in a list"
            )
        if not any(map(len, sequences)):
            raise ValueError("there is nothing to fit: every sequence is empty")
        return [self.emissions.prepare(sequence) for sequence in sequences if len(sequence)]

    def _refit(
        self,
        prepared: list[np.ndarray],
        found: list[tuple[np.ndarray, np.ndarray]],
        smoothing: float,
    ) -> HMM:
        """`found` has each sequence's state weights by step, and its counts of transitions."""
        if not smoothing >= 0:
            raise ValueError(f"smoothing is a count, 0 or more, not {smoothing}")
        start = sum(weights[0] for weights, _ in found) + smoothing * (self.start > 0)
        moves = sum(counts for _, counts in found) + smoothing * (self.transition > 0)
        emissions = self.emissions.refit(
            np.concatenate(prepared), np.concatenate([w for w, _ in found]), smoothing
        )
        return HMM(
            self.states,
            normalised(start, self.start),
            normalised(moves, self.transition),
            emissions,
        )


def _path_counts(path: np.ndarray, states: int) -> tuple[np.ndarray, np.ndarray]:
    moves = np.bincount(path[:-1] * states + path[1:], minlength=states * states)
    return path[:, None] == np.arange(states), moves.reshape(states, states)
