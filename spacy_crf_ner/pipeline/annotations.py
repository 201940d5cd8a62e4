"""Writes predicted entities and their confidences to Docs."""

from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Span

from ..crf.schemes import Spans
from ..tokens.batch import (
    IOB_BEGIN,
    IOB_INSIDE,
    IOB_OUTSIDE,
    Batch,
    set_entity_columns,
)
from ..tokens.entities import EntityStore
from . import confidence

# A lookup table indexed by ENT_IOB: IOB_MISSING maps to IOB_OUTSIDE, others to
# themselves.
_DEFAULT_IOBS = np.array([IOB_OUTSIDE, IOB_INSIDE, IOB_OUTSIDE, IOB_BEGIN], np.uint64)


class Predictions(NamedTuple):
    """The new entities of a batch.

    Attributes:
        batch: The Docs.
        spans: Token spans with label ids, in text order, parents before children.
        probabilities: (spans,), the confidence of each span.
    """

    batch: Batch
    spans: Spans
    probabilities: NDArray


def write_predictions(
    predictions: Predictions, store: EntityStore, labels: Sequence[str], model_id: str
) -> None:
    """Add entities to their Docs. Preset entities remain, and other tokens become O.

    Args:
        predictions: The new entities.
        store: The destination. The span group of a nested store is replaced.
        labels: The label of each label id.
        model_id: The model to record as the source of the entities.
    """
    if not store.is_nested:
        _write_ents(predictions, labels, model_id)
        return
    batch, spans, probabilities = predictions
    is_preset = batch.get_entity_mask()
    previous_max_ends = np.maximum.accumulate(np.append(0, spans.ends))[:-1]
    is_outermost = (spans.ends > previous_max_ends) & ~is_preset[spans.starts]
    groups: list[list[Span]] = [[] for _ in batch.docs]
    for doc_index in set(batch.get_doc_indices(is_preset.nonzero()[0]).tolist()):
        groups[doc_index] += batch.docs[doc_index].ents
    for doc in batch.docs:
        store.remove_group(doc)
    outermost = spans.select(is_outermost), probabilities[is_outermost]
    _write_ents(Predictions(batch, *outermost), labels, model_id)

    doc_indices = batch.get_doc_indices(spans.starts)
    doc_offsets = batch.token_offsets[doc_indices]
    starts, ends = spans.starts - doc_offsets, spans.ends - doc_offsets
    columns = doc_indices, starts, ends, spans.labels, probabilities, is_outermost
    for doc_index, start, end, label_id, probability, is_in_ents in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        span = Span(batch.docs[doc_index], start, end, labels[label_id])
        groups[doc_index].append(span)
        if not is_in_ents:
            confidence.record_inner_confidence(span, probability, model_id)
    for doc, group in zip(batch.docs, groups, strict=True):
        store.write_group(doc, group)


def _write_ents(predictions: Predictions, labels: Sequence[str], model_id: str) -> None:
    """Add non-overlapping entities to `doc.ents`."""
    batch, spans, probabilities = predictions
    docs, offsets = batch.docs, batch.token_offsets.tolist()
    for doc in docs:
        if doc.user_data:
            confidence.remove_stale_confidences(doc)
    columns = np.array([_DEFAULT_IOBS.take(batch.iobs), batch.ent_types])
    # Scalar indexing is several times faster on memoryviews than on NumPy arrays.
    iobs, ent_types = columns[0].data, columns[1].data
    char_starts, lengths = batch.char_starts.data, batch.lengths.data
    starts, ends, label_ids = (column.tolist() for column in spans)
    label_hashes, sources = {}, {}
    # The vocabulary of a sourced component can differ from that of the Doc.
    for vocab, label_id in product({doc.vocab for doc in docs}, set(label_ids)):
        label_hashes[label_id] = vocab.strings.add(labels[label_id])
        sources[label_id] = labels[label_id], model_id
    for start, end, label_id, probability in zip(
        starts, ends, label_ids, probabilities.tolist(), strict=True
    ):
        iobs[start], ent_types[start] = IOB_BEGIN, label_hashes[label_id]
        for token_index in range(start + 1, end):
            iobs[token_index], ent_types[token_index] = IOB_INSIDE, ent_types[start]
        doc = docs[bisect(offsets, start) - 1]
        end_char = char_starts[end - 1] + lengths[end - 1]
        confidence.record_confidence(
            doc, char_starts[start], end_char, probability, sources[label_id]
        )
    rows = columns.T
    for doc, (start, end) in zip(docs, pairwise(offsets), strict=True):
        set_entity_columns(doc, rows[start:end])
