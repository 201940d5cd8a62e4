"""Looks up pretrained word vectors, with fallbacks for out-of-vocabulary words."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .spelling import normalize_unicode

_COMPOUND_SEPARATOR = re.compile("[-–/_#@]")

# Returns the row index of a word in a vector table, or None.
type RowLookup = Callable[[str], int | None]


def find_vector_row(find_row: RowLookup, word: str) -> int:
    """Return the row of `word` or of a normalized or recased variant, or else -1."""
    row = find_row(word)
    if row is None:
        word = normalize_unicode(word)
        for variant in word, word.title() if word.isupper() else word, word.lower():
            if (row := find_row(variant)) is not None:
                break
    return -1 if row is None else row


def find_vector_rows(find_row: RowLookup, words: list[str]) -> NDArray:
    """Return the `find_vector_row` of each of `words`."""
    return np.array([find_vector_row(find_row, word) for word in words], np.int64)


def look_up_vectors(
    words: list[str],
    find_rows: Callable[[list[str]], NDArray],
    read_rows: Callable[[NDArray], NDArray],
) -> NDArray:
    """Return the vectors of `words`, shape (words, width).

    An unknown compound, such as "London-based", gets the mean of its known parts. Any
    other unknown word gets zeros.

    Args:
        words: The words to look up.
        find_rows: Maps words to their row indices, with -1 for an unknown word.
        read_rows: Maps row indices, which may be -1, to a new array of vectors.
    """
    rows = find_rows(words)
    vectors, (unknown_indices,) = read_rows(rows), (rows < 0).nonzero()
    vectors[unknown_indices] = 0
    all_parts, word_indices = [], []
    for index in unknown_indices.tolist():
        if len(parts := _COMPOUND_SEPARATOR.split(words[index], maxsplit=4)) > 1:
            all_parts += parts
            word_indices += [index] * len(parts)
    if all_parts:
        part_rows = find_rows(all_parts)
        is_known = part_rows >= 0
        compound_indices, starts, _, counts = np.unique_all(
            np.array(word_indices)[is_known]
        )
        sums = np.add.reduceat(read_rows(part_rows[is_known]), starts)
        vectors[compound_indices] = sums / counts[:, None]
    return vectors
