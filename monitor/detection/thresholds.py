"""gamma_th and N_th for every size of window, and the limits of the other findings, from quiet windows.

Several pairs (gamma_th, N_th) are tried at once, from a few cells with a very low level to many with a middling one.
N_new >= N_th holds exactly when the N_th-th lowest level is below gamma_th, so each pair is a test on that level, or
on its negative logarithm, the depth.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints
from monitor.detection.null import BySize, Null, in_usual_wells
from monitor.detection.profile import LEAST_SD, Profile

LEAST_CELLS = 30
"""A smaller window is not tested."""
COUNTS = np.array([4, 7, 12, 20, 36, 64, 128])
HIGHEST_GAMMA_TH = 0.6
"""However steady the reference, cells that known clusters mostly explain are not new."""
_LEVELS = np.geomspace(1e-3, 1, 40)
_LEAST_DEPTH_SD = np.full(len(COUNTS), 0.08)


class Trial(NamedTuple):
    """A quiet window, as a gauge that never saw its cells measured it."""

    size: int
    fold: int
    """Trials of one fold are not independent."""
    source: int
    """The well, or the fold where there are no wells."""
    gamma: Floats
    unrest: float | None
    """None where the cells were drawn at random, which says nothing of how wells differ."""
    profile: Profile


@dataclass(frozen=True)
class Test:
    """The pair that came closest to firing, or passed furthest."""

    gamma_th: float
    n_th: int
    n_new: int
    n_expected: float
    p_value: float
    allowance: float
    """The depth by which gamma_th was lowered because the window, or its plate, is unlike the reference throughout."""
    margin: float
    """How much deeper than needed its levels are, leeway apart."""

    @property
    def fired(self) -> bool:
        return self.n_new >= self.n_th


class Thresholds(Struct, frozen=True):
    depths: Null
    """At each of COUNTS, in a window of usual unrest."""
    profiles: Null
    usual_unrest: BySize
    most_unrest: float
    """No more is allowed for than the reference's own wells suggest."""
    slope: float
    """The allowance for each unit of unrest: over twice what the trials show, since depths also scatter more."""
    below: BySize
    """The share of quiet cells below each level, which is the paper's N_b / N_u."""

    @classmethod
    def fit(cls, trials: list[Trial], rate: float) -> Self:
        sizes = np.array([trial.size for trial in trials])
        unrest = np.array([[trial.unrest or 0] for trial in trials])
        usual_unrest = BySize.of(unrest, sizes, np.median)
        unrest = (unrest - usual_unrest.at(sizes)).clip(0)
        depths = np.array([_depths(trial.gamma, _counts(len(trial.gamma), 1)) for trial in trials])
        excess = depths - BySize.of(depths, sizes, np.median).at(sizes)
        slopes = ((unrest * excess).sum(axis=0) / ((unrest**2).sum() + 0.3)).clip(0)
        below = np.array([np.searchsorted(np.sort(trial.gamma), _LEVELS) / len(trial.gamma) for trial in trials])
        return cls(
            depths=_null(trials, depths - unrest * slopes, _LEAST_DEPTH_SD, rate),
            profiles=_null(trials, np.array([trial.profile for trial in trials]), np.array(LEAST_SD), rate),
            usual_unrest=usual_unrest,
            most_unrest=8 * float(unrest.max()),
            slope=2.3 * float(slopes.max()),
            below=BySize.of(below, sizes, np.mean),
        )

    @property
    def largest_size(self) -> int:
        return int(self.below.sizes[-1])

    @property
    def unevenness(self) -> float:
        """How many times its expected count a region may hold in well after well, since they share a plate's effect."""
        return max(1.6, math.exp(self.depths.means.rows[-1, -2] - 0.4)) if self.most_unrest else 1

    def unit(self, n_cells: int) -> float:
        """Past the largest calibrated size, N_th grows in step with the window, as the paper has it."""
        return max(1.0, n_cells / self.largest_size)

    def test(self, gamma: Floats, unrest: float | None, profile: Profile, leeway: float = 0) -> Test:
        """N_new >= N_th on the levels of LEAST_CELLS or more cells. Raises ValueError if one is not finite."""
        n = len(np.asarray_chkfinite(gamma))
        counts, allowances = _counts(n, self.unit(n)), leeway + self._allowances(n, unrest, profile)
        needed = np.maximum(self.depths.limits.at(n) + allowances, -math.log(HIGHEST_GAMMA_TH))
        margins = _depths(gamma, counts) - needed
        p_values = self.depths.p_values(margins, n)
        gamma_th = math.exp(-needed[best := p_values.argmin()])
        return Test(
            gamma_th=gamma_th,
            n_th=int(counts[best]),
            n_new=int((gamma < gamma_th).sum()),
            n_expected=n * float(np.interp(gamma_th, _LEVELS, self.below.at(n))),
            p_value=float(p_values[best]),
            allowance=float(allowances[0]),
            margin=float(margins.max()) + leeway,
        )

    def margins(self, profile: Profile, n_cells: int) -> Floats:
        """How far each number is above its limit."""
        return np.asarray_chkfinite(profile.shrunk(self.unit(n_cells))) - self.profiles.limits.at(n_cells)

    def smallest_group(self) -> int:
        """About how many cells of a plainly different kind fire in a window of the largest calibrated size."""
        return math.ceil(np.maximum(_counts(self.largest_size, 1), 0.8 * np.exp(self.depths.limits.rows[-1])).min())

    def _allowances(self, n_cells: int, unrest: float | None, profile: Profile) -> Floats:
        """For each of COUNTS. Where a window has moved, the rim of a known cluster sticks out like a small group."""
        if not self.most_unrest or unrest is None:
            return np.zeros(len(COUNTS))
        upset = min(max(unrest - self.usual_unrest.at(n_cells).item(), 0), self.most_unrest)
        moved = profile.shrunk(self.unit(n_cells)).offset - Profile(*self.profiles.means.at(n_cells)).offset
        return self.slope * upset + min(2 * max(moved - 0.3, 0), 1.5) * (COUNTS < 64)


def _null(trials: list[Trial], statistics: Floats, least_sd: Floats, rate: float) -> Null:
    sizes, folds, sources = np.array([(trial.size, trial.fold, trial.source) for trial in trials]).T
    usual = in_usual_wells(statistics, sizes, sources, least_sd) | (trials[0].unrest is None)
    return Null.fit(statistics[usual], sizes[usual], len(set(folds)), least_sd, rate)


def _counts(n_cells: int, unit: float) -> Ints:
    return np.minimum(np.ceil(COUNTS * unit).astype(int), n_cells // 2)


def _depths(gamma: Floats, counts: Ints) -> Floats:
    return -np.log(np.sort(gamma)[counts - 1])
