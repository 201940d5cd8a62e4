"""A pipeline's pretrained word vectors: lookup, pruning and validation."""

import zlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.strings import hash_string  # type: ignore[attr-defined]
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import to_numpy

from ..errors import CrfNerError
from ..tokens.vectors import RowLookup, find_vector_rows, look_up_vectors

# The saved layer attribute with a few probe keys and the checksum of their vectors.
VECTOR_PROBE_ATTRIBUTE = "vector_probe"
_PROBE_SIZE = 3
# Floret vectors have no keys, but have a vector for any string.
_FLORET_PROBE_WORDS = ["a", "b", "c"]


def get_vectors(vocab: Vocab, words: list[str]) -> NDArray:
    """Return (words, width) vectors, with zeros for a word that has none."""
    vectors: Any = vocab.vectors
    if vectors.mode == "floret":
        return to_numpy(vectors.get_batch(words))
    find_rows = partial(find_vector_rows, _make_row_finder(vectors))
    return look_up_vectors(words, find_rows, lambda rows: to_numpy(vectors.data[rows]))


def prepare_vectors(vocab: Vocab, word_counts: Counter[str], max_count: int) -> list:
    """Prune the vectors for training, and return a probe for `validate_vectors`.

    Args:
        vocab: The pipeline's vocabulary.
        word_counts: The word frequencies of the training data.
        max_count: The number of vectors to keep, or 0 for all.

    Raises:
        CrfNerError: If there are no vectors, or none for any training word.
    """
    vectors: Any = vocab.vectors
    if not vectors.size:
        raise CrfNerError(
            "This config needs word vectors, such as en_core_web_lg's. Pass them with "
            "crf-ner train --vectors or spacy train --paths.vectors."
        )
    words = [word for word, _ in word_counts.most_common()]
    if max_count:
        prune_vectors(vocab, max_count, words)
    if vectors.mode == "floret":
        keys: list = _FLORET_PROBE_WORDS
    else:
        # The probe is saved, so it has the words' hashes instead of their text.
        key_to_row = vocab.vectors.key2row  # type: ignore[attr-defined]
        hashes = map(hash_string, chain(words, map(str.lower, words)))
        keys = list(islice(filter(key_to_row.__contains__, hashes), _PROBE_SIZE))
        if not keys:
            raise CrfNerError(
                "No word of the training data has a vector. Check that the vectors "
                "are for the same language."
            )
    return [keys, _compute_checksum(vocab, keys)]


def validate_vectors(vocab: Vocab, probe: list) -> None:
    """Raise `CrfNerError` if `vocab` lacks the vectors that `probe` was made from."""
    keys, expected_checksum = probe
    if _compute_checksum(vocab, keys) != expected_checksum:
        raise CrfNerError(
            "crf_ner was trained with word vectors that this pipeline lacks. Copy "
            "them: nlp.vocab.vectors = trained_pipeline.vocab.vectors"
        )


def prune_vectors(vocab: Vocab, max_count: int, words: Iterable[str]) -> None:
    """Keep `max_count` vectors: those of `words`, and then those of the first keys.

    spaCy's `Vocab.prune_vectors` ignores the corpus and keeps the first rows, which in
    its own pipelines are not sorted by frequency.
    """
    vectors: Any = vocab.vectors
    if vectors.mode == "floret" or len(vectors.data) <= max_count:
        return
    word_rows = find_vector_rows(_make_row_finder(vectors), list(words)).tolist()
    rows = dict.fromkeys(chain(word_rows, vectors.key2row.values()))
    # Sorting hides which of the kept words came from the corpus.
    kept_rows = sorted([row for row in rows if row >= 0][:max_count])
    new_rows = {row: new_row for new_row, row in enumerate(kept_rows)}
    pruned: Any = Vectors(
        strings=vocab.strings, data=vectors.data[kept_rows], name=vectors.name
    )
    for key, row in vectors.key2row.items():
        if row in new_rows:
            pruned.add(key, row=new_rows[row])
    vocab.vectors = pruned


def _make_row_finder(vectors: Any) -> RowLookup:
    key_to_row = vectors.key2row
    return lambda word: key_to_row.get(hash_string(word))


def _compute_checksum(vocab: Vocab, keys: list) -> int | None:
    """Return a checksum of the vectors of `keys`, which are all words or all hashes."""
    vectors: Any = vocab.vectors
    if not vectors.size:
        return None
    if isinstance(keys[0], str):
        values = get_vectors(vocab, list(keys))
    elif all(key in vectors.key2row for key in keys):
        values = to_numpy(vectors.data[np.array([vectors.key2row[k] for k in keys])])
    else:
        return None
    # Only signs count, because floret's sums round differently across processors.
    return zlib.crc32(np.sign(values.round(3)).astype(np.int8).tobytes())
