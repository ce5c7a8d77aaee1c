"""What the reference says of each feature alone: its usual value, its spread, and how far is too far."""

from typing import Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from monitor.arrays import Floats, Mask
from monitor.detection.geometry import spaced

N_TAIL_AXES = 6
_NEAR_COPY = 0.9  # the correlation at which features share one feature's weight


class Scaling(Struct, frozen=True):
    """Each array has one entry a feature."""

    centre: Floats
    sd: Floats
    """0 for a feature that is constant in the reference."""
    knee: Floats
    """How far from the centre `squash` reaches a half. Infinite for a constant feature."""
    slope: Floats
    """The mean slope of `squash` over the reference."""
    weight: Floats
    """Gives squashed features equal variance, which near-copies share."""
    low: Floats
    high: Floats
    """The fences: half the reference's range beyond its ends."""
    tail_axes: Floats
    """A random direction in which a cell moves when it crosses the feature's fence."""
    missing: Floats
    """The share of reference cells that lack the value."""
    ties: Floats
    """The chance that two cells have the same value."""

    @classmethod
    def fit(cls, x: Floats, rng: Generator) -> Self:
        present = np.isfinite(x)
        ordered = np.sort(np.where(present, x, np.float32(np.inf)), axis=0)
        ranks = np.outer([0.001, 0.16, 0.5, 0.84, 0.999], np.maximum(present.sum(axis=0) - 1, 0)).round().astype(int)
        least, lower, centre, upper, most = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0), posinf=0)
        x = np.clip(np.where(present, x, centre), least, most)[spaced(len(x), 4000)]
        sd = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0, dtype=float), 0).astype(np.float32)
        knee = np.where(sd > 0, np.maximum(2 * (upper - lower), sd), np.float32(np.inf))
        squashed = _squash(x, centre, knee)
        margin = np.maximum((most - least) / 2, np.maximum(1e-4 * np.abs(centre), 1e-12))
        axes = rng.standard_normal((len(centre), N_TAIL_AXES), np.float32)
        return cls(
            centre=centre,
            sd=sd,
            knee=knee,
            slope=((1 - np.abs(squashed)) ** 2).mean(axis=0) / knee,
            weight=_weights(squashed),
            low=least - margin,
            high=most + margin,
            tail_axes=axes / np.linalg.norm(axes, axis=1, keepdims=True),
            missing=1 - present.mean(axis=0, dtype=np.float32),
            ties=_ties(ordered[spaced(len(ordered), 2000)]),
        )

    @property
    def continuous(self) -> Mask:
        return self.ties < 0.15

    def unlikely(self, values: Floats) -> Mask:
        """Whether few reference cells can have this very value: they seldom tie, or it is beyond their range."""
        beyond = np.abs(values - (self.low + self.high) / 2) > 0.26 * (self.high - self.low)
        return (self.ties < 0.02) | (self.continuous & beyond)

    def squash(self, x: Floats, offset: Floats | float = 0) -> Floats:
        """Maps each value into (-1, 1), so that no long tail outweighs the other features."""
        return _squash(x, self.centre + offset, self.knee)

    def tails(self, x: Floats, offset: Floats | float = 0) -> Floats:
        """A vector of length at most 1 for each cell: 0 within all fences, and alike for cells that cross the same.

        It keeps sight of what squashing and projecting lose: one wild feature, or a constant one that comes alive.
        """
        low, high = self.low + offset, self.high + offset
        crossed = np.flatnonzero((x.min(axis=0, initial=np.inf) < low) | (x.max(axis=0, initial=-np.inf) > high))
        values, low, high = np.ascontiguousarray(x[:, crossed], float), low[crossed], high[crossed]
        excess = np.tanh((values - values.clip(low, high)) / (self.high - self.low)[crossed] * 4)
        tails = excess @ self.tail_axes[crossed]
        return (tails / np.maximum(np.linalg.norm(tails, axis=1, keepdims=True), 1)).astype(np.float32)

    def in_sds(self, difference: Floats) -> Floats:
        """A difference in standard deviations. For a constant feature, any change counts as large."""
        return difference / np.where(self.sd > 0, self.sd, np.maximum(np.abs(difference) / 10, self.high - self.low))

    def filled(self, x: Floats) -> Floats:
        return np.where(np.isfinite(x), x, self.centre)


def _squash(x: Floats, centre: Floats, knee: Floats) -> Floats:
    squashed = np.subtract(x, centre, dtype=np.float32)
    size = np.abs(squashed)
    size += knee
    return np.divide(squashed, size, out=squashed)


def _ties(ordered: Floats) -> Floats:
    """Each value ties with those before it in its run."""
    rows = np.arange(1, len(ordered))[:, None]
    starts = np.maximum.accumulate(rows * (ordered[1:] != ordered[:-1]), axis=0)
    return (rows - starts).sum(axis=0) / rows.sum()


def _weights(squashed: Floats) -> Floats:
    weight = _reciprocal(squashed.std(axis=0))
    standard = ((squashed - squashed.mean(axis=0)) * weight)[spaced(len(squashed), 1500)]
    n_copies = (np.abs(standard.T @ standard) > _NEAR_COPY * len(standard)).sum(axis=0, dtype=np.float32)
    return weight / np.sqrt(np.maximum(n_copies, 1))


def _reciprocal(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-30)
