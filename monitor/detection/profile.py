"""A window seen as a whole: where its mean lies, how well its cells fit, and its mix of known clusters."""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints
from monitor.detection.ensemble import JOINT, Cloud, Ensemble
from monitor.detection.geometry import group_means
from monitor.detection.reference import NONE, well_means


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
        """Mahalanobis's distance of a window's mean, scaled to be about 1 for a usual well."""
        return float(np.sqrt((((mean - self.mean) @ self.axes) ** 2 / (self.between + 1 / n_cells)).mean()))


class Profile(NamedTuple):
    """Each number grows as the window departs from the reference. Calibration says how far is too far."""

    offset: float
    misfit: float
    mix: float
    outliers: float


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
        points, coarse = cloud.points.T, cloud.strata[1]
        centres = group_means(points, coarse, n_strata)
        residuals = points - centres[coarse]
        offsets = Variation.fit(residuals.mean(axis=0), np.cov(residuals.T), *well_means(residuals, wells))
        belongs = np.eye(n_strata, dtype=np.float32)[cloud.strata].sum(axis=0)
        well_shares, sizes = well_means(belongs, wells)
        usual_shares = belongs[wells != NONE].mean(axis=0)
        shares = Variation.fit(np.sqrt(usual_shares), np.eye(n_strata) / 4, np.sqrt(well_shares), sizes)
        usual_misfit = group_means(np.log(cloud.misfit[JOINT])[:, None], coarse, n_strata)[:, 0]
        return cls(centres, offsets, shares, usual_misfit, float(np.quantile(cloud.misfit[JOINT], 0.995)))

    def profile(self, cloud: Cloud, moved: Floats) -> Profile:
        """Of cells that alignment has moved by the vector `moved`."""
        n, coarse, misfit = len(cloud), cloud.strata[1], cloud.misfit[JOINT]
        residual = cloud.points.mean(axis=1) - np.bincount(coarse, minlength=len(self.centres)) / n @ self.centres
        shares = np.bincount(cloud.strata.ravel(), minlength=len(self.centres)) / n
        return Profile(
            offset=self.offsets.distance(residual - moved, n),
            misfit=float(np.median(np.log(misfit) - self.usual_misfit[coarse])),
            mix=self.shares.distance(np.sqrt(shares), n),
            outliers=float(np.sqrt((misfit > self.far).sum() + 1) - np.sqrt(0.005 * n + 1)),
        )
