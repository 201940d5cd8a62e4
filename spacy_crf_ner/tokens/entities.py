"""Reads and writes a Doc's entities, flat or nested."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans

# The default key of spaCy's spancat. Readers store nested gold entities under it.
DEFAULT_SPANS_KEY = "sc"
# If under 1% of the entities overlap, the overlaps are treated as annotation errors.
MIN_NESTED_FRACTION = 0.01
# The SpanGroup attribute that identifies the output of a nested model.
_PREDICTED_ATTRIBUTE = "crf_ner"


class OverlapCounts(NamedTuple):
    """The number of entities that overlap another, and the number of all entities."""

    overlapping: int
    total: int

    @property
    def requires_nesting(self) -> bool:
        return self.overlapping >= MIN_NESTED_FRACTION * self.total > 0


@dataclass(frozen=True)
class EntityStore:
    """The location of entities in a Doc.

    A flat store uses `doc.ents` alone. A nested store keeps every entity in
    `doc.spans[spans_key]`, and the outermost entities in `doc.ents` as well.

    Attributes:
        spans_key: The span group of a nested store, or None for a flat store.
    """

    spans_key: str | None = None

    @classmethod
    def from_predictions(cls, doc: Doc) -> EntityStore:
        """Return the store that a model used when it tagged `doc`."""
        for spans_key in doc.spans:
            if _PREDICTED_ATTRIBUTE in doc.spans[spans_key].attrs:
                return cls(spans_key)
        return FLAT_STORE

    @property
    def is_nested(self) -> bool:
        return self.spans_key is not None

    @property
    def score_prefix(self) -> str:
        """The prefix of the spaCy scores that count every entity in this store."""
        return f"spans_{self.spans_key}" if self.is_nested else "ents"

    def read(self, doc: Doc) -> list[Span]:
        """Return each entity once, in text order, with parents before children."""
        if not self.is_nested:
            return list(doc.ents)
        spans = *doc.ents, *(self._get_group(doc) or ())
        return _sort_spans(_index_spans(spans).values())

    def write(self, doc: Doc, entities: Iterable[Span]) -> None:
        """Replace the entities of `doc`. All other tokens become O."""
        entities = list(entities)
        doc.set_ents(filter_spans(entities))
        self.write_group(doc, entities)

    def write_group(self, doc: Doc, entities: Iterable[Span]) -> None:
        """Replace the span group of a nested store, and leave `doc.ents` unchanged.

        The group gets a `scores` attribute, as spancat's groups do.
        """
        if self.spans_key is None:
            return
        spans = _sort_spans(entities)
        scores = [1.0 if p is None else p for p in map(get_confidence, spans)]
        attrs = {"scores": scores, _PREDICTED_ATTRIBUTE: True}
        doc.spans[self.spans_key] = SpanGroup(
            doc, name=self.spans_key, attrs=attrs, spans=spans
        )

    def remove_group(self, doc: Doc) -> None:
        """Delete the span group of a nested store from `doc`, if it exists."""
        if self.spans_key is not None:
            doc.spans.pop(self.spans_key, None)

    def has_only_span_group(self, doc: Doc) -> bool:
        """Whether `doc` is annotated as for spancat, with a group and no `ents`.

        In such a Doc, every token that no span covers is outside all entities.
        """
        return self._get_group(doc) is not None and not doc.has_annotation("ENT_IOB")

    def count_overlaps(self, docs: Iterable[Doc]) -> OverlapCounts:
        """Count the overlapping entities in gold Docs.

        Span groups that lack most of `doc.ents` belong to another annotation task.
        Both counts are then 0.
        """
        overlapping = total = ents_count = missing_count = 0
        for doc in docs:
            ents, group = doc.ents, self._get_group(doc)
            if group is None:
                total += len(ents)
                continue
            keys = _index_spans([*ents, *group])
            total += len(keys)
            ents_count += len(ents)
            missing_count += max(len(keys) - len(group), 0)
            if len(keys) > len(ents):
                overlapping += _count_overlapping(keys)
        if missing_count > ents_count / 2:
            return OverlapCounts(0, 0)
        return OverlapCounts(overlapping, total)

    def restrict_to_gold(self, gold_docs: Iterable[Doc]) -> EntityStore:
        """Return the store whose entities `gold_docs` can evaluate.

        Gold without overlaps has no information on inner entities, so the result is
        then the flat store.
        """
        if self.is_nested and self.count_overlaps(gold_docs).overlapping:
            return self
        return FLAT_STORE

    def _get_group(self, doc: Doc) -> SpanGroup | None:
        if self.spans_key is None:
            return None
        # The methods of `doc.spans`, a `UserDict`, are several times as slow.
        groups = doc.spans.data
        return groups.get(self.spans_key, groups.get(DEFAULT_SPANS_KEY))


FLAT_STORE = EntityStore()
# The store of the gold Docs that readers and the batcher produce.
GOLD_STORE = EntityStore(DEFAULT_SPANS_KEY)


def get_confidence(entity: Span) -> float | None:
    """Return `entity._.confidence`, or None if the extension is not registered."""
    if not (extension := Span.get_extension("confidence")):
        return None
    # Calling the getter directly avoids constructing `entity._`, which is slow.
    getter = extension[2]
    return getter(entity) if getter else entity._.confidence


def get_predicted_entities(doc: Doc) -> list[Span]:
    """Return the entities of a tagged Doc, including any nested ones."""
    return EntityStore.from_predictions(doc).read(doc)


def clear_predictions(doc: Doc) -> None:
    """Remove all entities, so that tagging does not treat them as preset entities."""
    doc.set_ents([], default="missing")
    EntityStore.from_predictions(doc).remove_group(doc)


def _index_spans(spans: Iterable[Span]) -> dict[tuple[int, int, int], Span]:
    """Return the labeled, non-empty `spans` by their start, end and label."""
    return {(s.start, s.end, s.label): s for s in spans if s.label and s.start < s.end}


def _count_overlapping(keys: Iterable[tuple[int, int, int]]) -> int:
    """Return the number of spans that overlap another, given their index's keys."""
    count = max_end = 0
    for (start, end, _), following in pairwise([*sorted(keys), None]):  # type: ignore[misc]
        count += start < max_end or (following is not None and following[0] < end)
        max_end = max(max_end, end)
    return count


def _sort_spans(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: (span.start, -span.end))
