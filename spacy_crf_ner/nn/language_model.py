"""An auxiliary language modeling loss for the BiLSTM (Rei, 2017).

Most tokens are outside entities, so their tags carry little signal. Predicting the
adjacent word teaches word classes, which helps to recognize names that are not in the
training data. The softmax is over the target words of a group of tokens (in-batch
negatives), so there is no output vocabulary to learn, and the cost is linear.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .bfloat16 import pad_rows
from .tensors import gather_rows

_GROUP_SIZE = 128


class LanguageModelLoss(nn.Module):
    """Predicts each token's next and previous word from its two hidden states."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Linear(input_width, width + 1) for _ in range(2)
        )

    def forward(
        self,
        hidden_states: list[Tensor],
        embeddings: Tensor,
        word_rows: NDArray,
        lengths: NDArray,
        weight: float,
    ) -> tuple[Tensor, Tensor]:
        """Return the logits, and the gradient of their summed cross-entropy.

        The loss itself is not computed, because nothing reports it.

        Args:
            hidden_states: The forward and the backward states, each (tokens, width).
            embeddings: (unique_words, input_width).
            word_rows: (tokens,), each token's row in `embeddings`.
            lengths: (sequences,), the lengths of the concatenated sequences.
            weight: The multiplier of the gradient.
        """
        indices = np.delete(np.arange(len(word_rows)), lengths.cumsum() - 1)
        # A group is a stride through all sequences. The token count is rounded to whole
        # groups, by repeating the first tokens or by dropping the last.
        group_size = min(_GROUP_SIZE, len(indices))
        group_count = max(round(len(indices) / _GROUP_SIZE), 1)
        left = np.resize(indices, (group_size, group_count)).T
        right, embeddings = left + 1, pad_rows(embeddings)
        queries, keys = [], []
        for projection, states, sources, targets in zip(
            self.projections, hidden_states, (left, right), (right, left), strict=True
        ):
            queries.append(gather_rows(states, sources))
            keys.append(gather_rows(projection(embeddings).float(), word_rows[targets]))
        # The last column of a key is its word's bias.
        logits = nn.functional.pad(torch.cat(queries), (0, 1), value=1.0)
        logits = logits @ torch.cat(keys).mT
        gradient = logits.detach().softmax(2)
        gradient.diagonal(dim1=1, dim2=2).sub_(1)
        return logits, gradient.mul_(weight)


class AuxiliaryGradient(torch.autograd.Function):
    """An identity on `tensor` whose backward pass also gives `output` its gradient."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, output: Tensor, d_output: Tensor) -> Tensor:
        ctx.d_output = d_output
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, ctx.d_output, None
