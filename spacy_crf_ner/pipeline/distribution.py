"""The CRF's distribution over the entities of a batch, and the queries on it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Span

from ..crf import LinearChainDistribution
from ..crf.entities import EntityDistribution, NestedEntityDistribution
from ..crf.levels import NestingLevels
from ..crf.schemes import Spans, TagConstraints
from ..errors import CrfNerError
from ..tokens.batch import Batch
from .annotations import Predictions
from .confidence import ScoredSpan

if TYPE_CHECKING:
    from .document_context import DocumentContext


def build_chain(
    levels: NestingLevels,
    batch: Batch,
    emissions: NDArray,
    presets: TagConstraints | None,
) -> LinearChainDistribution:
    """Return the distribution over outermost tag sequences that satisfy `presets`."""
    chain = levels.build_outermost_distribution(emissions, batch.word_offsets)
    if presets is None:
        return chain
    return chain.constrain(levels.tags.get_allowed_tags(presets))


def build_entity_distribution(
    levels: NestingLevels,
    batch: Batch,
    emissions: NDArray,
    presets: TagConstraints | None,
    is_nested: bool,
    context: DocumentContext | None,
) -> EntityDistribution:
    """Return the distribution over entities, as word spans.

    Args:
        levels: The transition scores of each nesting level.
        batch: The Docs.
        emissions: (words, levels * tags), the network's output.
        presets: The constraints on the outermost level.
        is_nested: Whether to include inner entities.
        context: Adjusts the outermost level. It may modify `emissions`.
    """
    chain = build_chain(levels, batch, emissions, presets)
    if context is not None:
        context.adjust_chain(chain, batch, emissions)
    if is_nested:
        return NestedEntityDistribution(levels.tags, chain, levels, emissions)
    return EntityDistribution(levels.tags, chain)


@dataclass
class BatchDistribution:
    """An entity distribution whose results are token spans, without preset entities."""

    batch: Batch
    entities: EntityDistribution
    presets: TagConstraints | None

    def decode(self, threshold: float) -> Predictions:
        """Return the Viterbi entities whose probability is at least `threshold`."""
        return self._score_spans(self.entities.decode(), threshold)

    def find_nbest(self, k: int) -> list[tuple[float, list[Span]]]:
        """Return the `k` best paths of a one-Doc batch as (probability, entities)."""
        if k < 0:
            raise CrfNerError(f"`k` must not be negative, but is {k}.")
        decode_spans = self.entities.tags.decode_spans
        return [
            (probability, self._create_scored_spans(decode_spans(path), 0.0))
            for probability, path in self.entities.chain.decode_nbest(k)
        ]

    def find_candidates(self, min_confidence: float) -> list[Span]:
        """Return the spans of a one-Doc batch that reach `min_confidence`, sorted."""
        spans = self.entities.find_candidates(min_confidence)
        spans = spans.select(np.lexsort((spans.labels, spans.ends, spans.starts)))
        # A positive threshold excludes the spans that constraints make impossible.
        threshold = max(min_confidence, np.finfo(float).tiny)
        return self._create_scored_spans(spans, threshold)

    def _score_spans(self, spans: Spans, threshold: float) -> Predictions:
        if self.presets is not None:
            spans = spans.select(~self.presets.is_required(spans))
        probabilities = self.entities.compute_probabilities(spans)
        if threshold:
            is_kept = probabilities >= threshold
            spans, probabilities = spans.select(is_kept), probabilities[is_kept]
        return Predictions(self.batch, self.batch.to_token_spans(spans), probabilities)

    def _create_scored_spans(self, spans: Spans, threshold: float) -> list[Span]:
        _, spans, probabilities = self._score_spans(spans, threshold)
        labels = self.entities.tags.labels
        scored_spans: list[Span] = []
        for start, end, label_id, probability in zip(
            *(column.tolist() for column in (*spans, probabilities)), strict=True
        ):
            span = ScoredSpan(self.batch.docs[0], start, end, labels[label_id])
            span.probability = probability
            scored_spans.append(span)
        return scored_spans
