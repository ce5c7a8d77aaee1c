"""A window seen as a whole: where its mean lies, how well its cells fit, and its mix of known clusters."""

import math
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints
from monitor.detection.ensemble import Cloud, Ensemble
from monitor.detection.geometry import group_means
from monitor.detection.reference import NONE, well_means
from monitor.detection.scaling import N_TAIL_AXES

_STRONGEST = slice(-32 - N_TAIL_AXES, None)
"""The axes on which a window's mean is judged: a few dozen wells cannot tell how wells vary on more."""
_UNEXPLAINED = 0.2


class Variation(Struct, frozen=True):
    """How the mean of a vector over a well's cells varies: by chance, which falls with their number, and by well."""

    mean: Floats
    axes: Floats
    """Along these, cells have unit variance and wells are uncorrelated."""
    between: Floats
    """The variance between wells along each."""

    @classmethod
    def fit(cls, mean: Floats, within: Floats, well_means: Floats, well_sizes: Ints) -> Self:
        """From the mean and covariance over all cells, and the mean of each well."""
        variance, axes = np.linalg.eigh(within)
        axes = axes / np.sqrt(variance.clip(0) + 0.01 * variance.mean() + 1e-12)
        wells = (well_means - mean) @ axes
        between, rotation = np.linalg.eigh(wells.T @ wells / max(len(wells), 1))
        between = (between - (1 / well_sizes).sum() / max(len(wells), 1)).clip(0)
        # Few wells show few of the directions in which wells can differ.
        doubt = len(mean) / (len(mean) + 4 * len(wells))
        return cls(mean, axes @ rotation, (1 - doubt) * between + doubt * between.mean() + 0.02**2)

    def distance(self, mean: Floats, n_cells: int) -> float:
        """The logarithm of Mahalanobis's distance of a window's mean: about 0 for a usual well."""
        return float(np.log((((mean - self.mean) @ self.axes) ** 2 / (self.between + 1 / n_cells)).mean() + 0.1) / 2)


class Profile(NamedTuple):
    """Each number grows as the window departs from the reference. Calibration says how far is too far."""

    offset: float
    misfit: float
    mix: float
    outliers: float

    def shrunk(self, times: float) -> Self:
        """What a window as unusual would show, at most, if it had this many times fewer cells."""
        log_root = math.log(times) / 2
        return self._replace(
            offset=self.offset - log_root, mix=self.mix - log_root, outliers=self.outliers / times**0.5
        )


LEAST_SD = Profile(offset=0.05, misfit=0.015, mix=0.05, outliers=0.4)
"""However steady the reference, each number is taken to vary this much."""


class Profiler(Struct, frozen=True):
    centres: Floats
    """The mean point of each stratum."""
    offsets: Variation
    shares: Variation
    usual_misfit: Floats
    """The mean log misfit in each stratum."""
    far: float
    """The misfit that makes a cell an outlier."""

    @classmethod
    def fit(cls, ensemble: Ensemble, wells: Ints) -> Self:
        cloud, n_strata = ensemble.reference, len(ensemble.sizes)
        points, coarse = cloud.points[:, _STRONGEST], cloud.strata[:, 1]
        centres = group_means(points, coarse, n_strata)
        residuals = points - centres[coarse]
        offsets = Variation.fit(residuals.mean(axis=0), np.cov(residuals.T), *well_means(residuals, wells))
        belongs = np.eye(n_strata, dtype=np.float32)[cloud.strata].sum(axis=1)
        well_shares, sizes = well_means(belongs, wells)
        usual_shares = belongs[wells != NONE].mean(axis=0)
        shares = Variation.fit(np.sqrt(usual_shares), np.eye(n_strata) / 4, np.sqrt(well_shares), sizes)
        usual_misfit = group_means(np.log(cloud.misfit)[:, None], coarse, n_strata)[:, 0]
        return cls(centres, offsets, shares, usual_misfit, float(np.quantile(cloud.misfit, 0.995)))

    def profile(self, cloud: Cloud, gamma: Floats, removed: Floats) -> Profile:
        """Of cells from which alignment has taken the vector `removed`."""
        n, far = len(cloud), cloud.misfit > self.far
        shares = np.bincount(cloud.strata.ravel(), minlength=len(self.centres)) / n
        apart = far | (gamma < _UNEXPLAINED)
        bulk = ~apart | (apart.mean() > 0.5)  # a minority of far or unexplained cells is no move of the whole
        coarse = cloud.strata[bulk, 1]
        total = bulk @ cloud.points[:, _STRONGEST] - np.bincount(coarse, minlength=len(shares)) @ self.centres
        return Profile(
            offset=self.offsets.distance(total / len(coarse) + removed[_STRONGEST], len(coarse)),
            misfit=float(np.median(np.log(cloud.misfit[bulk]) - self.usual_misfit[coarse])),
            mix=self.shares.distance(np.sqrt(shares), n),
            outliers=math.sqrt(far.sum() + 1) - math.sqrt(0.005 * n + 1),
        )
