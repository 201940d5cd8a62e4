"""The input features of the word encoder, shared by training and the runtime."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .spelling import compute_shape_id, normalize_words, strip_unknown_accents

WORD_BOUNDARY = "\n"
# The root mean square (RMS) to which every pretrained vector is rescaled.
_VECTOR_RMS = 0.5


class WordFeatures(NamedTuple):
    """The features of a list of words.

    Attributes:
        spellings: The normalized words, which are the character encoder's input.
        keys: The lower-cased spellings, which are the word embedding's keys.
        shapes: (words,), the shape id of each spelling.
    """

    spellings: list[str]
    keys: list[str]
    shapes: NDArray


def extract_word_features(
    words: list[str], character_ids: Mapping[str, int] | None
) -> WordFeatures:
    """Normalize `words` and compute their features.

    Args:
        words: The canonical texts of the words.
        character_ids: The vocabulary of the character encoder, or None if the model
            has no character encoder.
    """
    spellings = normalize_words(words)
    if character_ids is not None:
        spellings = [
            word
            if word.isascii() or all(map(character_ids.__contains__, word))
            else strip_unknown_accents(word, character_ids)
            for word in spellings
        ]
    shapes = np.fromiter(map(compute_shape_id, spellings), np.int64, len(spellings))
    return WordFeatures(spellings, list(map(str.lower, spellings)), shapes)


def look_up_ids(ids: Mapping[Any, int], keys: Iterable, unknown: int = 0) -> NDArray:
    """Return `ids[key]` for each key as an array, with `unknown` for a missing key."""
    return np.fromiter(map(ids.get, keys, repeat(unknown)), np.int64)


def to_code_points(text: str) -> NDArray:
    """Return the code points of `text`, including lone surrogates, as uint32."""
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.uint32)


def build_character_table(character_ids: Mapping[str, int]) -> NDArray:
    """Return the id of each code point. The last entry, 0, is for all higher ones."""
    code_points = to_code_points("".join(character_ids))
    table = np.zeros(code_points.max(initial=0) + 2, np.int32)
    table[code_points] = list(character_ids.values())
    return table


def encode_characters(
    character_ids: Mapping[str, int] | NDArray,
    words: list[str],
    *,
    add_boundaries: bool,
) -> tuple[NDArray, NDArray]:
    """Convert `words` to character ids.

    Args:
        character_ids: The character vocabulary, or its `build_character_table`, which
            is faster. Unknown characters get the id 0.
        words: The normalized words.
        add_boundaries: Whether to put WORD_BOUNDARY around each word.

    Returns:
        The concatenated ids, and the length of each word without its boundaries.
    """
    text = WORD_BOUNDARY.join(["", *words, ""]) if add_boundaries else "".join(words)
    if isinstance(character_ids, np.ndarray):
        ids = character_ids.take(to_code_points(text), mode="clip").astype(np.int64)
    else:
        ids = look_up_ids(character_ids, text)
    return ids, np.fromiter(map(len, words), np.int64)


def normalize_vectors(vectors: NDArray) -> NDArray:
    """Rescale each row to a fixed root mean square. Zero rows stay zero."""
    mean_squares = np.einsum("ij,ij->i", vectors, vectors) / vectors.shape[1]
    return vectors * (_VECTOR_RMS / np.sqrt(mean_squares + 1e-20))[:, None]


def select_embedding_parts(
    settings: Mapping[str, Any],
    word_embeddings: Any,
    shape_embeddings: Any,
    character_embeddings: Any,
    pretrained_vectors: Any,
) -> list:
    """Return the (words, width) arrays or tensors to concatenate, omitting any None.

    With `settings["train_vectors"]`, `word_embeddings` are learned offsets and are
    added to `pretrained_vectors`.
    """
    if pretrained_vectors is not None and settings["train_vectors"]:
        word_embeddings, pretrained_vectors = word_embeddings + pretrained_vectors, None
    parts = word_embeddings, shape_embeddings, character_embeddings, pretrained_vectors
    return [part for part in parts if part is not None]
