"""From the p-values of windows to a false discovery rate across the screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtrc, chdtrc, stdtr

from monitor.arrays import Floats

LOW, _BEYOND_CHANCE = 0.05, 0.001
_MOST_INDEPENDENT = 3
"""Replicates often lie side by side, so more wells of one plate than this count as no more evidence."""
_LEAST_SPREAD = 0.05


def simes(p_values: Sequence[float]) -> float:
    """One p-value for tests that may be positively dependent. Copies of one test add nothing (Simes 1986).

    >>> simes([0.02, 0.02, 0.02, 0.02]), simes([0.02, 0.9, 0.9, 0.9])
    (0.02, 0.08)
    """
    if len(p_values) == 1:
        return p_values[0]
    return min(p * len(p_values) / rank for rank, p in enumerate(sorted(p_values), 1))


def fisher(p_values: Sequence[float]) -> float:
    """One p-value for independent tests, whose evidence adds up.

    >>> round(fisher([0.02, 0.02]), 4)
    0.0035
    """
    if len(p_values) == 1:
        return p_values[0]
    return float(chdtrc(2 * len(p_values), 2 * sum(map(surprise, p_values))))


def surprise(p_value: float) -> float:
    return -math.log(max(p_value, 1e-300))


def beyond_chance(p_values: Sequence[float]) -> bool:
    """Whether more of them are low than chance allows.

    >>> beyond_chance([0.01, 0.3, 0.8, 1.0]), beyond_chance([1e-5, 1e-6, 1e-7, 1e-8])
    (False, True)
    """
    return at_least(sum(p < LOW for p in p_values), len(p_values), LOW) <= _BEYOND_CHANCE


def at_least(k: int, n: int, chance: float) -> float:
    """The probability of `k` or more successes in `n` tries.

    >>> at_least(0, 3, 0.5), at_least(3, 3, 0.5)
    (1.0, 0.125)
    """
    return float(bdtrc(k - 1, n, chance))


@dataclass(frozen=True)
class Baseline:
    """How ordinary wells score on one plate. Scores have a row for each well and a column for each measure."""

    centre: Floats
    spread: Floats
    n_wells: float

    @classmethod
    def of_controls(cls, scores: Floats) -> Self:
        return cls(scores.mean(axis=0), scores.std(axis=0, ddof=1), len(scores))

    @classmethod
    def of_majority(cls, scores: Floats) -> Self:
        """By the median and its absolute deviation, which ignore a minority of hits and are 37% efficient."""
        centre = np.median(scores, axis=0)
        return cls(centre, 1.4826 * np.median(np.abs(scores - centre), axis=0), 0.37 * len(scores))

    def p_value(self, scores: Floats) -> float:
        """The chance that ordinary wells score as high on some measure, by Student's t."""
        n_wells = min(len(scores), _MOST_INDEPENDENT)
        error = np.maximum(self.spread, _LEAST_SPREAD) * math.sqrt(1 / n_wells + 1 / self.n_wells)
        return simes(stdtr(self.n_wells - 1, (self.centre - scores.mean(axis=0)) / error).tolist())


def q_values(p_values: Sequence[float]) -> list[float]:
    """For each test, the lowest false discovery rate at which it is a discovery (Benjamini and Hochberg 1995).

    >>> q_values([0.5, 0.01, 0.02, 0.8])
    [0.6666666666666666, 0.04, 0.04, 0.8]
    """
    n = len(p_values)
    largest_first = np.argsort(p_values)[::-1]
    q = np.empty(n)
    q[largest_first] = np.minimum.accumulate(np.take(p_values, largest_first) * n / np.arange(n, 0, -1))
    return q.tolist()
