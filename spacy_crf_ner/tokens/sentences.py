"""Splits gold Docs into sentences, and copies sentences to new Docs."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

from spacy.attrs import ENT_IOB, ORTH, SENT_START, SPACY
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from .batch import IOB_INSIDE, IOB_OUTSIDE
from .entities import FLAT_STORE, EntityStore


def iter_spans_with_entities(
    docs: Iterable[Doc], *, by_sentence: bool, store: EntityStore = FLAT_STORE
) -> Iterator[tuple[Span, list[Span]]]:
    """Yield each sentence or Doc with its entities, in linear time.

    `Span.ents` would scan the whole Doc for each sentence.

    Args:
        docs: The annotated Docs.
        by_sentence: Whether to yield sentences rather than whole Docs. Two sentences
            are merged if an entity crosses their boundary.
        store: The location of the entities.
    """
    for doc in docs:
        boundaries, entities = [0, len(doc)], store.read(doc)
        if by_sentence:
            boundaries = _find_boundaries(doc, entities if store.is_nested else ())
        groups: list[list[Span]] = [[] for _ in boundaries[1:]]
        for entity in entities:
            groups[bisect_right(boundaries, entity.start) - 1].append(entity)
        for (start, end), group in zip(pairwise(boundaries), groups, strict=True):
            yield doc[start:end], group


def _find_boundaries(doc: Doc, nested_entities: Iterable[Span] = ()) -> list[int]:
    """Return 0, `len(doc)`, and the sentence starts that are inside no entity."""
    sent_starts, iobs = doc.to_array([SENT_START, ENT_IOB]).T
    is_boundary = (sent_starts == 1) & (iobs != IOB_INSIDE)
    for entity in nested_entities:
        is_boundary[entity.start + 1 : entity.end] = False
    return sorted({0, len(doc), *is_boundary.nonzero()[0].tolist()})


def iter_sentence_texts(docs: Iterable[Doc]) -> Iterator[str]:
    """Yield the `text_with_ws` of each span of `split_sentences(docs)`."""
    # Joining memoized strings is several times as fast as `Doc.text`.
    get_lookup = cache(lambda vocab: cache(vocab.strings.__getitem__))
    for doc in docs:
        orths, spaces = doc.to_array([ORTH, SPACY]).T.tolist()
        parts = [""] * (2 * len(orths))
        parts[::2] = map(get_lookup(doc.vocab), orths)
        parts[1::2] = map(("", " ").__getitem__, spaces)
        for start, end in pairwise(_find_boundaries(doc)):
            yield "".join(parts[2 * start : 2 * end])


def split_sentences(docs: Iterable[Doc]) -> list[Span]:
    """Return the sentences of `docs`, merging any two that an entity spans."""
    return [span for span, _ in iter_spans_with_entities(docs, by_sentence=True)]


def copy_without_annotations(vocab: Vocab, tokens: Doc | Span) -> Doc:
    """Return a new Doc in `vocab` with only the text and whitespace of `tokens`."""
    return Doc(vocab, [t.text for t in tokens], [bool(t.whitespace_) for t in tokens])


def iter_sentence_docs(doc: Doc) -> Iterator[tuple[Span, Doc]]:
    """Yield each sentence of `doc` and a copy with its entities and span groups.

    A span of a group is dropped if it crosses a sentence boundary.
    """
    sentences = split_sentences([doc])
    starts = [sentence.start for sentence in sentences]
    copies = list(map(copy_to_doc, sentences))
    for key, group in doc.spans.items():
        for span in group:
            index = bisect_right(starts, span.start) - 1
            copy, offset = copies[index], starts[index]
            if span.end - offset <= len(copy):
                shifted = Span(copy, span.start - offset, span.end - offset, span.label)
                copy.spans.setdefault(key, []).append(shifted)
    return zip(sentences, copies, strict=True)


def copy_to_doc(sentence: Span) -> Doc:
    """Return a new Doc with the tokens and entity tags of `sentence`.

    `Span.as_doc` reads the whole parent Doc on each call, and loses
    `has_unknown_spaces`.
    """
    tags = [
        f"{token.ent_iob_}-{token.ent_type_}"
        if token.ent_type_
        else ("O" if token.ent_iob == IOB_OUTSIDE else "")
        for token in sentence
    ]
    spaces = (
        None
        if sentence.doc.has_unknown_spaces
        else [bool(token.whitespace_) for token in sentence]
    )
    return Doc(sentence.vocab, [token.text for token in sentence], spaces, ents=tags)
