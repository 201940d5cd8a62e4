"""The NumPy implementation of `nn.words.WordEncoder`, for inference."""

import numpy as np
from numpy.typing import NDArray

from ..tokens.features import (
    build_character_table,
    encode_characters,
    extract_word_features,
    look_up_ids,
    normalize_vectors,
    select_embedding_parts,
)
from . import kernels
from .layers import BiLSTM, StateArrays
from .module_state import ModuleState
from .vocabulary import hash_words


class RuntimeWordEncoder:
    """Embeds words with the weights of a trained `WordEncoder`."""

    def __init__(self, state: ModuleState) -> None:
        self._settings, arrays = state
        self._word_ids = _assign_ids(self._settings["hashed_word_counts"])
        self._word_embeddings = arrays["words.weight"]
        self._shape_embeddings = arrays["shapes"]
        self._characters: _CharacterCNN | _CharacterLSTM | None = None
        if counts := self._settings.get("character_counts"):
            is_lstm = self._settings.get("characters") == "lstm"
            encoder_class = _CharacterLSTM if is_lstm else _CharacterCNN
            self._characters = encoder_class(arrays, _assign_ids(counts))

    def __call__(self, words: list[str], vectors: NDArray | None) -> NDArray:
        """Return (words, width) embeddings, given any pretrained `vectors`."""
        characters = self._characters
        normalized_words, keys, shape_ids = extract_word_features(
            words, characters.character_ids if characters else None
        )
        word_ids = look_up_ids(self._word_ids, hash_words(keys))
        parts = select_embedding_parts(
            self._settings,
            self._word_embeddings.take(word_ids, axis=0),
            self._shape_embeddings.take(shape_ids, axis=0),
            characters and characters(normalized_words),
            None if vectors is None else normalize_vectors(vectors),
        )
        return np.concatenate(parts, axis=1)


class _CharacterCNN:
    def __init__(self, arrays: StateArrays, character_ids: dict[str, int]) -> None:
        self.character_ids = character_ids
        self._id_table = build_character_table(character_ids)
        embeddings = arrays["characters.embedding.weight"]
        filters = arrays["characters.filters.weight"].reshape(-1, 3, len(embeddings.T))
        # (characters, trigram position, filters): the precomputed filter responses.
        self._responses = np.einsum("ce,fpe->cpf", embeddings, filters, order="C")
        self._responses[:, 0] += arrays["characters.filters.bias"]

    def __call__(self, words: list[str]) -> NDArray:
        output = np.zeros((len(words), self._responses.shape[2]), np.float32)
        ids, lengths = encode_characters(self._id_table, words, add_boundaries=True)
        kernels.apply_character_cnn(self._responses, ids, lengths, output)
        return output


class _CharacterLSTM:
    def __init__(self, arrays: StateArrays, character_ids: dict[str, int]) -> None:
        self.character_ids = character_ids
        self._lstm = BiLSTM(
            arrays, "characters.forward_lstm", "characters.backward_lstm"
        )
        self._projections = self._lstm.input_projection(
            arrays["characters.embedding.weight"]
        )

    def __call__(self, words: list[str]) -> NDArray:
        ids, lengths = encode_characters(
            self.character_ids, words, add_boundaries=False
        )
        offsets = np.append(0, lengths.cumsum())
        states = self._lstm(self._projections, ids, offsets)
        forward_width = self._lstm.forward_size
        forward_states = states[offsets[1:] - 1, :forward_width]
        backward_states = states[offsets[:-1], forward_width:]
        return np.hstack([forward_states, backward_states])


def _assign_ids(counts: dict[str, int]) -> dict[str, int]:
    return {key: key_id for key_id, key in enumerate(counts, 1)}
