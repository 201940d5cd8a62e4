"""An embedding matrix whose vocabulary grows with the training data."""

from collections.abc import Mapping

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from .tensors import copy_to_device

_MIN_CAPACITY = 64


class GrowableEmbedding(nn.Module):
    """Embeds string keys. ID 0 is the unknown key, and its embedding is all zeros.

    Args:
        counts: The training frequency of each key, in the order of their IDs.
        width: The embedding width.
        init_std: The standard deviation of a new key's embedding.
        is_sparse: Whether the gradient is a sparse tensor on a CPU, where updating
            every row of a large vocabulary would dominate a step.
    """

    def __init__(
        self,
        *,
        counts: Mapping[str, int],
        width: int,
        init_std: float = 0.0,
        is_sparse: bool = False,
    ) -> None:
        super().__init__()
        self.init_std, self.is_sparse = init_std, is_sparse
        self.counts: dict[str, int] = {}
        self.ids: dict[str, int] = {}
        self.weight = nn.Parameter(torch.zeros(1, width))
        self.add_keys(counts)

    def add_keys(self, counts: Mapping[str, int]) -> None:
        """Assign an ID and an embedding to each key of `counts` that has none."""
        new_keys = [key for key in counts if key not in self.ids]
        if not new_keys:
            return
        for key in new_keys:
            self.counts[key] = counts[key]
            self.ids[key] = len(self.ids) + 1
        # Capacity grows geometrically, because each resize resets the optimizer state.
        capacity = _MIN_CAPACITY
        while capacity <= len(self.ids):
            capacity += capacity // 8
        if (new_row_count := capacity - len(self.weight)) > 0:
            previous = self.weight
            new_rows = previous.new_empty(new_row_count, previous.shape[1]).normal_()
            weight = torch.cat([previous.detach(), new_rows * self.init_std])
            self.weight = nn.Parameter(weight)
            if previous.grad is not None:
                padding = 0, 0, 0, new_row_count
                self.weight.grad = functional.pad(previous.grad.to_dense(), padding)

    def forward(self, ids: NDArray) -> Tensor:
        """Return the embeddings of `ids`, with shape (*ids.shape, width)."""
        if not self.weight.numel():
            # CUDA's embedding backward kernel does not support a width of 0.
            return self.weight.new_zeros((*ids.shape, 0))
        indices = copy_to_device(ids, self.weight.device)
        is_sparse = self.is_sparse and self.weight.is_cpu
        return functional.embedding(indices, self.weight, 0, sparse=is_sparse)
