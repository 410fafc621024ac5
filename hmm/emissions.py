"""What the states of a model emit."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def probabilities(values: ArrayLike, name: str, ndim: int) -> np.ndarray:
    """Rows that sum to 1."""
    array = np.array(values, float)
    if (
        array.ndim != ndim
        or not (array >= 0).all()
        or not np.allclose(array.sum(axis=-1), 1, atol=1e-3)
    ):
        raise ValueError(f"{name} must be probabilities with {ndim} axes, each row summing to 1")
    return array / array.sum(axis=-1, keepdims=True)


def normalised(counts: np.ndarray, fallback: np.ndarray | float) -> np.ndarray:
    """Counts as probabilities. A row with none takes the fallback."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, counts / np.where(totals > 0, totals, 1), fallback)


def log(chances: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(chances)


def draw(rows: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """For each uniform number, the index that it picks from a row of probabilities."""
    return np.searchsorted(np.cumsum(rows)[:-1], uniform, "right")


class Categorical:
    """Each state emits one of `symbols`, with `chances` by (state, symbol).

    A symbol that is not listed scores `unseen` in each state. By default that is the same for
    all, so that its neighbours decide its state.
    """

    def __init__(
        self, symbols: Sequence[Hashable], chances: ArrayLike, unseen: ArrayLike = 1.0
    ) -> None:
        self.symbols, self.chances = list(symbols), probabilities(chances, "emission chances", 2)
        self.unseen = np.broadcast_to(np.asarray(unseen, float), len(self.chances))
        self._index = {symbol: i for i, symbol in enumerate(self.symbols)}
        if not len(self._index) == len(self.symbols) == self.chances.shape[1]:
            raise ValueError(
                f"give a distinct symbol for each of the {self.chances.shape[1]} columns"
            )

    def __len__(self) -> int:
        return len(self.chances)

    def prepare(self, observations: Any) -> np.ndarray:
        """The observations as an array, for `scores` and `refit`."""
        if (
            isinstance(observations, np.ndarray)
            and observations.dtype != object
            and observations.ndim == 1
        ):
            distinct, places = np.unique(observations, return_inverse=True)
            return self.prepare(distinct.tolist())[places]
        return np.array(
            [self._index.get(symbol, len(self.symbols)) for symbol in observations], int
        )

    def scores(self, prepared: np.ndarray) -> np.ndarray:
        return log(np.vstack([self.chances.T, self.unseen])).take(prepared, axis=0)

    def refit(self, prepared: np.ndarray, weights: np.ndarray, smoothing: float) -> "Categorical":
        size = len(self.symbols) + 1
        counts = np.array([np.bincount(prepared, column, size)[:-1] for column in weights.T])
        return Categorical(self.symbols, normalised(counts + smoothing, self.chances), self.unseen)

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> list[Hashable]:
        picks = np.empty(len(states), int)
        for state, row in enumerate(self.chances):
            picks[states == state] = draw(row, rng.random(np.count_nonzero(states == state)))
        return [self.symbols[pick] for pick in picks.tolist()]


class Gaussian:
    """Each state emits normal numbers. Parameters are by state, or by (state, dimension)."""

    def __init__(self, means: ArrayLike, variances: ArrayLike = 1.0) -> None:
        self.means = np.array(means, float)
        self.variances = np.array(np.broadcast_to(variances, self.means.shape), float)
        if (
            self.means.ndim not in (1, 2)
            or not (np.isfinite(self.means + self.variances) & (self.variances > 0)).all()
        ):
            raise ValueError(
                "give finite means and positive variances, by state or (state, dimension)"
            )

    def __len__(self) -> int:
        return len(self.means)

    def prepare(self, observations: Any) -> np.ndarray:
        values, size = np.asarray(observations, float), self.means[0].size
        if values.shape[1:] not in ((size,), self.means.shape[1:]) or not values.ndim:
            raise ValueError(f"observations need {size} number(s) a step, not shape {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError(
                f"the observation at step {np.argwhere(~np.isfinite(values))[0, 0]} is not finite"
            )
        return values.reshape(len(values), size)

    def scores(self, prepared: np.ndarray) -> np.ndarray:
        means, variances = (x.reshape(len(self), -1).T for x in (self.means, self.variances))
        total = np.log(2 * np.pi * variances).sum(axis=0)
        for column, mean, variance in zip(prepared.T, means, variances, strict=True):
            total = total + (column[:, None] - mean) ** 2 / variance
        return -0.5 * total

    def refit(self, prepared: np.ndarray, weights: np.ndarray, smoothing: float) -> "Gaussian":
        """Smoothing adds that many observations' worth of the overall variance."""
        means, variances = (x.reshape(len(self), -1).copy() for x in (self.means, self.variances))
        overall = np.where(prepared.var(axis=0) > 0, prepared.var(axis=0), 1)
        for state, column in enumerate(weights.T):
            if (total := column.sum()) > 0:
                means[state] = column @ prepared / total
                spread = column @ (prepared - means[state]) ** 2 + smoothing * overall
                variances[state] = np.maximum(spread / (total + smoothing), 1e-9 * overall)
        return Gaussian(means.reshape(self.means.shape), variances.reshape(self.means.shape))

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.means[states], np.sqrt(self.variances[states]))
