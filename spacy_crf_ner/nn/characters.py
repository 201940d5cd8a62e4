"""Character-level word encoders: a CNN and a BiLSTM."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..tokens.features import WORD_BOUNDARY, encode_characters
from .embedding import GrowableEmbedding
from .recurrent import run_bilstm
from .tensors import copy_to_device, gather_rows


class _CharacterEncoder(nn.Module):
    def __init__(self, counts: Mapping[str, int], width: int) -> None:
        super().__init__()
        self.embedding = GrowableEmbedding(
            counts=counts or {WORD_BOUNDARY: 1}, width=width, init_std=1.0
        )


class CharacterCNN(_CharacterEncoder):
    """A convolution over character trigrams, max-pooled over each word."""

    def __init__(
        self, *, counts: Mapping[str, int], width: int, output_width: int
    ) -> None:
        super().__init__(counts, width)
        self.filters = nn.Linear(3 * width, output_width)

    def forward(self, words: list[str]) -> Tensor:
        """Return one vector per word, with shape (words, output_width)."""
        character_ids, lengths = encode_characters(
            self.embedding.ids, words, add_boundaries=True
        )
        if self.filters.weight.is_cpu:
            return self._pool_on_cpu(character_ids, lengths)
        return self._pool_with_torch(character_ids, lengths)

    def _pool_on_cpu(self, character_ids: NDArray, lengths: NDArray) -> Tensor:
        """Apply the filters once to each distinct character, and sum the responses."""
        from .cpu_character_cnn import PooledConvolution

        alphabet, indices = np.unique_inverse(character_ids)
        weights = self.filters.weight.unflatten(1, (3, -1))
        responses = torch.einsum("aw,fpw->apf", self.embedding(alphabet), weights)
        responses = responses + self.filters.bias / 3
        return PooledConvolution.apply(responses, indices, lengths)

    def _pool_with_torch(self, character_ids: NDArray, lengths: NDArray) -> Tensor:
        word_indices = np.arange(len(lengths)).repeat(lengths)
        centers = np.arange(len(word_indices)) + word_indices + 1
        trigrams = character_ids[centers[:, None] + np.array([-1, 0, 1])]
        activations = self.filters(self.embedding(trigrams).flatten(1))
        index = copy_to_device(word_indices, activations.device)[:, None]
        # Including the initial zeros in the maximum also applies a ReLU.
        zeros = activations.new_zeros(len(lengths), activations.shape[1])
        return zeros.scatter_reduce(
            0, index.expand_as(activations), activations, "amax"
        )


class CharacterLSTM(_CharacterEncoder):
    """The final hidden states of a BiLSTM over each word's characters."""

    def __init__(
        self, *, counts: Mapping[str, int], width: int, output_width: int
    ) -> None:
        super().__init__(counts, width)
        self.forward_lstm = nn.LSTM(width, output_width - output_width // 2)
        self.backward_lstm = nn.LSTM(width, output_width // 2)

    def forward(self, words: list[str]) -> Tensor:
        """Return one vector per word, with shape (words, output_width)."""
        character_ids, lengths = encode_characters(
            self.embedding.ids, words, add_boundaries=False
        )
        alphabet, indices = np.unique_inverse(character_ids)
        forward_states, backward_states = run_bilstm(
            (self.forward_lstm, self.backward_lstm),
            self.embedding(alphabet),
            indices[:, None],
            lengths,
        )
        ends = lengths.cumsum()
        final_states = [
            gather_rows(forward_states, ends - 1),
            gather_rows(backward_states, ends - lengths),
        ]
        return torch.cat(final_states, dim=1)


CHARACTER_ENCODERS = {"cnn": CharacterCNN, "lstm": CharacterLSTM}
