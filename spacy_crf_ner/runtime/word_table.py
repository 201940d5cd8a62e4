"""Product-quantized word and wordpiece embeddings, stored inside a component."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from preshed.maps import PreshMap
from spacy.strings import hash_string  # type: ignore[attr-defined]

from ..tokens.spelling import MAX_WORD_LENGTH, normalize_unicode, strip_unknown_accents
from ..tokens.vectors import find_vector_row, look_up_vectors
from .module_state import ModuleState
from .piece_index import PieceIndex, encode_texts, hash_texts

# The prefix of a word's first wordpiece. A space cannot occur inside a word.
WORD_START = " "
# Uppercase words of over 4 characters are unlikely to be acronyms, and are title-cased.
_MAX_ACRONYM_LENGTH = 4


def hash_word(word: str) -> int:
    """Return the high 32 bits of spaCy's hash. The collision rate is 1 in 10,000."""
    return hash_string(word) >> 32


def title_case_long_word(word: str) -> str:
    """Return `word` in title case if it is uppercase and too long for an acronym."""
    return word.title() if len(word) > _MAX_ACRONYM_LENGTH and word.isupper() else word


class ProductQuantizedEmbeddings:
    """Embeddings stored as one byte per subvector, which indexes a codebook.

    Args:
        arrays: Contains `{name}.codes`, (vectors, subvector_count), and
            `{name}.codebooks`, (subvector_count, 256, subvector_width).
        name: The prefix of the two arrays.
    """

    def __init__(self, arrays: dict[str, NDArray], name: str) -> None:
        self._codes, codebooks = arrays[f"{name}.codes"], arrays[f"{name}.codebooks"]
        subvector_count, codebook_size, subvector_width = codebooks.shape
        self.width = subvector_count * subvector_width
        self._codebooks = codebooks
        self._centroids = codebooks.reshape(-1, subvector_width)
        self._codebook_offsets = codebook_size * np.arange(subvector_count)

    def __call__(self, rows: NDArray) -> NDArray:
        """Return the decoded embeddings of `rows`, with shape (rows, width)."""
        centroid_ids = self._codes.take(rows, axis=0) + self._codebook_offsets
        return self._centroids.take(centroid_ids, axis=0).reshape(len(rows), self.width)

    def sum_rows(
        self, rows: NDArray, weights: NDArray, targets: NDArray, sum_count: int
    ) -> NDArray:
        """Return weighted sums of embeddings, each scaled to a norm of 1 unless zero.

        Args:
            rows: (terms,), the embeddings to add. A row of -1 is skipped.
            weights: (terms,), their weights.
            targets: (terms,), the index of the sum to which each one is added.
            sum_count: The number of sums.
        """
        from .piece_kernels import add_embeddings

        (terms,) = (rows >= 0).nonzero()
        subvector_count, _, subvector_width = self._codebooks.shape
        sums = np.zeros((sum_count, self.width), np.float32)
        add_embeddings(
            # Gathering the codes first lets their cache misses overlap.
            self._codes.take(rows[terms], axis=0),
            self._codebooks,
            tuple(range(subvector_width)),
            weights[terms],
            targets[terms],
            sums.reshape(sum_count, subvector_count, subvector_width),
        )
        sums /= np.sqrt(np.einsum("ij,ij->i", sums, sums) + 1e-20)[:, None]
        return sums


class WordTable:
    """Concatenates a word's embedding with its normalized wordpiece embedding sum.

    Args:
        state: Its settings have the list `pieces`. Its arrays are the quantized
            embeddings `words` and `pieces`, and `keys`, the `hash_word` of each
            lowercase word in row order.
    """

    def __init__(self, state: ModuleState) -> None:
        self.state, arrays = state, state.arrays
        self.words = ProductQuantizedEmbeddings(arrays, "words")
        self.pieces = ProductQuantizedEmbeddings(arrays, "pieces")
        self.width = self.words.width + self.pieces.width
        # PreshMap uses a third of a dict's memory. It cannot store the value 0, so each
        # value is the row index plus 1.
        self._word_rows = PreshMap(2 * len(arrays["keys"]))
        for row, key in enumerate(arrays["keys"].tolist(), 1):
            self._word_rows[key] = row

    def __reduce__(self) -> tuple:
        return WordTable, (self.state,)

    def __call__(self, words: list[str]) -> NDArray:
        """Return one vector per word, with shape (words, width)."""
        texts = [
            WORD_START + normalize_unicode(title_case_long_word(word)[:MAX_WORD_LENGTH])
            for word in words
        ]
        rows, _, word_indices = self._piece_index.split_texts(*encode_texts(texts))
        sums = self.pieces.sum_rows(rows, np.ones_like(rows), word_indices, len(words))
        return np.hstack([look_up_vectors(words, self.find_rows, self.words), sums])

    def find_rows(self, words: list[str]) -> NDArray:
        """Return the `find_vector_row` of each of `words` in `self.words`."""
        # Every variant of an ASCII word has the same lowercase form.
        rows = [
            (self._word_rows[hash_word(word.lower())] or 0) - 1
            if word.isascii()
            else find_vector_row(self.find_row, word)
            for word in words
        ]
        return np.array(rows, np.int64)

    def find_row(self, word: str) -> int | None:
        """Return the row of `word` in `self.words`, ignoring case, if it has one."""
        word = word.lower()
        row = self._word_rows[hash_word(word)]
        if row is None and not word.isascii():
            row = self._word_rows[hash_word(strip_unknown_accents(word, ()))]
        return row and row - 1

    @cached_property
    def _piece_index(self) -> PieceIndex:
        keys = hash_texts(self.state.settings["pieces"], key_bits=64)
        return PieceIndex(keys, 64, len(keys), is_greedy=True)
