"""Looks up texts in a vocabulary of hashes, and splits texts into its pieces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tokens.features import to_code_points

MAX_PIECE_LENGTH = 16
_BLOOM_FILTER_BITS = 2**22


class Pieces(NamedTuple):
    """The pieces of several texts, in order. Each attribute has shape (pieces,).

    Attributes:
        rows: Each piece's row in the vocabulary, or -1 for an unknown character.
        lengths: Each piece's length in characters.
        text_indices: The index of the text that contains each piece.
    """

    rows: NDArray
    lengths: NDArray
    text_indices: NDArray


def encode_texts(texts: list[str]) -> tuple[NDArray, NDArray]:
    """Return the concatenated code points, and each text's offset, then the total."""
    offsets = np.fromiter([0, *map(len, texts)], np.int64, len(texts) + 1).cumsum()
    return to_code_points("".join(texts)), offsets


def hash_texts(texts: list[str], key_bits: int) -> NDArray:
    """Return the high `key_bits` bits of each text's hash, as uint64."""
    from . import piece_kernels

    keys = np.zeros(len(texts), np.uint64)
    piece_kernels.hash_texts(*encode_texts(texts), 64 - key_bits, keys)
    return keys


class PieceIndex:
    """A hash table of a vocabulary's rows. Creating one loads Numba.

    Args:
        keys: (rows,), the distinct results of `hash_texts`.
        key_bits: The argument of `hash_texts`.
        piece_count: The number of leading rows that are pieces. The others are whole
            words.
        is_greedy: Whether to split by longest match from the left. Otherwise the most
            probable split is used, and the pieces must be in descending frequency.
    """

    def __init__(
        self, keys: NDArray, key_bits: int, piece_count: int, *, is_greedy: bool
    ) -> None:
        from . import kernels, piece_kernels

        self._kernels = piece_kernels
        self._keys, self._key_bits, self._is_greedy = keys, key_bits, is_greedy
        self._slots = np.zeros(2 ** (2 * len(keys)).bit_length(), np.int32)
        ids = np.empty(len(keys), np.int64)
        kernels.intern_keys(keys, self._slots, keys.copy(), 0, ids)
        bits = np.zeros(_BLOOM_FILTER_BITS, bool)
        bits[keys[:piece_count] % _BLOOM_FILTER_BITS] = True
        self._bloom_filter = np.packbits(bits, bitorder="little")
        # The negative log probability of each piece, by Zipf's law.
        self._piece_costs = np.log(12 * np.arange(piece_count, dtype=np.float32) + 36)

    def find_rows(self, texts: list[str]) -> NDArray:
        """Return the row of each text, or -1 if the vocabulary lacks it."""
        return self._find_key_rows(hash_texts(texts, self._key_bits))

    def split_texts(self, code_points: NDArray, offsets: NDArray) -> Pieces:
        """Split the texts that `encode_texts` returned into pieces."""
        # Hashing, lookup and selection are separate passes, so that the cache misses of
        # consecutive lookups overlap.
        character_count = len(code_points)
        keys = np.empty(character_count * MAX_PIECE_LENGTH, np.uint64)
        candidate_lengths = np.empty(len(keys), np.int8)
        bounds = np.zeros(character_count + 1, np.int64)
        self._kernels.hash_substrings(
            code_points,
            offsets,
            64 - self._key_bits,
            self._bloom_filter,
            keys,
            candidate_lengths,
            bounds,
        )
        rows, lengths = np.empty((2, character_count), np.int64)
        self._kernels.select_pieces(
            offsets,
            bounds,
            self._find_key_rows(keys[: bounds[-1]]),
            candidate_lengths,
            self._piece_costs,
            self._is_greedy,
            np.empty(character_count + 1),
            rows,
            lengths,
        )
        (starts,) = lengths.nonzero()
        text_indices = offsets.searchsorted(starts, side="right") - 1
        return Pieces(rows[starts], lengths[starts], text_indices)

    def _find_key_rows(self, keys: NDArray) -> NDArray:
        rows = np.empty(len(keys), np.int64)
        self._kernels.find_rows(self._slots, self._keys, keys, rows)
        return rows
