"""gamma_th and N_th for every size of window, and the limits of the other findings, from quiet windows.

Several pairs (gamma_th, N_th) are tried at once, from a few cells with a very low level to many with a middling one.
N_new >= N_th holds exactly when the N_th-th lowest level is below gamma_th, so each pair is a test on that level.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints
from monitor.detection.profile import Profile

LEAST_CELLS = 30
"""A smaller window is not tested."""
COUNTS = np.array([4, 8, 16, 32, 64, 128])
HIGHEST_GAMMA_TH = 0.5
"""However steady the reference, cells that known clusters half explain are not new."""
_LEVELS = np.geomspace(1e-3, 1, 40)
_USUAL_UNREST = 0.25
_LEAST_SD = np.array([0.08] * len(COUNTS) + [0.05, 0.015, 0.05, 0.4])


class Trial(NamedTuple):
    """A quiet window, as a gauge that never saw its cells measured it."""

    size: int
    source: int
    """Trials of one source, a well or a run of rows, are not independent."""
    gamma: Floats
    profile: Profile


@dataclass(frozen=True)
class Test:
    """The pair that came closest to firing, or passed furthest."""

    gamma_th: float
    n_th: int
    n_new: int
    n_expected: float
    p_value: float
    unrest: float = 0.0
    """How much less of the window as a whole is explained than is usual, as a logarithm."""

    @property
    def fired(self) -> bool:
        return self.n_new >= self.n_th


class Tail(Struct, frozen=True):
    """A Gumbel distribution, as suits the best of many tries."""

    location: float
    scale: float

    @classmethod
    def fit(cls, scores: Floats, n_sources: int) -> Self:
        """By moments, and wider the fewer independent sources the scores come from."""
        scale = max(float(scores.std()), 0.5) * math.sqrt(6) / math.pi
        return cls(float(scores.mean()) - np.euler_gamma * scale, scale * (1 + 1 / n_sources))

    def p_value(self, score: float) -> float:
        return max(-math.expm1(-math.exp(min((self.location - score) / self.scale, 50))), 1e-300)

    def score(self, p_value: float) -> float:
        return self.location - self.scale * math.log(-math.log1p(-p_value))


class Thresholds(Struct, frozen=True):
    """The statistics are -log of the level at each of COUNTS, then the numbers of a Profile."""

    rate: float
    sizes: Ints
    means: Floats
    sds: Floats
    """sizes x statistics."""
    backgrounds: Floats
    """For each size, the usual `_background`."""
    allowance: Floats
    """For each of COUNTS, how far its statistic rises with a window's unrest."""
    most_unrest: float
    """No more is allowed for than the reference's own wells suggest, or a window that is all new would pass."""
    below: Floats
    """sizes x levels: the share of quiet cells below each level, which is the paper's N_b / N_u."""
    tail: Tail
    profile_tail: Tail

    @classmethod
    def fit(cls, trials: list[Trial], rate: float) -> Self:
        sizes, of_size = np.unique([trial.size for trial in trials], return_inverse=True)
        groups = [of_size == i for i in range(len(sizes))]
        statistics = np.array([[*_depths(t.gamma, _counts(len(t.gamma), 1)), *t.profile] for t in trials])
        background = np.array([_background(trial.gamma) for trial in trials])
        backgrounds = np.array([np.median(background[group]) for group in groups])
        unrest = (background - backgrounds[of_size] - _USUAL_UNREST).clip(0)
        depths = statistics[:, : len(COUNTS)]
        excess = depths - np.array([np.median(depths[group], axis=0) for group in groups])[of_size]
        allowance = (unrest @ excess / (unrest @ unrest + 0.1)).clip(0, 1.5)
        depths -= np.outer(unrest, allowance)
        means = np.array([statistics[group].mean(axis=0) for group in groups])
        sds = np.hypot([statistics[group].std(axis=0) for group in groups], _LEAST_SD)
        scores = (statistics - means[of_size]) / sds[of_size]
        below = np.array([np.searchsorted(np.sort(t.gamma), _LEVELS) / len(t.gamma) for t in trials])
        n_sources = len({trial.source for trial in trials})
        return cls(
            rate=rate,
            sizes=sizes,
            means=means,
            sds=sds,
            backgrounds=backgrounds,
            allowance=allowance,
            most_unrest=min(2 * float(unrest.max()), 2.0),
            below=np.array([below[group].mean(axis=0) for group in groups]),
            tail=Tail.fit(scores[:, : len(COUNTS)].max(axis=1), n_sources),
            profile_tail=Tail.fit(scores[:, len(COUNTS) :].max(axis=1), n_sources),
        )

    def unit(self, n_cells: int) -> float:
        """Past the largest calibrated size, N_th grows in step with the window, as the paper has it."""
        return max(1.0, n_cells / int(self.sizes[-1]))

    def test(self, gamma: Floats) -> Test:
        """N_new >= N_th on the levels of LEAST_CELLS or more cells. Raises ValueError if one is not finite."""
        n = len(gamma)
        counts = _counts(n, self.unit(n))
        unrest = max(_background(np.asarray_chkfinite(gamma)) - float(self._at(n, self.backgrounds)) - _USUAL_UNREST, 0)
        limit = self.tail.score(self.rate)
        sds = self._at(n, self.sds)[: len(COUNTS)]
        needed = self._at(n, self.means)[: len(COUNTS)] + limit * sds + self.allowance * min(unrest, self.most_unrest)
        needed = np.maximum(needed, -math.log(HIGHEST_GAMMA_TH))
        margins = (_depths(gamma, counts) - needed) / sds
        best = margins.argmax()
        gamma_th = math.exp(-needed[best])
        return Test(
            gamma_th=gamma_th,
            n_th=int(counts[best]),
            n_new=int((gamma < gamma_th).sum()),
            n_expected=n * float(np.interp(gamma_th, _LEVELS, self._at(n, self.below))),
            p_value=self.tail.p_value(limit + margins[best]),
            unrest=unrest,
        )

    def p_values(self, profile: Profile, n_cells: int) -> Profile:
        """For each number, the chance that a quiet window has any that is as extreme."""
        means, sds = (self._at(n_cells, table)[len(COUNTS) :] for table in (self.means, self.sds))
        growth = np.sqrt(self.unit(n_cells)) ** np.array([1, 0, 1, 1])
        return Profile(*map(self.profile_tail.p_value, (np.asarray_chkfinite(profile) / growth - means) / sds))

    def smallest_group(self) -> int:
        """About how many cells of a plainly different kind fire in a window of the largest calibrated size."""
        n = int(self.sizes[-1])
        needed = (self.means[-1] + self.tail.score(self.rate) * self.sds[-1])[: len(COUNTS)]
        return math.ceil(np.maximum(_counts(n, 1), 0.8 * np.exp(needed)).min())

    def _at(self, n_cells: int, table: Floats) -> Floats:
        """The row of a table by size, interpolated."""
        position = float(np.interp(math.log(n_cells), np.log(self.sizes), np.arange(len(self.sizes))))
        lower, upper = table[math.floor(position)], table[math.ceil(position)]
        return lower + (upper - lower) * (position % 1)


def _counts(n_cells: int, unit: float) -> Ints:
    return np.minimum(np.ceil(COUNTS * unit).astype(int), n_cells // 2)


def _depths(gamma: Floats, counts: Ints) -> Floats:
    return -np.log(np.sort(gamma)[counts - 1])


def _background(gamma: Floats) -> float:
    """How unexplained the window is beyond its worst seventh, which a rare new cluster does not reach."""
    return -math.log(np.sort(gamma)[len(gamma) // 7])
