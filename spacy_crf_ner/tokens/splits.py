"""Token boundaries that the tokenizer adds to those of a language's rules.

An entity consists of whole tokens. If it ends inside a word, as before a Korean
particle or a Turkish apostrophe, that word must be split.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import pairwise

import numpy as np
import regex
from spacy.attrs import ENT_IOB, ENT_TYPE, SENT_START
from spacy.tokens import Doc, Span
from spacy.training import Example

from .batch import IOB_BEGIN, IOB_INSIDE
from .canonical import map_nfc_offsets, to_nfc
from .characters import UNSPACED_CHARACTER
from .entities import FLAT_STORE, GOLD_STORE


class Split(StrEnum):
    """Token granularity, from coarse to fine. Each has all the coarser boundaries."""

    words = "words"
    unspaced = "unspaced"
    punctuation = "punctuation"
    characters = "characters"


_DEFAULT_SPLITS = {
    "zh": Split.characters,
    **dict.fromkeys(["ja", "ko", "th", "xx"], Split.unspaced),
}


def _compile_token_pattern(*alternatives: str) -> regex.Pattern:
    """Compile a pattern for any alternative and the combining marks that follow it."""
    return regex.compile(rf"(?:{'|'.join(alternatives)})\p{{Mark}}*")


# Each match becomes a separate token.
_TOKEN_PATTERNS = {
    Split.unspaced: _compile_token_pattern(UNSPACED_CHARACTER),
    Split.punctuation: _compile_token_pattern(
        UNSPACED_CHARACTER, r"\d+", r"[\p{P}\p{S}]"
    ),
    Split.characters: regex.compile(r"\S"),
}
# A superset of `UNSPACED_CHARACTER` that is much faster to search for. It excludes the
# blocks of punctuation and symbols.
_UNSPACED_BLOCKS = re.compile("[\u0e00-\u1dff\u2e80-\U0010ffff]")
# The penalty for each split's shorter tokens, expressed as an equivalent fraction of
# misaligned entities.
_SPLIT_COSTS = dict(zip(Split, [0.0, 0.002, 0.02, 0.2], strict=True))


def get_default_split(lang: str | None) -> Split:
    """Return the initial split for a spaCy language code."""
    return _DEFAULT_SPLITS.get(lang or "", Split.words)


def find_split_offsets(text: str, split: Split) -> list[int]:
    """Return the sorted offsets at which `split` separates two non-space characters.

    The boundaries are those of the NFC text, so a decomposed letter or Hangul syllable
    is never divided.
    """
    if split == Split.words or (split == Split.unspaced and _is_spaced(text)):
        return []
    composed = to_nfc(text)
    matches = _TOKEN_PATTERNS[split].finditer(composed)
    offsets = [offset for match in matches for offset in match.span()]
    if composed != text:
        offsets = map_nfc_offsets(text, np.array(offsets, np.int64)).tolist()
    return [
        offset
        for offset in dict.fromkeys(offsets)
        if 0 < offset < len(text)
        and not (text[offset - 1].isspace() or text[offset].isspace())
    ]


def _is_spaced(text: str) -> bool:
    return text.isascii() or not _UNSPACED_BLOCKS.search(text)


def split_at_offsets(text: str, offsets: Sequence[int]) -> list[str]:
    """Return the `len(offsets) + 1` substrings between sorted `offsets`."""
    return [text[start:end] for start, end in pairwise([0, *offsets, len(text)])]


def choose_split(examples: Iterable[Example], current: Split) -> Split:
    """Return the split that minimizes misaligned gold entities plus its own cost.

    Args:
        examples: The training examples.
        current: The split of the predicted Docs. The result is at least as fine.
    """
    candidates = list(Split)[list(Split).index(current) :]
    entity_count, misaligned_counts = 0, Counter[Split]()
    examples = list(examples)
    if all(example.predicted is example.reference for example in examples):
        return current
    overlaps = GOLD_STORE.count_overlaps(example.reference for example in examples)
    store = GOLD_STORE if overlaps.requires_nesting else FLAT_STORE
    for example in examples:
        doc, entities = example.predicted, store.read(example.reference)
        entity_count += len(entities)
        spans = [(entity.start_char, entity.end_char) for entity in entities]
        misaligned = [span for span in spans if doc.char_span(*span) is None]
        if misaligned and (text := doc.text) == example.reference.text:
            boundaries = {offset for t in doc for offset in (t.idx, t.idx + len(t))}
            for split in candidates:
                boundaries.update(find_split_offsets(text, split))
                misaligned_counts[split] += sum(
                    not boundaries.issuperset(span) for span in misaligned
                )
    return min(
        candidates,
        key=lambda split: misaligned_counts[split] + _SPLIT_COSTS[split] * entity_count,
    )


def split_tokens(doc: Doc, split: Split) -> Doc:
    """Apply `split` to the tokens of `doc`, keeping entities, groups and sentences.

    Returns:
        A new Doc, or `doc` itself if no token needs splitting.
    """
    if split == Split.words:
        return doc
    subtokens = [
        split_at_offsets(word, find_split_offsets(word, split))
        if len(word) > 1
        else [word]
        for word in (token.text for token in doc)
    ]
    if (counts := np.fromiter(map(len, subtokens), np.int64)).sum() == len(doc):
        return doc
    ends, attributes = counts.cumsum(), [ENT_IOB, ENT_TYPE, SENT_START]
    spaces = np.zeros(ends[-1], bool)
    spaces[ends - 1] = doc.to_array("SPACY")
    values = doc.to_array(attributes).view(np.int64).repeat(counts, axis=0)
    iobs, labels, sent_starts = values.T
    is_continuation = np.ones(len(values), bool)
    is_continuation[ends - counts] = False
    iobs[is_continuation & (iobs == IOB_BEGIN) & (labels != 0)] = IOB_INSIDE
    sent_starts[is_continuation] = -1 if doc.has_annotation("SENT_START") else 0
    result = Doc(
        doc.vocab,
        [subtoken for word in subtokens for subtoken in word],
        spaces.tolist(),
        user_data=dict(doc.user_data),
    )
    result.has_unknown_spaces = doc.has_unknown_spaces
    new_indices = [0, *ends.tolist()]
    for key, group in doc.spans.items():
        result.spans[key] = [
            Span(result, new_indices[span.start], new_indices[span.end], span.label)
            for span in group
        ]
    return result.from_array(attributes, values.view(np.uint64))  # type: ignore[arg-type]
