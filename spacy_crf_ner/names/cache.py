"""Caches the canonical names of each Doc until its entities change.

spaCy does not report changes to a Doc, and any entity can affect another's name. So
every call compares a snapshot of all entities, which takes about 5 ns per token and
1 microsecond per span of a group. One call for all spans therefore takes linear time.
"""

from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from spacy.attrs import ENT_IOB, ENT_TYPE, IDX
from spacy.tokens import Doc, Span

from ..tokens.rejected_spans import INCORRECT_SPANS_KEY
from .mentions import Mention
from .resolution import resolve_names

_get_span_key = attrgetter("start_char", "end_char", "label")


class _CacheEntry(NamedTuple):
    """The names of a Doc. A reference to the Doc would prevent its collection.

    Attributes:
        snapshot: The tokens' entity tags and the groups' spans that `names` is for.
    """

    names: dict[Mention, str]
    snapshot: tuple[bytes, list[tuple]]


_entries: WeakKeyDictionary[Doc, _CacheEntry] = WeakKeyDictionary()


def get_canonical_names(
    doc: Doc, spans: Iterable[Span], text: str | None = None
) -> list[str]:
    """Return the canonical name of each of `spans`.

    Args:
        doc: The Doc of `spans`. Its entities are `doc.ents` and its span groups.
        spans: A span that is not one of those entities is resolved in isolation.
        text: `doc.text`, which is slow to compute, if the caller has it.
    """
    names = _get_current_names(doc, text)
    return [names.get(_to_mention(s)) or _resolve_isolated_span(s) for s in spans]


def _get_current_names(doc: Doc, text: str | None) -> dict[Mention, str]:
    groups = [g for key, g in doc.spans.data.items() if key != INCORRECT_SPANS_KEY]
    tags = doc.to_array([IDX, ENT_IOB, ENT_TYPE]).tobytes()
    snapshot = tags, list(map(_get_span_key, chain(*groups)))
    entry = _entries.get(doc)
    if entry is None or entry.snapshot != snapshot:
        mentions = map(_to_mention, chain(doc.ents, *groups))
        names = resolve_names(doc.text if text is None else text, mentions, doc.lang_)
        entry = _entries[doc] = _CacheEntry(names, snapshot)
    return entry.names


def _to_mention(span: Span) -> Mention:
    return Mention(span.start_char, span.end_char, span.label_)


def _resolve_isolated_span(span: Span) -> str:
    text = span.text
    mention = Mention(0, len(text), span.label_)
    return resolve_names(text, [mention], span.doc.lang_)[mention]
