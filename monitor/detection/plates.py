"""Takes a plate's effect out by mapping the quantiles of its controls onto those of the reference's wells."""

from typing import Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats
from monitor.detection.geometry import spaced
from monitor.detection.profile import Profile
from monitor.detection.scaling import Scaling

LEAST_CONTROLS = 3
"""Fewer control wells would add more of their own variation than they take out."""
_SHARES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_MOST_LEEWAY = np.array([1.2, *Profile(offset=1.0, misfit=0.15, mix=0.4, outliers=1.0)])
"""For the depth, then the profile. What is plainly new still shows, even if the controls have it too."""
NO_LEEWAY = 0 * _MOST_LEEWAY
_LARGE_MOVE = 0.3  # as a root mean square, in standard deviations


def quantiles(x: Floats) -> Floats:
    """shares x features. The middle row is the median."""
    ordered = np.sort(x[spaced(len(x), 1000)], axis=0)
    return np.ascontiguousarray(ordered[(_SHARES * len(ordered)).astype(int)])


class Correction(Struct, frozen=True):
    """What some wells that count as normal look like. Corrections add up, well by well.

    Mapping each feature alone leaves part of the effect behind. That part is measured on the later wells, once the
    earlier ones have corrected them, and allowed for as leeway.
    """

    quantiles: Floats
    """The mean over the wells."""
    n_wells: int
    margins: Floats
    """Of the wells that were tried: their number, and the sum and sum of squares of each of their margins."""

    @classmethod
    def of(cls, x: Floats, margins: Floats | None = None) -> Self:
        """Of one well. `margins` say how far its depth, then its profile, were above their limits once corrected."""
        if margins is None:
            return cls(quantiles(x), 1, np.zeros((3, len(_MOST_LEEWAY))))
        return cls(quantiles(x), 1, margins.clip(-_MOST_LEEWAY, _MOST_LEEWAY) ** np.arange(3)[:, None])

    def __add__(self, other: Self) -> Self:
        n_wells = self.n_wells + other.n_wells
        mean = self.quantiles + (other.quantiles - self.quantiles) * (other.n_wells / n_wells)
        return type(self)(mean, n_wells, self.margins + other.margins)

    def leeway(self, target: Floats, scaling: Scaling) -> Floats:
        """How far to raise each limit for nearly all the wells to pass. With few tried, a large move gets much."""
        _, mean, square = self.margins / np.maximum(n_tried := self.margins[0], 1)
        measured = mean + 3 * np.sqrt((square - mean**2).clip(0))
        size = min(float(np.sqrt(np.mean(scaling.in_sds(target - self.quantiles) ** 2))) / _LARGE_MOVE, 1)
        leeway = measured.clip(size * _MOST_LEEWAY / (1 + n_tried / 2), _MOST_LEEWAY)
        leeway[0] = min(leeway[0], size * _MOST_LEEWAY[0])  # a small move cannot have made a cluster
        return leeway

    def apply(self, x: Floats, target: Floats, scaling: Scaling) -> Floats:
        """Moves each continuous value as its neighbouring quantiles move. The tails go with the outermost."""
        source, moves = self.quantiles, (target - self.quantiles) * scaling.continuous
        slopes = np.diff(moves, axis=0) / np.where((widths := np.diff(source, axis=0)) > 0, widths, np.inf)
        corrected, part = x + moves[0], np.empty_like(x)
        for start, end, slope in zip(source, source[1:], slopes, strict=False):
            np.minimum(np.maximum(x, start, out=part), end, out=part)
            part -= start
            part *= slope
            corrected += part
        return corrected
