"""A batch of Docs as flat arrays.

A *word* is a token with a character other than whitespace and format characters. The
model reads only words, in canonical form. Therefore other tokens never start or end an
entity, and neither format characters nor the normalization form affect predictions.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any
from unicodedata import is_normalized

import numpy as np
from numpy.typing import NDArray
from spacy import attrs
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..crf.schemes import Spans
from .canonical import canonicalize_text
from .format_characters import FORMAT_CHARACTER, is_blank
from .separators import (
    BREAK,
    CELL_SEPARATOR,
    DOUBLE_SPACE,
    MIN_CELL_SEPARATOR_WIDTH,
    MIN_WRAPPED_LINE_LENGTH,
    ROW_END,
    SAME_LINE,
    SEPARATOR_TYPE_COUNT,
    WRAP,
    count_line_breaks,
)

# spaCy's values of ENT_IOB. A blocked token has IOB_BEGIN and no label.
IOB_MISSING, IOB_INSIDE, IOB_OUTSIDE, IOB_BEGIN = range(4)

MAX_BATCH_TOKENS = 32_768

_ATTRIBUTES = [
    attrs.ORTH,
    attrs.ENT_TYPE,
    attrs.IDX,
    attrs.LENGTH,
    attrs.ENT_IOB,
    attrs.SENT_START,
    attrs.IS_SPACE,
    attrs.IS_ASCII,
    attrs.IS_ALPHA,
]
_ORTH = _ATTRIBUTES.index(attrs.ORTH)
_ENT_TYPE = _ATTRIBUTES.index(attrs.ENT_TYPE)
_IDX = _ATTRIBUTES.index(attrs.IDX)
_LENGTH = _ATTRIBUTES.index(attrs.LENGTH)
_ENT_IOB = _ATTRIBUTES.index(attrs.ENT_IOB)
_SENT_START = _ATTRIBUTES.index(attrs.SENT_START)
_IS_SPACE = _ATTRIBUTES.index(attrs.IS_SPACE)
_IS_ASCII = _ATTRIBUTES.index(attrs.IS_ASCII)
_IS_ALPHA = _ATTRIBUTES.index(attrs.IS_ALPHA)


def iter_batches[Item: Sized](
    items: Iterable[Item], max_items: int = 1000, max_tokens: int = MAX_BATCH_TOKENS
) -> Iterator[list[Item]]:
    """Group Docs or Examples. A group ends on reaching `max_items` or `max_tokens`."""
    batch, token_count = [], 0
    for item in items:
        batch.append(item)
        token_count += len(item)
        if len(batch) >= max_items or token_count >= max_tokens:
            yield batch
            batch, token_count = [], 0
    if batch:
        yield batch


def set_entity_columns(doc: Doc, columns: NDArray) -> None:
    """Set the entity tags of `doc`. This is faster than `set_ents`, and keeps `kb_id`.

    Args:
        doc: The Doc to modify.
        columns: (len(doc), 2), the ENT_IOB and ENT_TYPE of each token, as uint64.
    """
    doc.from_array([attrs.ENT_IOB, attrs.ENT_TYPE], columns)  # type: ignore[arg-type]


class Batch:
    """The concatenated tokens of several Docs. Its length is the number of words.

    For one short Doc, the overhead of NumPy calls dominates. The constructor therefore
    makes few calls, and uses `count_nonzero`, which costs a fifth of `any`.

    Attributes:
        docs: The Docs.
        orths: (tokens,), the hash of each token's text.
        ent_types: (tokens,), the hash of each token's entity label, or 0.
        iobs: (tokens,), one of the IOB_* values.
        sent_starts: (tokens,), 1 at a sentence start, -1 elsewhere, 0 if unknown.
        char_starts: (tokens,), each token's character offset in its Doc.
        lengths: (tokens,), each token's length in characters.
        is_ascii: (tokens,), 1 if the token has only ASCII characters, and otherwise 0.
        has_format_characters: Whether any token contains a format character.
        token_offsets: (docs + 1,), the index of each Doc's first token.
        word_indices: (words,), the token index of each word.
        word_offsets: (sequences + 1,), the index of each sequence's first word. Each
            Doc is one sequence, unless `unpack_sequences` has divided it.
    """

    def __init__(self, docs: Sequence[Doc]) -> None:
        self.docs = docs
        arrays = [doc.to_array(_ATTRIBUTES) for doc in docs]
        hashes = np.concatenate(
            arrays or [np.empty((0, len(_ATTRIBUTES)), np.uint64)]
        ).T
        integers = hashes.view(np.int64)
        self.orths, self.ent_types = hashes[_ORTH], hashes[_ENT_TYPE]
        self.char_starts, self.lengths = integers[_IDX], integers[_LENGTH]
        self.iobs, self.sent_starts = integers[_ENT_IOB], integers[_SENT_START]
        self.token_offsets = np.fromiter(accumulate(map(len, arrays), initial=0), int)
        self._string_store: Any = None
        self.has_format_characters = False
        self.is_ascii, is_blank_token = integers[_IS_ASCII], integers[_IS_SPACE]
        if np.count_nonzero(self.is_ascii) < len(self.is_ascii):
            # ASCII tokens and alphabetic tokens contain no format character.
            (candidates,) = ((self.is_ascii | integers[_IS_ALPHA]) == 0).nonzero()
            texts = self._look_up_strings(self.orths[candidates].tolist())
            if FORMAT_CHARACTER.search(" ".join(texts)):
                self.has_format_characters = True
                is_blank_token[candidates] = list(map(is_blank, texts))
        self._is_blank = is_blank_token
        self.word_indices = np.arange(len(is_blank_token))
        self.word_offsets = self.token_offsets
        self._has_blank_tokens = np.count_nonzero(is_blank_token) > 0
        if self._has_blank_tokens:
            (self.word_indices,) = (is_blank_token == 0).nonzero()
            self.word_offsets = self.word_indices.searchsorted(self.token_offsets)

    def __len__(self) -> int:
        return len(self.word_indices)

    @property
    def vocab(self) -> Vocab:
        return self.docs[0].vocab

    def split_by_doc(self, array: Any) -> list:
        """Split an array with one row per token into one view per Doc."""
        return [
            array[start:end] for start, end in pairwise(self.token_offsets.tolist())
        ]

    def get_doc_indices(self, token_indices: NDArray) -> NDArray:
        """Return the index of the Doc that contains each token."""
        return self.token_offsets.searchsorted(token_indices, side="right") - 1

    def get_texts(self, token_indices: NDArray) -> list[str]:
        """Return the canonical text of each token."""
        return self._get_canonical_texts(self.orths[token_indices].tolist())

    def _get_canonical_texts(self, orths: list[int]) -> list[str]:
        return [
            text if text.isascii() else canonicalize_text(text)
            for text in self._look_up_strings(orths)
        ]

    def get_unique_texts(self, token_indices: NDArray) -> tuple[list[str], NDArray]:
        """Return the text of each distinct hash, and each token's index in the list."""
        orths, text_indices = np.unique_inverse(self.orths[token_indices])
        return self._get_canonical_texts(orths.tolist()), text_indices

    def _look_up_strings(self, orths: list[int]) -> list[str]:
        if (store := self._string_store) is None:
            stores: list = [vocab.strings for vocab in {doc.vocab for doc in self.docs}]
            store = stores[0] if len(stores) == 1 else ChainMap(*stores)
            self._string_store = store
        return [store[orth] for orth in orths]

    def to_word_spans(self, spans: Spans) -> Spans:
        """Convert token indices to word indices. A span without words becomes empty."""
        starts, ends = map(self.word_indices.searchsorted, (spans.starts, spans.ends))
        return Spans(starts, ends, spans.labels)

    def to_token_spans(self, spans: Spans) -> Spans:
        """Convert non-empty spans from word indices to token indices."""
        if not self._has_blank_tokens:
            return spans
        starts, last_tokens = (
            self.word_indices[spans.starts],
            self.word_indices[spans.ends - 1],
        )
        return Spans(starts, last_tokens + 1, spans.labels)

    def get_entity_mask(self) -> NDArray:
        """Return whether each token is blocked or in an entity, shape (tokens,)."""
        return (self.iobs == IOB_BEGIN) | (self.iobs == IOB_INSIDE)

    def get_entity_spans(self) -> Spans:
        """Return the Docs' entities as token spans whose labels are hashes.

        A blocked token is a span with the label 0.
        """
        in_entity = self.get_entity_mask()
        continues = np.append(self.iobs == IOB_INSIDE, False)
        continues[1:-1] &= in_entity[:-1] & (self.ent_types[1:] == self.ent_types[:-1])
        continues[self.token_offsets] = False
        (starts,) = (in_entity & ~continues[:-1]).nonzero()
        (last_tokens,) = (in_entity & ~continues[1:]).nonzero()
        return Spans(starts, last_tokens + 1, self.ent_types[starts])

    @cached_property
    def line_break_features(self) -> NDArray:
        """(words,), IDs equal to `SEPARATOR_TYPE_COUNT * type_before + type_after`."""
        # `separators[i]` is the separator type before word i. `np.empty` followed by
        # `fill` is faster than `np.full`.
        separators = np.empty(len(self) + 1, np.int64)
        separators.fill(SAME_LINE)
        if self._has_blank_tokens:
            break_counts, widths = self._measure_separators()
            break_counts[self.word_offsets] += 1
            (line_starts,) = break_counts.nonzero()
            character_offsets = np.zeros(len(separators), np.int64)
            self._compute_word_lengths().cumsum(out=character_offsets[1:])
            line_lengths = _diff_from_zero(character_offsets[line_starts])
            is_wrap = line_lengths >= MIN_WRAPPED_LINE_LENGTH
            is_wrap &= break_counts[line_starts] == 1
            separators[line_starts] = np.where(is_wrap, WRAP, BREAK)
            widths[line_starts] = 0
            separators[widths == 2] = DOUBLE_SPACE
            is_cell_start = widths >= MIN_CELL_SEPARATOR_WIDTH
            if np.count_nonzero(is_cell_start):
                separators[is_cell_start] = CELL_SEPARATOR
                is_row = _diff_from_zero(is_cell_start.cumsum()[line_starts]) > 0
                separators[line_starts[is_wrap & is_row]] = ROW_END
        separators[self.word_offsets] = BREAK
        return SEPARATOR_TYPE_COUNT * separators[:-1] + separators[1:]

    def _measure_separators(self) -> tuple[NDArray, NDArray]:
        """Return the line break count and the width in spaces before each word.

        Both have shape (words + 1,). A width at the start of a Doc is undefined.
        """
        blank_tokens = self._is_blank.nonzero()[0]
        orths = self.orths[blank_tokens].tolist()
        unique_orths = list(set(orths))
        texts = self._look_up_strings(unique_orths)
        measures = dict(zip(unique_orths, map(_measure_blank, texts), strict=True))
        next_words = self.word_indices.searchsorted(blank_tokens)
        break_counts, widths = (
            np.bincount(next_words, column, minlength=len(self) + 1)
            for column in zip(*map(measures.__getitem__, orths), strict=True)
        )
        # The character offsets include the space that spaCy attaches to a token.
        starts = self.char_starts[self.word_indices]
        ends = starts + self.lengths[self.word_indices]
        widths[1:-1] += starts[1:] - ends[:-1]
        return break_counts, widths

    def _compute_word_lengths(self) -> NDArray:
        """Return the length of each word's canonical text, shape (words,)."""
        lengths = self.lengths[self.word_indices]
        if np.count_nonzero(self.is_ascii) == len(self.is_ascii):
            return lengths
        (non_ascii,) = (self.is_ascii[self.word_indices] == 0).nonzero()
        token_indices = self.word_indices[non_ascii]
        # Fast path: one NFC check of all distinct words detects already canonical text.
        texts = self._look_up_strings(list(set(self.orths[token_indices].tolist())))
        if self.has_format_characters or not is_normalized("NFC", " ".join(texts)):
            texts, text_indices = self.get_unique_texts(token_indices)
            lengths[non_ascii] = np.fromiter(map(len, texts), np.int64)[text_indices]
        return lengths


def _measure_blank(text: str) -> tuple[int, int]:
    """Return a blank token's line break count, and its width minus its length.

    A format character has no width, and a tab is as wide as a cell separator.
    """
    width = sum(map(str.isspace, text))
    width += (MIN_CELL_SEPARATOR_WIDTH - 1) * text.count("\t")
    return count_line_breaks(text), width - len(text)


def _diff_from_zero(values: NDArray) -> NDArray:
    """Return `np.diff(values, prepend=0)`, with less overhead."""
    differences = values.copy()
    differences[1:] -= values[:-1]
    return differences
