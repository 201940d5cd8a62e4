"""Reads text with model-labelled OntoNotes entities, and corrects their boundaries."""

import json
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from spacy_crf_ner.distillation.pseudo_labeling import label_texts
from spacy_crf_ner.tokens.spelling import POSSESSIVE_SUFFIXES
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline
from spacy_crf_ner.training.segments import SegmentedText

from .corpora import (
    Documents,
    LabeledSpan,
    build_sentence,
    flatten_sentence,
    get_text,
    iter_segments,
    map_sentences,
)

# Of the 5,105 articles. Each thousand takes the teacher about 15 CPU minutes.
NEWS_ARTICLE_COUNT = 3756
_CURRENCY = re.compile(
    r"[A-Z]{0,3}[$€£¥₹₩₽]|USD|EUR|GBP|JPY|AUD|CAD|NZD|CHF|CNY|RMB|INR|HKD|ZAR|Rs\.?"
)
_CURRENCY_PREFIXES = {"US", "U.S.", "AU", "AUS", "A", "C", "CA", "NZ", "HK", "GB", "UK"}
_MIN_LEXICAL_POSSESSIVE_COUNT = 3


def read_teacher_corpora(data: Path, work_directory: Path, teacher: str) -> Documents:
    """Return `teacher_en` and Wikinews, which `teacher` labels on the first call."""
    news_path = work_directory / "wikinews.jsonl"
    if not news_path.exists():
        articles = read_rows(data / "text_en" / "news.wikinews.jsonl.xz")
        texts = (row["text"] for row in islice(articles, NEWS_ARTICLE_COUNT))
        label_texts(teacher, texts, news_path, progress=_print_progress)
    sample = read_rows(data / "teacher_en" / "labels.jsonl.xz")
    rows = [
        *(row for row in sample if not is_held_out(row["id"])),
        *read_rows(news_path),
    ]
    nlp = create_blank_pipeline("en")
    docs = nlp.pipe(row["text"] for row in rows)
    return correct_boundaries(
        [
            split_labeled_doc(doc, row["entities"])
            for doc, row in zip(docs, rows, strict=True)
        ]
    )


def is_held_out(document_id: object) -> bool:
    """Return True for one document in 40, which is reserved for testing."""
    return zlib.crc32(str(document_id).encode()) % 40 == 0


def _print_progress(labeled_count: int, total_count: int) -> None:
    print(f"{labeled_count:,} of {total_count:,} passages labeled")


def read_rows(path: Path) -> Iterator[dict]:
    """Yield the rows of a JSON Lines file, which may be compressed with xz."""
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
        yield from map(json.loads, file)


def split_labeled_doc(
    doc: Doc, entities: Iterable[tuple[int, int, str]]
) -> list[SegmentedText]:
    """Split `doc` at sentence ends and blank lines. `entities` have character offsets.

    An entity that is misaligned with the tokens or crosses a boundary is unannotated.
    """
    (is_start,) = Sentencizer().predict([doc])
    tokens = [token.text_with_ws for token in doc]
    spans: list[LabeledSpan] = []
    for start_char, end_char, label in entities:
        span = doc.char_span(start_char, end_char, alignment_mode="expand")
        if span and (not spans or span.start >= spans[-1][1]):
            is_aligned = (span.start_char, span.end_char) == (start_char, end_char)
            spans.append((span.start, span.end, label if is_aligned else None))
            is_start[span.start + 1 : span.end] = [False] * (len(span) - 1)
    sentences, start = [], 0
    for index in range(len(tokens) + 1):
        is_gap = index == len(tokens) or tokens[index].count("\n") > 1
        if is_gap or is_start[index]:
            if get_text(words := tokens[start:index]):
                words[-1] = (
                    words[-1] if words[-1].isspace() else f"{words[-1].rstrip()} "
                )
                clipped = (
                    (
                        max(i, start) - start,
                        min(j, index) - start,
                        label if start <= i and j <= index else None,
                    )
                    for i, j, label in spans
                    if i < index and j > start
                )
                sentences.append(build_sentence(words, clipped))
            start = index + is_gap
    return sentences


def correct_boundaries(docs: Documents) -> Documents:
    """Move possessives out of entities, and currency signs and codes into MONEY.

    OntoNotes does the opposite. A name that nearly always has its possessive, such as
    "McDonald's", keeps it.
    """
    counts = Counter(get_text(s.tokens) for s in iter_segments(docs) if s.label)

    def is_lexical(tokens: list[str]) -> bool:
        min_count = max(
            _MIN_LEXICAL_POSSESSIVE_COUNT, 2 * counts[get_text(tokens[:-1])]
        )
        return counts[get_text(tokens)] >= min_count

    def correct_sentence(sentence: SegmentedText) -> SegmentedText:
        tokens, spans = flatten_sentence(sentence)
        words = [token.strip() for token in tokens]
        for index, (start, end, label) in enumerate(spans):
            if label == "MONEY":
                min_start = spans[index - 1][1] if index else 0
                max_end = spans[index + 1][0] if index + 1 < len(spans) else len(words)
                while start > min_start and (
                    _CURRENCY.fullmatch(words[start - 1])
                    or (words[start] in "$£" and words[start - 1] in _CURRENCY_PREFIXES)
                ):
                    start -= 1
                if end < max_end and not _CURRENCY.fullmatch(words[start]):
                    end += bool(_CURRENCY.fullmatch(words[end]))
            elif label and end - start > 1 and words[end - 1] in POSSESSIVE_SUFFIXES:
                end -= label not in ("ORG", "WORK_OF_ART") or not is_lexical(
                    tokens[start:end]
                )
            has_blank_boundary = not (words[start] and words[end - 1])
            spans[index] = start, end, None if has_blank_boundary else label
        return build_sentence(tokens, spans)

    return map_sentences(correct_sentence, docs)
