"""How some statistics are distributed over quiet windows of any size, and how rarely the highest is so high."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints, Mask

_ODD = 3.0
"""A well is odd when one of its statistics is this many robust standard deviations above the median."""
_MOST_ODD = 2


class BySize(Struct, frozen=True):
    """A row of numbers for each calibrated size of window."""

    sizes: Ints
    rows: Floats

    @classmethod
    def of(cls, values: Floats, sizes: Ints, summary: Callable[..., Floats]) -> Self:
        """Summarises the values, which have a row for each window, size by size."""
        distinct = np.unique(sizes)
        return cls(distinct, np.array([summary(values[sizes == size], axis=0) for size in distinct]))

    def at(self, n_cells: int | Ints) -> Floats:
        """Interpolated between sizes, and constant beyond them."""
        position = np.interp(np.log(n_cells), np.log(self.sizes), steps := np.arange(len(self.sizes)))
        return np.maximum(1 - np.abs(position[..., None] - steps), 0) @ self.rows


class Null(Struct, frozen=True):
    """Each statistic is standardised. The highest score has a Gumbel distribution, as suits the best of many tries."""

    rate: float
    means: BySize
    limits: BySize
    """The share `rate` of quiet windows have a statistic above its limit."""
    scales: BySize
    """Gumbel's scale, in the units of each statistic."""

    @classmethod
    def fit(cls, statistics: Floats, sizes: Ints, n_folds: int, least_sd: Floats, rate: float) -> Self:
        """By moments, and wider the fewer independent folds the windows come from."""
        means = BySize.of(statistics, sizes, np.mean)
        sds = BySize(means.sizes, np.hypot(_spreads(statistics, sizes), least_sd))
        highest = ((statistics - means.at(sizes)) / sds.at(sizes)).max(axis=1, keepdims=True)
        scale = np.maximum(_spreads(highest, sizes), 0.5) * math.sqrt(6) / math.pi
        mode = BySize.of(highest, sizes, np.mean).rows - np.euler_gamma * scale
        scale *= 1 + 1 / n_folds
        limits = means.rows + (mode - scale * math.log(-math.log1p(-rate))) * sds.rows
        return cls(rate, means, BySize(means.sizes, limits), BySize(means.sizes, scale * sds.rows))

    def p_values(self, margins: Floats, n_cells: int) -> Floats:
        """For each statistic that is this far above its limit, the chance that a quiet window has any as extreme."""
        beyond = (margins / self.scales.at(n_cells)).clip(-50, 600)
        return -np.expm1(math.log1p(-self.rate) * np.exp(-beyond))


def _spreads(values: Floats, sizes: Ints) -> Floats:
    """The standard deviation at each size. One that few windows show is raised towards that of the size below."""
    own = BySize.of(values, sizes, np.var).rows
    doubt = 20 / (20 + np.unique(sizes, return_counts=True)[1][:, None])
    return np.sqrt(own + doubt * (np.vstack([own[:1], own[:-1]]) - own).clip(0))


def in_usual_wells(statistics: Floats, sizes: Ints, wells: Ints, least_sd: Floats) -> Mask:
    """Leaves out the windows of a well that stands out from the rest: it holds something, and is no measure of noise.

    A well is judged on its largest windows. Where many wells stand out, that is how wells are, and most stay in.
    """
    deviations = statistics - BySize.of(statistics, sizes, np.median).at(sizes)
    scores = deviations / (1.48 * BySize.of(np.abs(deviations), sizes, np.median).at(sizes) + least_sd)
    names = np.unique(wells)
    oddness = np.array([scores[(wells == w) & (sizes == sizes[wells == w].max())].mean(axis=0).max() for w in names])
    return np.isin(wells, names[oddness <= max(_ODD, np.sort(oddness)[-1 - min(_MOST_ODD, len(names) // 6)])])
