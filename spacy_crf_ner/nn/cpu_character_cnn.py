"""A differentiable character CNN for CPUs. Import this lazily: it loads Numba."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..runtime.kernels import apply_character_cnn
from ..runtime.training_kernels import backpropagate_character_cnn


class PooledConvolution(torch.autograd.Function):
    """`runtime.kernels.apply_character_cnn` with a ReLU, for torch's autograd."""

    @staticmethod
    def forward(
        ctx: Any, responses: Tensor, character_ids: NDArray, lengths: NDArray
    ) -> Tensor:
        maxima = np.zeros((len(lengths), responses.shape[2]), np.float32)
        array = responses.contiguous().numpy(force=True)
        ctx.arguments = array, character_ids, lengths, maxima
        apply_character_cnn(*ctx.arguments)
        return torch.from_numpy(maxima)

    @staticmethod
    def backward(ctx: Any, d_maxima: Tensor) -> tuple[Tensor, None, None]:
        d_responses = np.zeros_like(ctx.arguments[0])
        scratch = np.empty(d_maxima.shape[1], np.float32)
        backpropagate_character_cnn(
            *ctx.arguments, d_maxima.numpy().copy(), scratch, d_responses
        )
        return torch.from_numpy(d_responses), None, None
