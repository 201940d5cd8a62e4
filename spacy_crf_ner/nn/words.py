"""The context-free word encoder."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..runtime.vocabulary import hash_words
from ..tokens.features import (
    extract_word_features,
    normalize_vectors,
    select_embedding_parts,
)
from ..tokens.spelling import SHAPE_COUNT, normalize_words
from .characters import CHARACTER_ENCODERS
from .embedding import GrowableEmbedding
from .tensors import copy_to_device, gather_rows
from .word_cache import WordCache

_MAX_CACHED_WORDS = 200_000
# An address stays out of the vocabulary, where even its hash would confirm a guess.
_EMAIL_ADDRESS = re.compile(r"\w@\w")

# A word's normalized form, vocabulary ID, training frequency and shape ID.
type _WordFeatures = tuple[str, int, int, int]


class WordEncoder(nn.Module):
    """Concatenates word, shape and character embeddings with a pretrained vector.

    Args:
        word_width: The width of the word embeddings.
        shape_width: The width of the shape embeddings.
        character_width: The width of the character embeddings.
        character_filters: The output width of the character encoder.
        word_dropout: In training, a word with frequency `n` is replaced by the unknown
            word with probability `word_dropout / (word_dropout + n)`.
        characters: A key of `CHARACTER_ENCODERS`, or "none".
        max_words: If not 0, `update_vocabulary` adds only this many words, and
            training adds none.
        vector_width: The width of the pretrained vectors, or 0 if there are none.
        train_vectors: Add the word embedding to the pretrained vector instead of
            concatenating them.
        vector_dropout: In training, the probability of zeroing a pretrained vector.
        hashed_word_counts: The vocabulary's frequencies by `hash_words`, in ID order.
        character_counts: The characters' frequencies, in ID order.
    """

    def __init__(
        self,
        *,
        word_width: int,
        shape_width: int,
        character_width: int,
        character_filters: int,
        word_dropout: float,
        characters: str = "cnn",
        max_words: int = 0,
        vector_width: int = 0,
        train_vectors: bool = False,
        vector_dropout: float = 0.0,
        hashed_word_counts: Mapping[str, int] | None = None,
        character_counts: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.word_dropout, self.vector_dropout = word_dropout, vector_dropout
        self.max_words = max_words
        adds_vectors = train_vectors and vector_width > 0
        embedding_width = vector_width if adds_vectors else word_width
        self.words = GrowableEmbedding(
            counts=hashed_word_counts or {}, width=embedding_width, is_sparse=True
        )
        self.shapes = nn.Parameter(torch.zeros(SHAPE_COUNT, shape_width))
        self.width = embedding_width + shape_width
        self.width += 0 if adds_vectors else vector_width
        self.settings: dict[str, Any] = {
            "word_width": word_width,
            "shape_width": shape_width,
            "character_width": character_width,
            "character_filters": character_filters,
            "word_dropout": word_dropout,
            "characters": characters,
            "max_words": max_words,
            "vector_width": vector_width,
            "train_vectors": train_vectors,
            "vector_dropout": vector_dropout,
            "hashed_word_counts": self.words.counts,
        }
        self.characters: Any = None
        if characters != "none":
            self.characters = CHARACTER_ENCODERS[characters](
                counts=character_counts or {},
                width=character_width,
                output_width=character_filters,
            )
            self.width += character_filters
            self.settings["character_counts"] = self.characters.embedding.counts
        self._training_features = WordCache[_WordFeatures](_MAX_CACHED_WORDS)

    def update_vocabulary(self, word_counts: Mapping[str, int]) -> None:
        """Add embeddings for the new words of `word_counts` and their characters."""
        self._add_words(list(word_counts), word_counts.values())
        self._training_features.clear()

    def forward(
        self,
        words: list[str],
        vectors: NDArray | None = None,
        is_train: bool = False,
        dropout: float = 0.0,
    ) -> Tensor:
        """Return one vector per word, with shape (words, width).

        Args:
            words: The unique words of a batch.
            vectors: (words, vector_width), their pretrained vectors.
            is_train: Whether new words may be added to the vocabulary.
            dropout: Any rate above 0 enables word dropout and vector dropout.
        """
        features = (
            self._training_features.look_up(words, self._extract_training_features)
            if is_train
            else self._extract_features(words)
        )
        normalized_words, *columns = zip(*features, strict=True)
        word_ids, counts, shape_ids = np.array(columns)
        if dropout and self.word_dropout:
            samples = torch.rand(len(words), device="cpu").numpy()
            word_ids[samples * (self.word_dropout + counts) < self.word_dropout] = 0
        if vectors is not None:
            vectors = normalize_vectors(vectors)
            if dropout:
                samples = torch.rand(len(words), device="cpu").numpy()
                vectors[samples < self.vector_dropout] = 0
        device = self.shapes.device
        parts = select_embedding_parts(
            self.settings,
            self.words(word_ids),
            gather_rows(self.shapes, shape_ids),
            self.characters and self.characters(normalized_words),
            None if vectors is None else copy_to_device(vectors, device),
        )
        return torch.cat(parts, dim=1)

    def _add_words(self, words: list[str], counts: Iterable[int]) -> None:
        normalized_words = normalize_words(words)
        hashes = hash_words(map(str.lower, normalized_words))
        hashed_counts = Counter[str]()
        for word, word_hash, count in zip(
            normalized_words, hashes, counts, strict=True
        ):
            if not _EMAIL_ADDRESS.search(word):
                hashed_counts[word_hash] += count
        if self.max_words:
            hashed_counts = Counter(dict(hashed_counts.most_common(self.max_words)))
        self.words.add_keys(hashed_counts)
        if self.characters:
            self.characters.embedding.add_keys(Counter("".join(normalized_words)))

    def _extract_training_features(self, words: list[str]) -> list[_WordFeatures]:
        if not self.max_words:
            # Streamed and resumed training see words that initialization did not.
            self._add_words(words, [1] * len(words))
        return self._extract_features(words)

    def _extract_features(self, words: list[str]) -> list[_WordFeatures]:
        normalized_words, keys, shape_ids = extract_word_features(
            words, self.characters.embedding.ids if self.characters else None
        )
        ids, counts = self.words.ids, self.words.counts
        return [
            (word, ids.get(word_hash, 0), counts.get(word_hash, 1), shape_id)
            for word, word_hash, shape_id in zip(
                normalized_words, hash_words(keys), shape_ids.tolist(), strict=True
            )
        ]
