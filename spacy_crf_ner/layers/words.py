"""The word encoder as a Thinc layer."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model

from ..errors import CrfNerError
from ..runtime.vocabulary import sort_vocabularies
from ..tokens.batch import Batch, iter_batches
from .encoder import ENCODER_ATTRIBUTE, ContextFreeEncoder, Encoding
from .inference_cache import InferenceCache
from .shim import get_dropout_rate, get_shim, wrap_module
from .vectors import (
    VECTOR_PROBE_ATTRIBUTE,
    get_vectors,
    prepare_vectors,
    validate_vectors,
)
from .word_table import compute_table_vectors, find_context_ids

if TYPE_CHECKING:
    from ..runtime.head import WordLookup


class WordLayerEncoder(ContextFreeEncoder):
    """Runs a `WordEncoder.v1` layer, whose optional child layer is its word table."""

    @property
    def inference_cache(self) -> InferenceCache:
        return get_shim(self.layer).inference_cache

    def encode(self, batch: Batch, is_train: bool) -> Encoding:
        keys, context_ids = self._compute_keys(batch)
        _, indices, word_rows = np.unique(keys, return_index=True, return_inverse=True)
        words = batch.get_texts(batch.word_indices[indices])
        dropout = get_dropout_rate(self.layer, is_train)
        if self.layer.layers:
            inputs = words, None if context_ids is None else context_ids[indices]
            vectors, _ = self.layer.layers[0](inputs, bool(dropout))
        else:
            vectors = self._get_pipeline_vectors(words, batch.vocab)
        embeddings, _ = self.layer((words, vectors, is_train, dropout), is_train)
        return Encoding(embeddings, word_rows)

    def update_vocabulary(self, docs: list[Doc]) -> None:
        get_shim(self.layer).module.update_vocabulary(count_words(docs))

    def index_words(self, batch: Batch) -> tuple[NDArray, WordLookup]:
        keys, context_ids = self._compute_keys(batch)

        def embed_selected(indices: NDArray) -> NDArray:
            words = batch.get_texts(batch.word_indices[indices])
            selected_ids = None if context_ids is None else context_ids[indices]
            return self.embed_words(words, batch.vocab, selected_ids)

        return keys, embed_selected

    def embed_words(
        self, words: list[str], vocab: Vocab, context_ids: NDArray | None = None
    ) -> NDArray:
        from ..runtime.words import RuntimeWordEncoder

        runtime = self.inference_cache.get_or_compute(
            "runtime", lambda: RuntimeWordEncoder(get_shim(self.layer).state)
        )
        if self.layer.layers:
            # The runtime has its own cache, so the layer's would only use memory.
            vectors = compute_table_vectors(self.layer.layers[0], words, context_ids)
            return runtime(words, vectors)
        return runtime(words, self._get_pipeline_vectors(words, vocab))

    def _compute_keys(self, batch: Batch) -> tuple[NDArray, NDArray | None]:
        """Return each word's key, and the table's context IDs that the keys include."""
        orths, context_ids = batch.orths[batch.word_indices], None
        if self.layer.layers:
            context_ids = find_context_ids(self.layer.layers[0], batch)
        if context_ids is None:
            return orths, None
        # The hashes of distinct words do not differ by as little as two context IDs.
        return orths + context_ids.astype(np.uint64), context_ids

    def _get_pipeline_vectors(self, words: list[str], vocab: Vocab) -> NDArray | None:
        if not (probe := self.layer.attrs.get(VECTOR_PROBE_ATTRIBUTE)):
            return None
        self.inference_cache.get_or_compute(
            "validated_vectors", lambda: validate_vectors(vocab, probe), vocab.vectors
        )
        return get_vectors(vocab, words)


def build_word_encoder(
    word_width: int = 64,
    shape_width: int = 16,
    characters: Literal["cnn", "lstm", "none"] = "cnn",
    character_width: int = 24,
    character_filters: int = 64,
    word_dropout: float = 2.0,
    use_vectors: bool | None = False,
    train_vectors: bool = False,
    vector_dropout: float = 0.05,
    prune_vectors: int = 0,
    max_words: int = 0,
    table: Model | None = None,
) -> Model:
    """Build `spacy_crf_ner.WordEncoder.v1`.

    Args:
        word_width: The width of the word embeddings.
        shape_width: The width of the shape embeddings.
        characters: The type of character encoder.
        character_width: The width of the character embeddings.
        character_filters: The output width of the character encoder.
        word_dropout: In training, a word with frequency `n` is replaced by the unknown
            word with probability `word_dropout / (word_dropout + n)`.
        use_vectors: Whether to use the pipeline's vectors. None uses them if present.
        train_vectors: Add the word embedding to the pretrained vector instead of
            concatenating them.
        vector_dropout: In training, the probability of zeroing a pretrained vector.
        prune_vectors: The number of the pipeline's vectors to keep, or 0 for all.
        max_words: The maximum vocabulary size, or 0 for no limit.
        table: A `WordTable.v1` or `PieceTable.v1` layer to use instead of the
            pipeline's vectors.

    Raises:
        CrfNerError: If both `table` and `use_vectors` are set.
    """
    if table and use_vectors:
        raise CrfNerError("The word encoder takes a table or use_vectors, not both.")
    settings = {
        "word_width": word_width,
        "shape_width": shape_width,
        "characters": characters,
        "character_width": character_width,
        "character_filters": character_filters,
        "word_dropout": word_dropout,
        "max_words": max_words,
        "train_vectors": train_vectors,
        "vector_dropout": vector_dropout,
    }
    layer = wrap_module(
        "word_encoder",
        "nn.words:WordEncoder",
        partial(_initialize_layer, settings, use_vectors, prune_vectors),
        prepare_state=sort_vocabularies,
    )
    layer.attrs[ENCODER_ATTRIBUTE] = WordLayerEncoder
    if table:
        layer.layers.append(table)
    return layer


def count_words(docs: Iterable[Doc]) -> Counter[str]:
    """Return the frequency of each non-whitespace token text in `docs`."""
    counts = Counter[str]()
    for batch in map(Batch, iter_batches(docs)):
        _, indices, _, frequencies = np.unique_all(batch.orths[batch.word_indices])
        # The vocabulary breaks ties by the order of first occurrence.
        order = indices.argsort()
        texts = batch.get_texts(batch.word_indices[indices[order]])
        for text, frequency in zip(texts, frequencies[order].tolist(), strict=True):
            counts[text] = counts.get(text, 0) + frequency
    return counts


def _initialize_layer(
    settings: dict[str, Any],
    use_vectors: bool | None,
    max_vector_count: int,
    layer: Model,
    X: list[Doc],
    Y: None = None,
) -> None:
    word_counts, vocab, vector_width = count_words(X), X[0].vocab, 0
    if layer.layers:
        vector_width = layer.layers[0].initialize().get_dim("nO")
    elif use_vectors or (use_vectors is None and vocab.vectors.size):
        probe = prepare_vectors(vocab, word_counts, max_vector_count)
        layer.attrs[VECTOR_PROBE_ATTRIBUTE] = probe
        vector_width = vocab.vectors_length
    else:
        layer.attrs.pop(VECTOR_PROBE_ATTRIBUTE, None)
    shim = get_shim(layer)
    shim.build_module(**settings, vector_width=vector_width)
    shim.module.update_vocabulary(word_counts)
    layer.set_dim("nO", shim.module.width, force=True)
