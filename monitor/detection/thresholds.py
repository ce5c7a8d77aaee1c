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

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.null import BySize, Null, in_usual_wells
from monitor.detection.profile import LEAST_SD, Profile

LEAST_CELLS = 30
"""A smaller window is not tested."""
COUNTS = np.array([4, 7, 12, 20, 36, 64, 128])
HIGHEST_GAMMA_TH = 0.5
"""However steady the reference, cells that known clusters half explain are not new."""
_LEVELS = np.geomspace(1e-3, 1, 40)
_LEAST_DEPTH_SD = np.full(len(COUNTS), 0.08)


class Trial(NamedTuple):
    """A quiet window, as a gauge that never saw its cells measured it."""

    size: int
    source: int
    """Trials of one source, a well or a set of rows, are not independent."""
    gamma: Floats
    unrest: float
    """0 where the cells were drawn at random, which says nothing of how wells differ."""
    profile: Profile | None
    """None where the mix was made up."""


@dataclass(frozen=True)
class Test:
    """The pair that came closest to firing, or passed furthest."""

    gamma_th: float
    n_th: int
    n_new: int
    n_expected: float
    p_value: float
    allowance: float = 0.0
    """The depth by which gamma_th was lowered because the window is unlike the reference throughout."""

    @property
    def fired(self) -> bool:
        return self.n_new >= self.n_th


class Thresholds(Struct, frozen=True):
    rate: float
    depths: Null
    """At each of COUNTS, in a window of usual unrest."""
    profiles: Null
    usual_unrest: BySize
    most_unrest: float
    """No more is allowed for than the reference's own wells suggest."""
    slope: float
    """The allowance for each unit of unrest: twice what the trials show, since depths also scatter more."""
    below: BySize
    """The share of quiet cells below each level, which is the paper's N_b / N_u."""

    @classmethod
    def fit(cls, trials: list[Trial], rate: float) -> Self:
        sizes, sources, gammas, unrests, profiles = zip(*trials, strict=True)
        size, source, unrest = np.array(sizes), np.array(sources), np.array(unrests)[:, None]
        usual_unrest = BySize.of(unrest, size, np.median)
        unrest = (unrest - usual_unrest.at(size)).clip(0)
        depths = np.array([_depths(gamma, _counts(len(gamma), 1)) for gamma in gammas])
        excess = depths - BySize.of(depths, size, np.median).at(size)
        slopes = ((unrest * excess).sum(axis=0) / ((unrest**2).sum() + 0.3)).clip(0)

        def null(statistics: Floats, least_sd: Floats, rows: Mask) -> Null:
            usual = in_usual_wells(statistics, size[rows], source[rows], least_sd) | (not any(unrests))
            return Null.fit(statistics[usual], size[rows][usual], source[rows][usual], least_sd)

        below = np.array([np.searchsorted(np.sort(gamma), _LEVELS) / len(gamma) for gamma in gammas])
        return cls(
            rate=rate,
            depths=null(depths - unrest * slopes, _LEAST_DEPTH_SD, np.ones(len(trials), bool)),
            profiles=null(
                np.array([p for p in profiles if p]), np.array(LEAST_SD), np.array([bool(p) for p in profiles])
            ),
            usual_unrest=usual_unrest,
            most_unrest=4 * float(unrest.max()),
            slope=2.1 * float(slopes.max()),
            below=BySize.of(below, size, np.mean),
        )

    @property
    def largest_size(self) -> int:
        return int(self.below.sizes[-1])

    def unit(self, n_cells: int) -> float:
        """Past the largest calibrated size, N_th grows in step with the window, as the paper has it."""
        return max(1.0, n_cells / self.largest_size)

    def test(self, gamma: Floats, unrest: float) -> Test:
        """N_new >= N_th on the levels of LEAST_CELLS or more cells. Raises ValueError if one is not finite."""
        n = len(np.asarray_chkfinite(gamma))
        counts, limits = _counts(n, self.unit(n)), self.depths.limits(n, self.rate)
        allowance = self.slope * min(max(unrest - self.usual_unrest.at(n).item(), 0), self.most_unrest)
        needed = np.maximum(limits + allowance, -math.log(HIGHEST_GAMMA_TH))
        margins = _depths(gamma, counts) - needed
        best = (margins / self.depths.sds.at(n)).argmax()
        gamma_th = math.exp(-needed[best])
        return Test(
            gamma_th=gamma_th,
            n_th=int(counts[best]),
            n_new=int((gamma < gamma_th).sum()),
            n_expected=n * float(np.interp(gamma_th, _LEVELS, self.below.at(n))),
            p_value=float(self.depths.p_values(limits + margins, n)[best]),
            allowance=allowance,
        )

    def p_values(self, profile: Profile, n_cells: int) -> Profile:
        """For each number, the chance that a quiet window has any that is as extreme."""
        scaled = np.asarray_chkfinite(profile.shrunk(self.unit(n_cells)))
        return Profile(*self.profiles.p_values(scaled, n_cells).tolist())

    def smallest_group(self) -> int:
        """About how many cells of a plainly different kind fire in a window of the largest calibrated size."""
        n = self.largest_size
        return math.ceil(np.maximum(_counts(n, 1), 0.8 * np.exp(self.depths.limits(n, self.rate))).min())


def _counts(n_cells: int, unit: float) -> Ints:
    return np.minimum(np.ceil(COUNTS * unit).astype(int), n_cells // 2)


def _depths(gamma: Floats, counts: Ints) -> Floats:
    return -np.log(np.sort(gamma)[counts - 1])
