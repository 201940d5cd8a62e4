"""Tensor operations that several modules share."""

import torch
from numpy.typing import NDArray
from torch import Tensor


def copy_to_device(array: NDArray, device: torch.device) -> Tensor:
    """Return `array` as a tensor on `device`, without waiting for queued kernels.

    CUDA stages pageable memory before the call returns, so `array` may be reused.
    """
    return torch.from_numpy(array).to(device, non_blocking=True)


def gather_rows(source: Tensor, indices: NDArray) -> Tensor:
    """Return `source[indices]`, using `index_select` for its faster backward pass."""
    flat_indices = copy_to_device(indices.ravel(), source.device)
    return source.index_select(0, flat_indices).unflatten(0, indices.shape)


def apply_dropout(values: Tensor, rate: float) -> Tensor:
    """Apply inverted dropout with probability `rate`."""
    if not rate:
        return values
    if not values.is_cpu:
        return torch.nn.functional.dropout(values, rate)
    # On a CPU, sampling dominates. Each 64-bit sample is therefore used as four.
    samples = torch.empty(-(-values.numel() // 4), dtype=torch.int64, device="cpu")
    samples = samples.random_(-(2**63), None).view(torch.int16)[: values.numel()]
    is_kept = samples.view_as(values).ge_(min(round(rate * 2**16), 2**16 - 1) - 2**15)
    return values * is_kept.to(values.dtype).div_(1 - rate)
