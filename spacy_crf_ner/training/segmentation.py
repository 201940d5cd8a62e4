"""Converts spaCy `Example`s to the augmenter's segmented sentences, and back."""

import operator
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
from spacy import attrs
from spacy.strings import StringStore
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.vocab import Vocab

from ..pipeline.gold import AlignedAnnotations, align_annotations
from ..tokens.batch import (
    IOB_BEGIN,
    IOB_INSIDE,
    IOB_MISSING,
    IOB_OUTSIDE,
    Batch,
    set_entity_columns,
)
from ..tokens.entities import DEFAULT_SPANS_KEY, EntityStore
from ..tokens.packing import set_sequence_starts
from .segments import (
    OUTSIDE_LABEL,
    Segment,
    SegmentedText,
    count_tokens,
)

# Segment IDs of tokens that are in no entity. An entity's ID is its index.
_UNANNOTATED_ID, _OUTSIDE_ID = -2, -1
_TEXT_ATTRIBUTES = [attrs.ORTH, attrs.SPACY]


def segment_examples(
    examples: Sequence[Example], store: EntityStore
) -> list[list[SegmentedText]]:
    """Return each example's predicted tokens, split at its gold sentence boundaries.

    No split falls inside an entity.

    Args:
        examples: At least one example.
        store: The location of the gold entities in the reference Docs.
    """
    batch = Batch([example.predicted for example in examples])
    gold = align_annotations(batch, examples, store)
    strings = examples[0].reference.vocab.strings
    entities = batch.to_token_spans(gold.entities)
    token_indices, entity_indices = entities.expand_tokens()
    # Adjacent tokens with the same ID form one segment.
    segment_ids = np.full(len(batch.orths), _OUTSIDE_ID)
    segment_ids[batch.word_indices[~gold.is_outside]] = _UNANNOTATED_ID
    segment_ids[token_indices] = entity_indices
    # The segment IDs -2 and -1 index the trailing `None` and `OUTSIDE_LABEL`.
    labels = [*map(strings.__getitem__, entities.labels.tolist()), None, OUTSIDE_LABEL]

    boundaries = _find_sentence_boundaries(batch, examples, segment_ids)
    sentence_starts = set(boundaries.tolist())
    segment_offsets = np.union1d(boundaries, np.diff(segment_ids).nonzero()[0] + 1)
    tokens = _list_token_texts(batch.docs)
    inner_entities = _group_inner_entities(batch, gold, strings)
    sentences: list[SegmentedText] = []
    for start, end in pairwise(segment_offsets.tolist()):
        if start in sentence_starts:
            sentences.append([])
        label, inner = labels[segment_ids[start]], tuple(inner_entities.get(start, ()))
        sentences[-1].append(Segment(tuple(tokens[start:end]), label, inner))
    doc_offsets = boundaries.searchsorted(batch.token_offsets).tolist()
    return [sentences[start:end] for start, end in pairwise(doc_offsets)]


def _list_token_texts(docs: Sequence[Doc]) -> list[str]:
    """Return each token's interned `text_with_ws`, without creating `Token` objects."""
    return [
        sys.intern(f"{strings[orth]} " if has_space else strings[orth])
        for doc in docs
        for strings in [doc.vocab.strings]
        for orth, has_space in zip(
            *doc.to_array(_TEXT_ATTRIBUTES).T.tolist(), strict=True
        )
    ]


def _find_sentence_boundaries(
    batch: Batch, examples: Sequence[Example], segment_ids: np.ndarray
) -> np.ndarray:
    """Return the sorted token offsets of the sentences, the batch's end included."""
    boundaries = np.union1d(_find_gold_starts(batch, examples), batch.token_offsets)
    continues_segment = np.append(False, segment_ids[1:] == segment_ids[:-1])
    continues_entity = np.append(continues_segment & (segment_ids >= 0), False)
    return boundaries[~continues_entity[boundaries]]


def _find_gold_starts(batch: Batch, examples: Sequence[Example]) -> np.ndarray:
    """Return the indices of the predicted tokens that start a reference sentence."""
    token_indices = []
    for example, (start, end) in zip(
        examples, pairwise(batch.token_offsets), strict=True
    ):
        columns = example.reference.to_array(["IDX", "SENT_START"])
        char_offsets = columns[columns[:, 1] == 1, 0].astype(np.int64)
        token_indices.append(
            start + batch.char_starts[start:end].searchsorted(char_offsets)
        )
    return np.concatenate(token_indices)


def _group_inner_entities(
    batch: Batch, gold: AlignedAnnotations, strings: StringStore
) -> dict[int, list[tuple[int, int, str]]]:
    """Map each outermost entity's first token index to its `Segment.inner_entities`."""
    outer_starts = batch.to_token_spans(gold.entities).starts
    inner_entities = defaultdict(list)
    for starts, ends, labels in map(batch.to_token_spans, gold.inner):
        offsets = outer_starts[outer_starts.searchsorted(starts, "right") - 1]
        columns = (column.tolist() for column in (offsets, starts, ends, labels))
        for offset, start, end, label in zip(*columns, strict=True):
            entity = start - offset, end - offset, strings[label]
            inner_entities[offset].append(entity)
    return inner_entities


def build_packed_example(
    vocab: Vocab, texts: Sequence[SegmentedText], is_nested: bool
) -> Example:
    """Return one packed example, equivalent for `crf_ner` to one example per text."""
    example = build_example(vocab, list(chain.from_iterable(texts)), is_nested)
    sequence_starts = np.cumsum([0, *map(count_tokens, texts[:-1])])
    set_sequence_starts(example.predicted, sequence_starts)
    return example


def build_example(vocab: Vocab, text: SegmentedText, is_nested: bool) -> Example:
    """Return an example whose reference has the entities of `text` in `doc.ents`.

    With `is_nested`, the default span group also gets them, and their inner entities.
    """
    tokens, labels, inner_entities = zip(*text, strict=True)
    lengths = np.fromiter(map(len, tokens), np.int64)
    starts = lengths.cumsum() - lengths
    predicted = _build_doc(vocab, list(chain.from_iterable(tokens)))
    columns_by_label = {None: (IOB_MISSING, 0), OUTSIDE_LABEL: (IOB_OUTSIDE, 0)} | {
        label: (IOB_INSIDE, vocab.strings.add(label)) for label in set(labels) if label
    }
    segment_columns = np.array([columns_by_label[label] for label in labels], np.uint64)
    entity_columns = segment_columns.repeat(lengths, axis=0)
    entity_columns[starts[segment_columns[:, 0] == IOB_INSIDE], 0] = IOB_BEGIN
    reference = predicted.copy()
    set_entity_columns(reference, entity_columns)
    if is_nested and any(labels):
        reference.spans[DEFAULT_SPANS_KEY] = [
            Span(reference, offset + start, offset + end, span_label)
            for offset, length, label, inner in zip(
                starts.tolist(), lengths.tolist(), labels, inner_entities, strict=True
            )
            if label
            for start, end, span_label in ((0, length, label), *inner)
        ]
    return Example(predicted, reference)


def _build_doc(vocab: Vocab, tokens: list[str]) -> Doc:
    """Return a Doc of `tokens`, which include their trailing spaces."""
    words = [token.removesuffix(" ") or token for token in tokens]
    return Doc(vocab, words, list(map(operator.ne, tokens, words, strict=True)))
