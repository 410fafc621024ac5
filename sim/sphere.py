"""Poltyrev's tangential-sphere bound."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from dfree.codec import Code, frame_weights
from dfree.codec.code import as_code
from dfree.kernels.checks import check_count
from dfree.sim.plan import levels, the_axis


def tangential_sphere_bound(
    code: Code | str,
    ebn0_db: ArrayLike | None = None,
    *,
    frame_bits: int,
    esn0_db: ArrayLike | None = None,
) -> np.ndarray:
    """An upper bound on the FER of short zero-terminated frames, for soft ML decoding on AWGN.

    Let ψ be the angle between the received and the sent vector, of n symbols. Given ψ, a word at
    distance d wins on a cap of the directions left, whose share is cap(sqrt(d / (n - d)) / tan ψ).
    Then FER ≤ E[min(1, Σ A_d · cap)], with A_d the frame's weight distribution. It stays under 1
    where the union bound diverges. Eb/N0 charges the tail.
    """
    code, (axis, values) = as_code(code), the_axis(ebn0_db=ebn0_db, esn0_db=esn0_db)
    if code.termination != "zero":
        raise ValueError(f"this bound holds only for zero-terminated frames, not for {code.short}")
    counts = frame_weights(code, check_count(frame_bits, "frame_bits", 1))
    n = len(counts) - 1
    if n < 3 or counts[0] > 1:
        raise ValueError(
            f"{frame_bits} bits of {code.short} do not make distinct words of 3 symbols"
        )
    angles = (np.arange(4000) + 0.5) * math.pi / 4000
    union = np.ones(len(angles))
    distances = np.flatnonzero(counts[1:-1]) + 1
    for i, angle in enumerate(angles[angles < math.pi / 2]):
        cosines = distances / (n - distances) / math.tan(angle) ** 2
        near = cosines < 1
        union[i] = min(
            counts[distances[near]] @ special.betainc(n / 2 - 1, 0.5, 1 - cosines[near]) / 2, 1
        )
        if union[i] == 1:
            break

    def fer(value: float) -> float:
        snr = 10 ** ((levels("awgn", frame_bits / n, axis, value)[1] or 0.0) / 10)
        return union @ _angle_chances(angles, n, math.sqrt(2 * n * snr))

    return np.vectorize(fer, [float])(values)[()]


def _angle_chances(angles: np.ndarray, n: int, length: float) -> np.ndarray:
    """The law of ψ for a vector of this length in unit noise, with the radius integrated out."""
    along = length * np.cos(angles)[:, None]
    peak = (along + np.sqrt(along**2 + 4 * (n - 1))) / 2
    width = 1 / np.sqrt(1 + (n - 1) / peak**2)
    radius = np.maximum(peak + width * np.linspace(-8, 12, 41), 1e-300)
    radial = special.logsumexp(
        (n - 1) * np.log(radius) - radius * (radius / 2 - along), b=width, axis=1
    )
    return special.softmax(radial + (n - 2) * np.log(np.sin(angles)))
