"""Reads the training corpora as sentences for the augmenter.

The files have a known layout, so this skips the format detection and the Docs of
`read_corpus`, which would take minutes and gigabytes.
"""

import lzma
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, chain, groupby
from pathlib import Path

from spacy_crf_ner.training.segments import OUTSIDE_LABEL, Segment, SegmentedText

# (start, end, label) in tokens. The label None marks unannotated tokens.
type LabeledSpan = tuple[int, int, str | None]
# The sentences of each document.
type Documents = list[list[SegmentedText]]

# Consecutive sentences of a file stay together, since they are often from one text.
_SENTENCES_PER_DOCUMENT = 8
_HYPHEN = re.compile(r"(?<=\w)(-)(?=\w)")


def read_iob2(path: Path) -> Documents:
    """Read an xz file with a token and a tag on each line."""
    with lzma.open(path, "rt", encoding="utf-8") as file:
        blocks = groupby(file, lambda line: "\t" in line and line[:10] != "-DOCSTART-")
        sentences = [_parse_sentence(lines) for is_token, lines in blocks if is_token]
    return group_sentences(sentences)


def group_sentences(sentences: Iterable[SegmentedText]) -> Documents:
    return list(map(list, batched(sentences, _SENTENCES_PER_DOCUMENT, strict=False)))


def _parse_sentence(lines: Iterable[str]) -> SegmentedText:
    tokens: list[str] = []
    spans: list[LabeledSpan] = []
    for index, line in enumerate(lines):
        token, tag = line.rstrip("\n").split("\t")
        tokens.append(f"{token} ")
        if tag.startswith("B-"):
            spans.append((index, index + 1, tag[2:]))
        elif tag != "O":
            spans[-1] = spans[-1][0], index + 1, tag[2:]
    return build_sentence(tokens, spans)


def build_sentence(tokens: list[str], spans: Iterable[LabeledSpan]) -> SegmentedText:
    """Return the segments of `tokens`, given sorted and disjoint `spans`."""
    interned, sentence, offset = tuple(map(sys.intern, tokens)), [], 0
    for start, end, label in *spans, (len(tokens), len(tokens), None):
        sentence.append(Segment(interned[offset:start], OUTSIDE_LABEL))
        sentence.append(Segment(interned[start:end], label and sys.intern(label)))
        offset = end
    return [segment for segment in sentence if segment.tokens]


def flatten_sentence(sentence: SegmentedText) -> tuple[list[str], list[LabeledSpan]]:
    """Return the arguments from which `build_sentence` would build `sentence`."""
    tokens: list[str] = []
    spans: list[LabeledSpan] = []
    for segment in sentence:
        if segment.label != OUTSIDE_LABEL:
            spans.append(
                (len(tokens), len(tokens) + len(segment.tokens), segment.label)
            )
        tokens += segment.tokens
    return tokens, spans


def map_sentences(
    transform: Callable[[SegmentedText], SegmentedText], docs: Documents
) -> Documents:
    return [list(map(transform, doc)) for doc in docs]


def split_hyphenated_words(sentence: SegmentedText) -> SegmentedText:
    """Make each hyphen between letters a token, as some tokenizers and corpora do.

    A capitalized compound outside entities becomes unannotated, since its first part
    may be a name, as in "US-Präsident".
    """
    if not any("-" in token for segment in sentence for token in segment.tokens):
        return sentence
    result: SegmentedText = []
    for tokens, label, _ in sentence:
        if label != OUTSIDE_LABEL:
            result.append(Segment(tuple(chain(*map(_HYPHEN.split, tokens))), label))
            continue
        for token in tokens:
            parts = tuple(_HYPHEN.split(token))
            may_be_name = len(parts) > 1 and not token.islower()
            result.append(Segment(parts, None if may_be_name else label))
    return result


def iter_segments(docs: Documents) -> Iterator[Segment]:
    return chain.from_iterable(chain.from_iterable(docs))


def get_text(tokens: Iterable[str]) -> str:
    return "".join(tokens).strip()


def count_labels(docs: Documents) -> dict[str, Counter[str]]:
    """Return how often each mention's text has each label."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for segment in iter_segments(docs):
        if segment.label:
            counts[get_text(segment.tokens)][segment.label] += 1
    return counts


def collect_names(docs: Documents) -> dict[str, list[Segment]]:
    """Return each label's distinct capitalized mentions, for `Augmenter.names`."""
    names: dict[str, dict[str, Segment]] = defaultdict(dict)
    for segment in iter_segments(docs):
        if segment.label and (text := get_text(segment.tokens))[0].isupper():
            names[segment.label][text] = segment
    return {label: list(segments.values()) for label, segments in names.items()}
