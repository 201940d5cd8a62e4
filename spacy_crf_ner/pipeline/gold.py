"""Aligns gold annotations to the words of the predicted Docs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..crf.levels import compute_nesting_levels
from ..crf.schemes import ANY_LABEL, ANY_LINK, CONTINUES, OUTSIDE, Spans, TagConstraints
from ..errors import CrfNerError
from ..tokens.batch import IOB_OUTSIDE, Batch
from ..tokens.entities import FLAT_STORE, EntityStore
from ..tokens.format_characters import count_visible_characters
from ..tokens.rejected_spans import get_rejected_spans
from .presets import encode_labels


@dataclass
class AlignedAnnotations:
    """Gold annotations as spans of predicted words. Span labels are hashes.

    A word that is neither in an entity nor outside all entities is unannotated.

    Attributes:
        entities: The outermost entities.
        is_outside: (words,), whether each word is annotated as O.
        misaligned_count: The number of entities dropped because they start or end
            inside a predicted word.
        rejected: The spans that an annotator rejected.
        inner: For a nested store, the entities of each level below the outermost.
        crossing_count: For a nested store, the number of entities dropped because they
            partially overlap another.
    """

    entities: Spans
    is_outside: NDArray
    misaligned_count: int
    rejected: Spans
    inner: list[Spans] = field(default_factory=list)
    crossing_count: int = 0

    @property
    def levels(self) -> list[Spans]:
        """The entities of each nesting level, outermost first."""
        return [self.entities, *self.inner]


def get_gold_labels(docs: Iterable[Doc], store: EntityStore) -> list[str]:
    """Return the sorted, distinct entity labels of the gold `docs`."""
    return sorted({entity.label_ for doc in docs for entity in store.read(doc)})


def align_annotations(
    predicted: Batch,
    examples: Sequence[Example],
    store: EntityStore = FLAT_STORE,
    incorrect_spans_key: str | None = None,
) -> AlignedAnnotations:
    """Project the annotations of the reference Docs onto the predicted Docs.

    Args:
        predicted: The batch of the examples' predicted Docs.
        examples: The examples.
        store: The location of the references' entities.
        incorrect_spans_key: The span group of rejected spans, or None to ignore them.

    Raises:
        CrfNerError: If the two Docs of an example differ in visible text length.
    """
    references = [example.reference for example in examples]
    reference = predicted if references == predicted.docs else Batch(references)
    entities, is_outside = _read_annotations(reference, store)
    entity_count, is_outside = len(entities.starts), is_outside[reference.word_indices]
    rejected = _collect_spans(
        reference, partial(get_rejected_spans, key=incorrect_spans_key)
    )
    entities, rejected = (
        spans.select(spans.starts < spans.ends)
        for spans in map(reference.to_word_spans, (entities, rejected))
    )
    if not _have_same_words(predicted, reference):
        source, target = map(_compute_word_boundaries, (reference, predicted))
        if (target[predicted.word_offsets] != source[reference.word_offsets]).any():
            raise CrfNerError(
                "An example's predicted and reference Docs have different texts."
            )
        entities = _project_spans(entities, source, target)
        rejected = _project_spans(rejected, source, target)
        # A predicted word is O if all of its characters are O in the reference.
        outside_counts = np.append(0, is_outside.repeat(np.diff(source)).cumsum())
        is_outside = np.diff(outside_counts[target]) == np.diff(target)
    misaligned_count = entity_count - len(entities.starts)
    gold = AlignedAnnotations(entities, is_outside, misaligned_count, rejected)
    if store.is_nested:
        depths = compute_nesting_levels(entities)
        gold.crossing_count = int((depths < 0).sum())
        gold.entities, *gold.inner = (
            entities.select(depths == depth)
            for depth in range(depths.max(initial=0) + 1)
        )
    return gold


def _read_annotations(reference: Batch, store: EntityStore) -> tuple[Spans, NDArray]:
    """Return the entities as token spans, and whether each token is annotated as O."""
    is_outside = reference.iobs == IOB_OUTSIDE
    if not store.is_nested:
        entities = reference.get_entity_spans()
        return entities.select(entities.labels != 0), is_outside
    for doc, doc_mask in zip(
        reference.docs, reference.split_by_doc(is_outside), strict=True
    ):
        doc_mask |= store.has_only_span_group(doc)
    entities = _collect_spans(reference, store.read)
    is_outside[entities.expand_tokens()[0]] = False
    return entities, is_outside


def _collect_spans(batch: Batch, get_spans: Callable[[Doc], Iterable[Span]]) -> Spans:
    """Return the spans of every Doc, with token indices relative to `batch`."""
    rows = [
        (offset + span.start, offset + span.end, span.label)
        for doc, offset in zip(batch.docs, batch.token_offsets.tolist(), strict=False)
        for span in get_spans(doc)
    ]
    starts, ends, labels = np.array(rows, np.uint64).reshape(-1, 3).T
    return Spans(starts.astype(np.int64), ends.astype(np.int64), labels)


def _have_same_words(first: Batch, second: Batch) -> bool:
    return np.array_equal(first.word_offsets, second.word_offsets) and np.array_equal(
        first.orths[first.word_indices], second.orths[second.word_indices]
    )


def _compute_word_boundaries(batch: Batch) -> NDArray:
    """Return each word's offset in visible characters, shape (words + 1,)."""
    texts, text_indices = batch.get_unique_texts(batch.word_indices)
    lengths = np.array(list(map(count_visible_characters, texts)), np.int64)
    return np.append(0, lengths[text_indices].cumsum())


def _project_spans(spans: Spans, source: NDArray, target: NDArray) -> Spans:
    """Map spans from `source` to `target` word boundaries, dropping misaligned ones."""
    start_offsets, end_offsets = source[spans.starts], source[spans.ends]
    starts, ends = target.searchsorted(start_offsets), target.searchsorted(end_offsets)
    is_aligned = (target[starts] == start_offsets) & (target[ends] == end_offsets)
    return Spans(starts, ends, spans.labels).select(is_aligned)


def build_gold_constraints(
    gold: AlignedAnnotations, labels: Sequence[str], presets: TagConstraints | None
) -> tuple[TagConstraints, int]:
    """Convert the outermost gold annotations to tag constraints.

    An entity that conflicts with `presets` is treated as unannotated, so at least one
    tag sequence satisfies both.

    Returns:
        The constraints, and the number of conflicting entities.
    """
    spans = encode_labels(gold.entities, labels)
    is_outside = gold.is_outside
    if presets is not None:
        spans = spans.select(~_find_conflicts(spans, presets))
        is_outside = is_outside & (presets.labels == ANY_LABEL)
    constraints = TagConstraints.create_unconstrained(len(is_outside))
    constraints.labels[is_outside] = OUTSIDE
    constraints.require_spans(spans)
    return constraints, len(gold.entities.starts) - len(spans.starts)


def _find_conflicts(spans: Spans, presets: TagConstraints) -> NDArray:
    """Return whether `presets` forbid each span, shape (spans,)."""
    required = TagConstraints.create_unconstrained(len(presets.labels))
    required.require_spans(spans)
    words, span_indices = spans.expand_tokens()
    is_conflict = (presets.labels != ANY_LABEL) & (presets.labels != required.labels)
    is_conflict |= (presets.links != ANY_LINK) & (presets.links != required.links)
    conflict_counts = np.bincount(span_indices, is_conflict[words], len(spans.starts))
    ends_inside_preset = np.append(presets.links, ANY_LINK)[spans.ends] == CONTINUES
    return (conflict_counts > 0) | ends_inside_preset
