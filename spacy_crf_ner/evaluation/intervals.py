"""Confidence intervals for F1, which reflect the sampling of the evaluation texts."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .compare import CORRECT, Comparison

_RESAMPLE_COUNT = 1000
_QUANTILES = 0.025, 0.975

# The lower and the upper bound.
type Interval = list[float]


def count_outcomes(comparison: Comparison, labels: Sequence[str]) -> NDArray:
    """Count the correct, predicted and gold entities of each label.

    Returns:
        An array of shape (len(labels) + 1, 3). The last row is the sum over labels.
    """
    counts = np.zeros((len(labels) + 1, 3), int)
    for outcome_type, entity, _, _ in comparison.outcomes:
        if entity is not None:
            counts[[labels.index(entity.label_), -1], :2] += outcome_type == CORRECT, 1
    for entity in comparison.gold:
        counts[[labels.index(entity.label_), -1], 2] += 1
    return counts


def compute_f1_intervals(counts: NDArray) -> list[Interval]:
    """Return a 95% confidence interval for the F1 of each row of `counts`.

    Each interval is the union of two. A bootstrap over texts accounts for correlated
    errors, but has zero width for a rare label that is always or never correct. The
    Wilson score interval handles that case, but assumes independent errors.

    Args:
        counts: (text_count, row_count, 3), the `count_outcomes` of each text.
    """
    bootstrap_intervals = np.nanquantile(_bootstrap_f1(counts), _QUANTILES, axis=0).T
    intervals = []
    for totals, (low, high) in zip(
        counts.sum(axis=0), bootstrap_intervals, strict=True
    ):
        wilson_low, wilson_high = _compute_wilson_interval(*totals)
        intervals.append([float(min(low, wilson_low)), float(max(high, wilson_high))])
    return intervals


def compute_gain_interval(before: NDArray, after: NDArray) -> Interval:
    """Return a 95% paired bootstrap interval for the change in overall F1.

    Args:
        before: (text_count, row_count, 3), the `count_outcomes` of each text.
        after: The counts of another model on the same texts.
    """
    scores = _bootstrap_f1(np.stack([before[:, -1], after[:, -1]], axis=1))
    return np.nanquantile(scores[:, 1] - scores[:, 0], _QUANTILES).tolist()


def _compute_wilson_interval(correct: int, predicted: int, gold: int) -> Interval:
    """Return Wilson's score interval. Importing `scipy.stats` would take a second."""
    # Unlike F1, the Jaccard index J is a binomial proportion, and F1 = 2J / (1 + J).
    total, z = predicted + gold - correct, NormalDist().inv_cdf(_QUANTILES[1])
    radius = z * sqrt(correct * (total - correct) / total + z**2 / 4)
    low, high = ((correct + z**2 / 2 + r) / (total + z**2) for r in (-radius, radius))
    bounds = low if correct else 0.0, high if correct < total else 1.0
    return [2 * bound / (1 + bound) for bound in bounds]


def _bootstrap_f1(counts: NDArray) -> NDArray:
    """Return the F1 scores of resampled texts, with shape (resample_count, row_count).

    A score is NaN if the resample has no predicted or gold entity for that row.
    """
    rng, text_count = np.random.default_rng(0), len(counts)
    resamples = (
        np.bincount(rng.integers(text_count, size=text_count), minlength=text_count)
        for _ in range(_RESAMPLE_COUNT)
    )
    # `tensordot` uses BLAS only for floating-point arrays.
    counts = counts.astype(float)
    totals = np.array([np.tensordot(weights, counts, 1) for weights in resamples])
    with np.errstate(invalid="ignore"):
        return 2 * totals[..., 0] / (totals[..., 1] + totals[..., 2])
