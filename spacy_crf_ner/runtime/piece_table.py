"""Product-quantized embeddings of a multilingual vocabulary of pieces and words."""

from functools import cached_property, lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from ..tokens.batch import Batch
from ..tokens.characters import UNSPACED_CHARACTER
from ..tokens.spelling import MAX_WORD_LENGTH, normalize_unicode
from .module_state import ModuleState
from .piece_index import PieceIndex, encode_texts, hash_texts
from .word_table import WORD_START, ProductQuantizedEmbeddings, title_case_long_word

# A context ID is 0, or a piece's row times 4 plus these flags: the piece also covers
# the previous token, or the next token.
_JOINS_PREVIOUS, _JOINS_NEXT = 1, 2
_FLAG_BITS = 2
# The vector's last columns: the two flags above, whether the word is in the
# vocabulary, and a measure of its number of pieces.
_FEATURE_COUNT = 4
# Each embedding has a norm of 1, so larger features would dominate the vector.
_FEATURE_SCALE = 0.25
# With 40 bits, two of a million lookups match the wrong one of 500,000 rows.
_KEY_BYTES = 5

_UNSPACED_CHARACTER = regex.compile(UNSPACED_CHARACTER)
# The start of the Thai block. Comparing with it is faster than matching the pattern.
_MIN_UNSPACED_CHARACTER = "\u0e00"
# NFC composes at most this many code points, the jamo of a Hangul syllable, into one.
_MAX_DECOMPOSED_LENGTH = 3


def mark_word_start(word: str) -> str:
    """Prefix WORD_START, unless `word` is in a script that has no word boundaries."""
    is_unspaced = word >= _MIN_UNSPACED_CHARACTER and _is_unspaced(word[0])
    return word if is_unspaced else WORD_START + word


@lru_cache(maxsize=2**14)
def _is_unspaced(character: str) -> bool:
    return bool(_UNSPACED_CHARACTER.match(character))


def compute_keys(texts: list[str]) -> NDArray:
    """Return the hash key of each text, as uint64."""
    return hash_texts(texts, 8 * _KEY_BYTES)


def pack_keys(keys: NDArray) -> NDArray:
    """Return the significant bytes of `keys`, with shape (keys, _KEY_BYTES)."""
    return keys.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :_KEY_BYTES]


class PieceTable:
    """Concatenates two embeddings of a word, and features of its segmentation.

    The first embedding is that of the lowercase word, if the vocabulary has it. The
    second, and otherwise both, are the normalized sums of the word's pieces, weighted
    by their lengths.

    Args:
        state: Its arrays are `keys`, from `pack_keys`, and the product-quantized
            embeddings `words` and `pieces`. The pieces come first, by descending
            frequency, and have both embeddings. Whole words follow, and have only the
            first.
    """

    def __init__(self, state: ModuleState) -> None:
        self.state = state
        self._words = ProductQuantizedEmbeddings(state.arrays, "words")
        self._pieces = ProductQuantizedEmbeddings(state.arrays, "pieces")
        self.width = self._words.width + self._pieces.width + _FEATURE_COUNT

    def __reduce__(self) -> tuple:
        return PieceTable, (self.state,)

    def __call__(self, words: list[str], context_ids: NDArray | None = None) -> NDArray:
        """Return one vector per word, with shape (words, width).

        Args:
            words: The canonical texts of the words.
            context_ids: (words,), from `find_context_ids`.
        """
        texts = [
            mark_word_start(
                normalize_unicode(title_case_long_word(w[:MAX_WORD_LENGTH]))
            )
            for w in words
        ]
        word_count = len(words)
        rows, lengths, word_indices = self._index.split_texts(*encode_texts(texts))
        word_rows = self._index.find_rows(list(map(str.lower, texts)))
        context_rows = np.full(word_count, -1)
        features = np.zeros((word_count, _FEATURE_COUNT), np.float32)
        features[:, 2] = word_rows >= 0
        features[:, 3] = np.log(np.bincount(word_indices, minlength=word_count))
        if context_ids is not None:
            features[:, :2] = context_ids[:, None] & [_JOINS_PREVIOUS, _JOINS_NEXT] > 0
            context_rows = np.where(context_ids > 0, context_ids >> _FLAG_BITS, -1)
            word_rows = np.where(context_ids > 0, context_rows, word_rows)
        targets = np.append(word_indices, np.arange(word_count))
        weights = np.append(lengths, np.ones_like(word_rows))
        piece_sums = self._pieces.sum_rows(
            np.append(rows, context_rows), weights, targets, word_count
        )
        rows[word_rows[word_indices] >= 0] = -1
        word_sums = self._words.sum_rows(
            np.append(rows, word_rows), weights, targets, word_count
        )
        return np.hstack([word_sums, piece_sums, _FEATURE_SCALE * features])

    def find_context_ids(self, batch: Batch) -> NDArray | None:
        """Identify the longer piece that covers each one-character word.

        In Chinese and other unspaced scripts, each character is a token and says little
        alone. Consecutive characters are therefore segmented together.

        Returns:
            (words,), with 0 for a word that no longer piece covers. None if the batch
            has no such characters.
        """
        is_candidate = batch.is_ascii == 0
        if not batch.has_format_characters:
            is_candidate &= batch.lengths <= _MAX_DECOMPOSED_LENGTH
        (candidates,) = is_candidate[batch.word_indices].nonzero()
        if len(candidates) < 2:
            return None
        texts, text_indices = batch.get_unique_texts(batch.word_indices[candidates])
        code_points = np.array(
            [ord(t) if len(t) == 1 and _is_unspaced(t) else 0 for t in texts], np.uint32
        )[text_indices]
        indices, code_points = candidates[code_points > 0], code_points[code_points > 0]
        if len(indices) == 0:
            return None
        starts_run = np.diff(indices, prepend=-2) > 1
        starts_run |= np.isin(indices, batch.word_offsets)
        offsets = np.append(starts_run.nonzero()[0], len(indices))
        rows, lengths, _ = self._index.split_texts(code_points, offsets)
        flags = np.full(len(indices), _JOINS_PREVIOUS | _JOINS_NEXT)
        ends = lengths.cumsum()
        flags[ends - lengths] -= _JOINS_PREVIOUS
        flags[ends - 1] -= _JOINS_NEXT
        context_ids = np.zeros(len(batch), np.int64)
        context_ids[indices] = np.where(
            flags > 0, rows.repeat(lengths) << _FLAG_BITS | flags, 0
        )
        return context_ids

    @cached_property
    def _index(self) -> PieceIndex:
        padded = np.pad(self.state.arrays["keys"], [(0, 0), (0, 8 - _KEY_BYTES)])
        keys = padded.view("<u8").ravel().astype(np.uint64, copy=False)
        piece_count = len(self.state.arrays["pieces.codes"])
        return PieceIndex(keys, 8 * _KEY_BYTES, piece_count, is_greedy=False)
