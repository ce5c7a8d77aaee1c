"""How some statistics are distributed over quiet windows of any size, and how rarely the highest is so high."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints, Mask

_ODD = 2.5
"""A well is odd when one of its statistics is this many robust standard deviations above the median."""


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
        position = np.interp(np.log(n_cells), np.log(self.sizes), np.arange(len(self.sizes)))
        return (1 - np.abs(np.subtract.outer(position, np.arange(len(self.sizes))))).clip(0) @ self.rows


class Null(Struct, frozen=True):
    """Each statistic is standardised. The highest score has a Gumbel distribution, as suits the best of many tries."""

    means: BySize
    sds: BySize
    location: float
    scale: float

    @classmethod
    def fit(cls, statistics: Floats, sizes: Ints, sources: Ints, least_sd: Floats) -> Self:
        """By moments, and wider the fewer independent sources the windows come from."""
        means, sds = BySize.of(statistics, sizes, np.mean), BySize.of(statistics, sizes, np.std)
        sds = BySize(sds.sizes, np.hypot(sds.rows, least_sd))
        highest = ((statistics - means.at(sizes)) / sds.at(sizes)).max(axis=1)
        scale = max(float(highest.std()), 0.5) * math.sqrt(6) / math.pi
        return cls(means, sds, float(highest.mean()) - np.euler_gamma * scale, scale * (1 + 1 / len(set(sources))))

    def limits(self, n_cells: int, rate: float) -> Floats:
        """A value for each statistic, such that this share of quiet windows exceeds any."""
        score = self.location - self.scale * math.log(-math.log1p(-rate))
        return self.means.at(n_cells) + score * self.sds.at(n_cells)

    def p_values(self, statistics: Floats, n_cells: int) -> Floats:
        """For each statistic, the chance that a quiet window has any that is as extreme."""
        scores = (statistics - self.means.at(n_cells)) / self.sds.at(n_cells)
        return -np.expm1(-np.exp(((self.location - scores) / self.scale).clip(-600, 50)))


def in_usual_wells(statistics: Floats, sizes: Ints, wells: Ints, least_sd: Floats) -> Mask:
    """Leaves out the windows of a well that stands out from the rest: it holds something, and is no measure of noise.

    A well is judged on its largest windows. At most a quarter of the wells are left out.
    """
    deviations = statistics - BySize.of(statistics, sizes, np.median).at(sizes)
    scores = deviations / (1.48 * BySize.of(np.abs(deviations), sizes, np.median).at(sizes) + least_sd)
    names = np.unique(wells)
    oddness = np.array([scores[(wells == w) & (sizes == sizes[wells == w].max())].mean(axis=0).max() for w in names])
    return np.isin(wells, names[oddness <= max(_ODD, np.quantile(oddness, 0.75, method="higher"))])
