"""From the p-values of windows to a false discovery rate across the screen."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc, chdtrc

from monitor.detection.thresholds import Tail

_LOW, _BEYOND_CHANCE = 0.05, 0.001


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


def unsteady(controls: Sequence[float]) -> Tail | None:
    """The distribution of the controls' surprise, if more of them have a low p-value than chance allows.

    >>> unsteady([0.01, 0.3, 0.8, 1.0]) is None
    True
    >>> unsteady([1e-5, 1e-6, 1e-7, 1e-8]).p_value(surprise(1e-6)) > 0.5
    True
    """
    n_low = sum(p < _LOW for p in controls)
    if not n_low or bdtrc(n_low - 1, len(controls), _LOW) > _BEYOND_CHANCE:
        return None
    return Tail.fit(np.array([surprise(p) for p in controls]), len(controls))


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
