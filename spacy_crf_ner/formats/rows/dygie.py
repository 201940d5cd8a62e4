"""Converts DyGIE documents, as in SciERC: tokens and spans, both listed by sentence."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from .. import field_aliases
from ..source import Source
from .fields import STARTS_DOCUMENT, NumberedRow


def is_match(rows: list[dict[str, Any]]) -> bool:
    """Return whether "sentences" in the first of `rows` is a list of lists."""
    match rows:
        case [{"sentences": [list(), *_]}, *_]:
            return True
    return False


def convert_rows(source: Source, rows: list[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield one row with "tokens" and "spans" for each sentence in `rows`."""
    aliases = field_aliases.select_aliases(source.options.tag_column, ("ner", "ners"))
    for line_number, row in rows:
        keys = field_aliases.find_matching_keys(row, aliases)
        try:
            sentences = list(_iter_sentences(row["sentences"], row[keys[0]]))
        except LookupError, TypeError, ValueError:
            raise source.make_error(
                line_number,
                'expected "ner" to contain one list of spans for each of "sentences", '
                "with each span as [first token index, last token index, label].",
            ) from None
        yield from ((line_number, sentence) for sentence in sentences)


def _iter_sentences(sentences: list, span_lists: list) -> Iterator[dict[str, Any]]:
    sentence_starts = list(accumulate(map(len, sentences), initial=0))[:-1]
    entries = list(zip(sentence_starts, sentences, span_lists, strict=True))
    # DyGIE's token indices are document-relative, but some variants use
    # sentence-relative indices.
    is_document_relative = all(
        sentence_start <= span[0]
        for sentence_start, _, spans in entries
        for span in spans
    )
    for sentence_start, tokens, spans in entries:
        shift = sentence_start if is_document_relative else 0
        yield {
            "tokens": tokens,
            "spans": [
                {
                    "start": start - shift,
                    "end": end - shift + 1,
                    "label": label,
                    # The quote lets `find_convention` detect that "end" is exclusive.
                    "text": " ".join(tokens[start - shift : end - shift + 1]),
                }
                for start, end, label, *_ in spans
            ],
            STARTS_DOCUMENT: sentence_start == 0,
        }
