"""The NumPy implementation of `nn.head.Head`, for context-free encoders.

The first layer's input projection then depends only on the word. It is cached, so a
word that has been seen before costs only the recurrent step.
"""

import mmap
import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .kernels import intern_keys
from .layers import BiLSTM, Linear
from .module_state import ModuleState

MAX_CACHE_BYTES = 128 * 2**20

# Returns the (words, input_width) embeddings of the words at the given indices.
type WordLookup = Callable[[NDArray], NDArray]


class RuntimeHead:
    """Computes emissions on a CPU. It is thread-safe and starts no threads.

    Args:
        state: The state of a trained `Head`.
        match_features: The gazetteer's feature matrix, if the head uses one.
    """

    def __init__(
        self, state: ModuleState, match_features: NDArray | None = None
    ) -> None:
        settings, arrays = state
        allow_quantization = settings.get("mixed_precision", False)
        self._lstms = [
            BiLSTM(
                arrays, f"forward_lstms.{i}", f"backward_lstms.{i}", allow_quantization
            )
            for i in range(settings["depth"])
        ]
        self._linears = [
            Linear(arrays[f"{name}.weight"], arrays[f"{name}.bias"], allow_quantization)
            for name in ("hidden", "output")
            if f"{name}.weight" in arrays
        ]
        self.tag_count = self._linears[-1].output_width
        self._input_layer = (
            self._lstms[0].input_projection if self._lstms else self._linears[0]
        )
        before, after = np.pad(
            arrays["line_break_embeddings"], [(0, 0), (1, 0), (0, 0)]
        )
        feature_vectors = (before[:, None] + after).reshape(-1, after.shape[1])
        if "gazetteer_embeddings" in arrays:
            match_vectors = match_features @ arrays["gazetteer_embeddings"]
            feature_vectors = np.vstack(match_vectors[:, None] + feature_vectors)
        projections = self._input_layer(feature_vectors)
        # Subtract the bias, which word projections already include. Row 0 equals the
        # bias, because it is the projection of a zero vector.
        self._feature_projections = projections - projections[0]
        self._lock = threading.Lock()
        self._cached_count = 0
        self._hash_slots: NDArray
        self._allocate_cache(0)

    def __call__(
        self,
        keys: NDArray,
        look_up_words: WordLookup,
        feature_ids: NDArray,
        offsets: NDArray,
    ) -> NDArray:
        """Return the emissions, with shape (tokens, tag_count).

        Args:
            keys: (tokens,), an unsigned 64-bit identifier of each token's word.
            look_up_words: Embeds the words that are not in the cache, by token index.
            feature_ids: (tokens,), each token's line break ID plus its gazetteer match
                ID times the number of line break IDs.
            offsets: (sequences + 1,), the start of each sequence, then the total.
        """
        projections, rows = self.project_words(keys, look_up_words)
        if self._lstms:
            features = self._feature_projections, feature_ids
            states = self._lstms[0](projections, rows, offsets, features)
            for lstm in self._lstms[1:]:
                states = lstm(
                    lstm.input_projection(states), np.arange(len(states)), offsets
                )
            outputs = self._linears[0](states)
        else:
            outputs = projections[rows] + self._feature_projections[feature_ids]
        if len(self._linears) == 2:
            hidden_layer, output_layer = self._linears
            np.maximum(outputs, 0, out=outputs)
            outputs = output_layer(outputs[:, : hidden_layer.output_width])
        return outputs[:, : self.tag_count]

    def project_words(
        self, keys: NDArray, look_up_words: WordLookup
    ) -> tuple[NDArray, NDArray]:
        """Return the cached input projections, and each key's row in them."""
        rows = np.empty(len(keys), np.int64)
        with self._lock:
            if self._cached_count + len(keys) > len(self._cached_keys):
                self._allocate_cache(len(keys))
            start = self._cached_count
            # Mark the cache as full until the new rows are written, so that the next
            # call reallocates the cache after an exception.
            self._cached_count = len(self._cached_keys)
            end = intern_keys(keys, self._hash_slots, self._cached_keys, start, rows)
            if end > start:
                (new_tokens,) = (rows >= start).nonzero()
                indices = np.empty(end - start, np.int64)
                indices[rows[new_tokens] - start] = new_tokens
                embeddings = look_up_words(indices)
                self._input_layer(embeddings, self._word_projections[start:end])
            self._cached_count = end
            return self._word_projections, rows

    def _allocate_cache(self, min_capacity: int) -> None:
        # The arrays are replaced, because another thread may be reading the old ones.
        row_bytes = self._feature_projections[0].nbytes
        capacity = MAX_CACHE_BYTES // row_bytes
        capacity = max(capacity, min_capacity + capacity // 2, 1)
        # NumPy would request huge pages. In a virtual machine, the first write to those
        # can take several times as long as computing the projections.
        buffer = mmap.mmap(-1, capacity * row_bytes, access=mmap.ACCESS_COPY)
        self._word_projections = np.ndarray(
            (capacity, self._input_layer.padded_width), np.float32, buffer
        )
        self._cached_keys, self._cached_count = np.empty(capacity, np.uint64), 0
        self._hash_slots = np.zeros(2 ** capacity.bit_length() * 2, np.int32)
