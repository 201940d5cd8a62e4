"""Preprocesses a text for spaCy's rules, and maps their tokens to the original text."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IDX, LENGTH, NORM, ORTH, SPACY
from spacy.tokens import Doc
from spacy.vocab import Vocab

from .canonical import canonicalize_text, map_canonical_spans
from .splits import Split, find_split_offsets, split_at_offsets

# spaCy's rules take quadratic time on a run of characters without whitespace. The worst
# case is punctuation, which they remove one character at a time.
_MAX_PUNCTUATION_RUN, _MAX_CHARACTER_RUN = 200, 1000
_PUNCTUATION_RUN = re.compile(rf"(?:[^\w\s]|_){{{_MAX_PUNCTUATION_RUN}}}(?=\S)")
_CHARACTER_RUN = re.compile(rf"\S{{{_MAX_CHARACTER_RUN}}}(?=\S)")


def can_skip_preparation(text: str) -> bool:
    """Return True for a short ASCII text, which `Split.words` leaves unchanged."""
    return len(text) <= _MAX_PUNCTUATION_RUN and text.isascii()


class PreparedText:
    """A text in canonical form, with a space inserted at each forced token boundary.

    Attributes:
        text: The string to tokenize.
        chunks: The whitespace-separated substrings of `text`. The list is empty for a
            text that is too short to contain a long run.
    """

    def __init__(self, original: str, split: Split = Split.words) -> None:
        self._original = original
        self._canonical = self.text = canonicalize_text(original)
        self._insert_spaces(find_split_offsets(self._canonical, split))
        self.chunks: Sequence[str] = ()
        if len(self.text) > _MAX_PUNCTUATION_RUN:
            self.chunks = self.text.split()
            if max(map(len, self.chunks), default=0) > _MAX_PUNCTUATION_RUN:
                self._insert_spaces(sorted({*self._offsets, *self._find_run_offsets()}))
                self.chunks = self.text.split()

    def _insert_spaces(self, offsets: list[int]) -> None:
        self._offsets = offsets
        if offsets:
            self.text = " ".join(split_at_offsets(self._canonical, offsets))

    def _find_run_offsets(self) -> list[int]:
        """Return the offsets at which a run reaches its maximum length."""
        segments = split_at_offsets(self._canonical, self._offsets)
        return [
            start + match.end()
            for start, segment in zip([0, *self._offsets], segments, strict=True)
            if len(segment) > _MAX_PUNCTUATION_RUN
            for pattern in (_PUNCTUATION_RUN, _CHARACTER_RUN)
            for match in pattern.finditer(segment)
        ]

    def restore_text(self, doc: Doc) -> Doc:
        """Return a Doc of the original text with the token boundaries of `doc`.

        A format character inside a token stays in it. Other format characters become
        separate tokens.

        Args:
            doc: The tokenization of `self.text`.
        """
        if self.text == self._original:
            return doc
        starts, lengths, has_space = doc.to_array([IDX, LENGTH, SPACY]).view(np.int64).T
        offsets = np.array(self._offsets, np.int64)
        space_offsets = offsets + np.arange(len(offsets))
        if self._canonical == self._original:
            # Fast path: reuse the lexemes, unless a token contains an inserted space.
            is_inserted_offset = np.zeros(len(self.text) + 1, bool)
            is_inserted_offset[space_offsets] = True
            is_inserted = is_inserted_offset[starts + lengths]
            if np.count_nonzero(is_inserted) == len(offsets):
                spaces = (has_space > is_inserted).tolist()
                restored = Doc(doc.vocab, doc.to_array(ORTH).tolist(), spaces)
                return restored.from_array([NORM], doc.to_array(NORM))  # type: ignore[arg-type]
        starts = starts - space_offsets.searchsorted(starts)
        starts, ends = map_canonical_spans(self._original, starts, starts + lengths)
        is_kept = starts < ends
        restored, token_indices = _build_doc(
            doc.vocab, self._original, starts[is_kept], ends[is_kept]
        )
        # Other components read NORM, which a special case may have set.
        norms = restored.to_array(NORM)
        norms[token_indices] = doc.to_array(NORM)[is_kept]
        return restored.from_array([NORM], norms)  # type: ignore[arg-type]


def _build_doc(
    vocab: Vocab, text: str, starts: NDArray, ends: NDArray
) -> tuple[Doc, list[int]]:
    """Build a Doc of `text` with a token for each span.

    The text between two spans consists of format characters and at most one space.

    Returns:
        The Doc, and the index of each span's token in it.
    """
    words: list[str] = []
    spaces: list[bool] = []
    token_indices, previous_end = [], 0
    for start, end in [*zip(starts.tolist(), ends.tolist(), strict=True), (None, None)]:
        if start != previous_end:
            before_space, space, after_space = text[previous_end:start].partition(" ")
            if before_space:
                words.append(before_space)
                spaces.append(False)
            if space:
                spaces[-1] = True
            if after_space:
                words.append(after_space)
                spaces.append(False)
        if end is not None:
            token_indices.append(len(words))
            words.append(text[start:end])
            spaces.append(False)
            previous_end = end
    return Doc(vocab, words, spaces), token_indices
