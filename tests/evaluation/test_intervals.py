import numpy as np
import pytest
from scipy.stats import binomtest

from spacy_crf_ner.evaluation.intervals import (
    _compute_wilson_interval,
    compute_f1_intervals,
    compute_gain_interval,
)


def simulate_counts(rng, recall, text_count=60):
    """Return the counts of texts whose five entities are all correct or all missed."""
    correct = 5 * (rng.random(text_count) < recall)
    return np.stack([correct, correct, np.full(text_count, 5)], axis=1)[:, None]


def test_interval_covers_true_f1_with_correlated_errors():
    rng, true_f1 = np.random.default_rng(0), 2 * 0.6 / 1.6
    intervals = [compute_f1_intervals(simulate_counts(rng, 0.6))[0] for _ in range(100)]
    assert 90 <= sum(low < true_f1 < high for low, high in intervals) < 100


def test_interval_of_a_rare_label_is_wide():
    counts = np.zeros((50, 2, 3), int)
    counts[:2] = [1, 1, 1], [0, 0, 1]
    always_correct, always_missed = compute_f1_intervals(counts)
    assert always_correct[0] < 0.6 and always_missed[1] > 0.6


def test_paired_bootstrap_detects_a_gain_when_intervals_overlap():
    before = simulate_counts(np.random.default_rng(0), 0.5)
    after = simulate_counts(np.random.default_rng(0), 0.65)
    assert compute_gain_interval(before, before) == [0, 0]
    assert compute_gain_interval(before, after)[0] > 0
    assert compute_f1_intervals(after)[0][0] < compute_f1_intervals(before)[0][1]


@pytest.mark.parametrize("correct, gold", [(0, 3), (1, 1), (2, 7), (40, 41)])
def test_wilson_interval_equals_that_of_scipy(correct, gold):
    bounds = np.array(binomtest(correct, gold).proportion_ci(method="wilson"))
    expected = 2 * bounds / (1 + bounds)
    assert _compute_wilson_interval(correct, correct, gold) == pytest.approx(expected)
