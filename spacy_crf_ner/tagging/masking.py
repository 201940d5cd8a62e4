"""Selects the spans to redact, by each token's probability of being in an entity.

A span's confidence is low if its boundaries or its label are uncertain, even when its
tokens are certainly in some entity. A token's marginal sums over those alternatives.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..crf.entities import NestedEntityDistribution
from ..pipeline.confidence import get_model_id
from ..pipeline.distribution import BatchDistribution
from ..pipeline.inference import predict_doc_distribution

if TYPE_CHECKING:
    from ..pipeline.component import CrfEntityRecognizer


class Mask(NamedTuple):
    """A range of tokens to redact, with its type and a score from 0 to 1."""

    start: int
    end: int
    entity_type: str
    score: float


def find_masks(
    doc: Doc,
    recognizers: Sequence[CrfEntityRecognizer],
    entity_types: Mapping[str, str],
    threshold: float,
) -> list[Mask]:
    """Return masks for all words that are in an entity with probability `threshold`.

    A mask is a Viterbi entity or a run of other such words. Its score is the highest
    probability of its tokens, so filtering by a higher score uncovers no token that
    reaches that score. A range is repeated for each further type that reaches
    `threshold`, so the same holds for filtering by type.

    Args:
        doc: The text. Other components' entities in it have probability 1.
        recognizers: The components to query. Their own thresholds do not apply.
        entity_types: The type of each label to mask.
        threshold: The minimum probability, which must be positive.

    Returns:
        The masks in text order. Their ranges are either equal or disjoint.
    """
    type_names = np.array(sorted(set(entity_types.values())), object)
    if not (len(doc) and len(type_names)):
        return []
    probabilities = np.zeros((len(doc), len(type_names)))
    entities = [entity for entity in doc.ents if get_model_id(entity) is None]
    for entity in entities:
        is_type = type_names == entity_types.get(entity.label_)
        probabilities[entity.start : entity.end, is_type] = 1.0
    for recognizer in recognizers:
        distribution = predict_doc_distribution(recognizer, doc)
        if recognizer.language_monitor:
            recognizer.language_monitor.check_batch(distribution.batch)
        labels = recognizer.labels
        label_types = np.array([entity_types.get(label) for label in labels], object)
        label_probabilities = _compute_label_probabilities(distribution, threshold)
        type_probabilities = label_probabilities @ (label_types[:, None] == type_names)
        probabilities = np.maximum(probabilities, type_probabilities.clip(0.0, 1.0))
        entities += [
            Span(doc, start, end, labels[label_id])
            for start, end, label_id in np.transpose(distribution.decode(0.0).spans)
        ]
    totals = np.minimum(probabilities.sum(axis=1), 1.0)

    ranges, is_uncovered = [], totals >= threshold
    for entity in filter_spans(e for e in entities if e.label_ in entity_types):
        ranges.append((entity.start, entity.end, entity_types[entity.label_]))
        is_uncovered[entity.start : entity.end] = False
    ranges += _iter_runs(doc, is_uncovered, type_names[probabilities.argmax(axis=1)])

    masks = []
    for start, end, entity_type in sorted(ranges):
        scores = dict(
            zip(type_names, probabilities[start:end].max(axis=0).tolist(), strict=True)
        )
        scores[entity_type] = float(totals[start:end].max())
        masks += [
            Mask(start, end, name, score)
            for name, score in sorted(scores.items(), key=lambda item: -item[1])
            if score >= threshold
        ]
    return masks


def _compute_label_probabilities(
    distribution: BatchDistribution, threshold: float
) -> NDArray:
    """Return (tokens, labels), the probability that a token is in such an entity.

    For a nested model, it is at least the probability of each covering span that
    reaches `threshold`, at any level.
    """
    batch, entities = distribution.batch, distribution.entities
    label_ids = np.arange(len(entities.tags.labels))
    by_word = entities.chain.marginals @ (entities.tags.label_ids[:, None] == label_ids)
    if isinstance(entities, NestedEntityDistribution):
        spans = entities.find_candidates(threshold)
        word_indices, span_ids = spans.expand_tokens()
        span_probabilities = entities.compute_probabilities(spans)
        indices = word_indices, spans.labels[span_ids]
        np.maximum.at(by_word, indices, span_probabilities[span_ids])
    by_token = np.zeros((len(batch.orths), len(label_ids)))
    by_token[batch.word_indices] = by_word
    return by_token


def _iter_runs(
    doc: Doc, is_selected: NDArray, token_types: NDArray
) -> Iterator[tuple[int, int, str]]:
    """Yield (start, end, type) for each run of selected tokens with one type.

    A run without a letter or a digit is skipped.
    """
    # The difference between a token's index and its rank is constant within a run.
    for (_, entity_type), items in groupby(
        enumerate(is_selected.nonzero()[0].tolist()),
        key=lambda item: (item[1] - item[0], token_types[item[1]]),
    ):
        indices = [index for _, index in items]
        start, end = indices[0], indices[-1] + 1
        if any(map(str.isalnum, doc[start:end].text)):
            yield start, end, str(entity_type)
