"""Intervals and comparisons for shares of runs or calls."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z_95 = 1.96


def interval(hits: float, total: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    if not total:
        return 0.0, 1.0
    middle = (hits + _Z_95**2 / 2) / (total + _Z_95**2)
    half = _Z_95 * math.sqrt(hits * (total - hits) / total + _Z_95**2 / 4) / (total + _Z_95**2)
    return round(max(middle - half, 0.0), 4), round(min(middle + half, 1.0), 4)


def fisher(hits: int, total: int, other_hits: int, other_total: int) -> float:
    """The chance of `hits` or more, were both shares the same. scipy.stats takes a second to import."""
    both = hits + other_hits
    tables = range(hits, min(total, both) + 1)
    whole = _log_ways(total + other_total, both)
    logs = (_log_ways(total, mine) + _log_ways(other_total, both - mine) - whole for mine in tables)
    return min(sum(map(math.exp, logs)), 1.0)


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def excess(
    hits: ArrayLike, total: ArrayLike, other_hits: ArrayLike, other_total: ArrayLike
) -> NDArray[np.float64]:
    """By how many standard deviations the first share is above the other (G-test). Negative if below."""
    a, n, b, m = (np.asarray(value, dtype=np.float64) for value in (hits, total, other_hits, other_total))
    gain = _log_likelihood(a, n) + _log_likelihood(b, m) - _log_likelihood(a + b, n + m)
    deviations: NDArray[np.float64] = np.sign(a * m - b * n) * np.sqrt(2 * np.maximum(gain, 0))
    return deviations


def _log_likelihood(hits: NDArray[np.float64], total: NDArray[np.float64]) -> NDArray[np.float64]:
    share = np.clip(hits / np.maximum(total, 1e-12), 1e-12, 1 - 1e-12)
    likelihood: NDArray[np.float64] = hits * np.log(share) + (total - hits) * np.log1p(-share)
    return likelihood
