"""Temperature scaling: fits entity probabilities to the observed precision.

Dividing every score by one temperature changes neither the Viterbi path nor F1, and
all probabilities still come from one distribution.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.training import Example

from ..crf.entities import EntityDistribution
from ..crf.schemes import ANY_LABEL, Spans, TagConstraints
from ..tokens.batch import Batch, iter_batches
from .gold import AlignedAnnotations, align_annotations, build_gold_constraints
from .inference import compute_model_id, predict_entities
from .presets import encode_labels, read_external_presets

if TYPE_CHECKING:
    from .component import CrfEntityRecognizer

# Calibration reruns the network, and 60,000 tokens suffice to fit one temperature.
_MAX_SAMPLE_TOKENS = 60_000
# The weight of the L2 penalty on the log temperature, for very small dev sets.
_REGULARIZATION = 4.0
# The lower bound on an entity's likelihood, so that annotation errors cannot dominate
# the log loss.
_MIN_LIKELIHOOD = 1e-3


class _CalibrationBatch(NamedTuple):
    """The predicted spans on annotated words, and whether each matches the gold."""

    distribution: EntityDistribution
    spans: Spans
    is_correct: NDArray


def sample_calibration_examples(examples: Sequence[Example]) -> Sequence[Example]:
    """Return evenly spaced examples with about `_MAX_SAMPLE_TOKENS` tokens at most."""
    return examples[:: sum(map(len, examples)) // _MAX_SAMPLE_TOKENS + 1]


def fit_temperature(pipe: CrfEntityRecognizer, examples: Sequence[Example]) -> float:
    """Return the temperature that minimizes the log loss on held-out `examples`.

    Entities that `pipe` wrote to the predicted Docs are not presets. Inner entities
    count only if the gold has overlaps.
    """
    model_id, store = compute_model_id(pipe), pipe.entity_store
    store = store.restrict_to_gold(example.reference for example in examples)
    batches = []
    for batch_examples in iter_batches(examples):
        batch = Batch([example.predicted for example in batch_examples])
        presets = read_external_presets(batch, pipe.labels, model_id)
        distribution = predict_entities(pipe, batch, presets, 1.0, store.is_nested)
        gold = align_annotations(batch, batch_examples, store)
        batches.append(_compare_with_gold(distribution, gold, presets))
    return _minimize_log_loss(batches)


def _minimize_log_loss(batches: Sequence[_CalibrationBatch]) -> float:
    from scipy.optimize import minimize_scalar

    def compute_log_loss(log_temperature: float) -> float:
        loss = _REGULARIZATION * log_temperature**2
        for distribution, spans, is_correct in batches:
            scaled = distribution.apply_temperature(float(np.exp(log_temperature)))
            probabilities = scaled.compute_probabilities(spans)
            likelihoods = np.where(is_correct, probabilities, 1 - probabilities)
            loss -= np.log(likelihoods + _MIN_LIKELIHOOD).sum()
        return loss

    result = minimize_scalar(
        compute_log_loss, bounds=(-1.0, 2.0), options={"xatol": 0.01}
    )
    return round(float(np.exp(result.x)), 3)


def _compare_with_gold(
    distribution: EntityDistribution,
    gold: AlignedAnnotations,
    presets: TagConstraints | None,
) -> _CalibrationBatch:
    """Decode the batch, dropping spans that contain an unannotated or preset word."""
    labels = distribution.tags.labels
    is_excluded = build_gold_constraints(gold, labels, None)[0].labels == ANY_LABEL
    if presets is not None:
        is_excluded |= presets.labels != ANY_LABEL
    spans = distribution.decode()
    excluded_counts = np.append(0, is_excluded.cumsum())
    spans = spans.select(excluded_counts[spans.starts] == excluded_counts[spans.ends])
    gold_spans = Spans.concatenate([encode_labels(s, labels) for s in gold.levels])
    sizes = len(is_excluded), len(labels)
    is_correct = np.isin(spans.compute_keys(*sizes), gold_spans.compute_keys(*sizes))
    return _CalibrationBatch(distribution, spans, is_correct)
