"""Takes a plate's effect out by mapping the quantiles of its controls onto those of the reference's wells."""

from typing import Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Mask
from monitor.detection.geometry import spaced

LEAST_CONTROLS = 3
"""Fewer control wells would add more of their own variation than they take out."""
_SHARES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


class Quantiles(Struct, frozen=True):
    """The mean over some wells of each feature's quantiles."""

    values: Floats
    n_wells: int = 1

    @classmethod
    def of(cls, x: Floats) -> Self:
        ordered = np.sort(x[spaced(len(x), 1000)], axis=0)
        return cls(np.ascontiguousarray(ordered[(_SHARES * len(ordered)).astype(int)]))

    def __add__(self, other: Self) -> Self:
        n_wells = self.n_wells + other.n_wells
        return type(self)(self.values + (other.values - self.values) * (other.n_wells / n_wells), n_wells)

    @property
    def median(self) -> Floats:
        return self.values[len(_SHARES) // 2]


def correct(x: Floats, source: Quantiles, target: Quantiles, features: Mask) -> Floats:
    """Moves each value of these features as its neighbouring quantiles move. The tails go with the outermost."""
    moves = (target.values - source.values) * features
    corrected = x + moves[0]
    for start, end, change in zip(source.values, source.values[1:], np.diff(moves, axis=0), strict=False):
        corrected += (x.clip(start, end) - start) * (change / np.where(end > start, end - start, np.inf))
    return corrected
