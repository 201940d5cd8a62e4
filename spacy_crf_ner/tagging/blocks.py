"""Prevents entities from crossing paragraph or table cell boundaries."""

import re

from spacy.attrs import IDX, SENT_START
from spacy.tokens import Doc

from ..tokens.separators import count_line_breaks

_WHITESPACE_RUN = re.compile(r"\s\s+")


def mark_block_starts(doc: Doc, text: str) -> Doc:
    """Start a sentence after each blank line of `doc`, whose text is `text`.

    Neither `crf_ner` nor spaCy's `ner` predicts an entity across a sentence start.
    """
    # The document readers separate blocks with a blank line. A form feed alone is a
    # page break inside a paragraph.
    runs = _WHITESPACE_RUN.finditer(text)
    if not (offsets := [run.end() for run in runs if count_line_breaks(run[0]) > 1]):
        return doc
    token_offsets, sentence_starts = doc.to_array([IDX, SENT_START]).T
    token_indices = token_offsets.searchsorted(offsets)
    sentence_starts[token_indices[token_indices < len(doc)]] = 1
    return doc.from_array([SENT_START], sentence_starts.copy())  # type: ignore[arg-type]
