"""Applies a Thinc optimizer to torch parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from thinc.api import Optimizer
from torch import Tensor
from torch.optim.adamw import adamw

from ..nn.tensors import copy_to_device
from .dlpack import convert_to_array, convert_to_tensor

# Decay visits every row of a sparse parameter, so that of several steps is combined.
_SPARSE_DECAY_INTERVAL = 8


@torch.no_grad()
def apply_optimizer(
    optimizer: Optimizer, parameters: Mapping[Any, Any], rate_factor: float
) -> None:
    """Update `parameters` in place from their gradients.

    Args:
        optimizer: Holds the hyperparameters and the state.
        parameters: The parameters, by the key of their state in `optimizer`.
        rate_factor: The learning rate multiplier.
    """
    if _is_adamw(optimizer):
        dense_parameters = {}
        for key, parameter in parameters.items():
            if parameter.grad.is_sparse:
                _apply_sparse_adamw(optimizer, key, parameter, rate_factor)
            else:
                dense_parameters[key] = parameter
        if dense_parameters:
            _apply_fused_adamw(optimizer, dense_parameters, rate_factor)
        return
    for key, parameter in parameters.items():
        gradient = parameter.grad.to_dense()
        weights, gradient = map(convert_to_array, (parameter, gradient))
        updated, _ = optimizer(key, weights, gradient, lr_scale=rate_factor)
        parameter.copy_(convert_to_tensor(updated))


def _is_adamw(optimizer: Optimizer) -> bool:
    return (
        type(optimizer) is Optimizer
        and min(optimizer.b1, optimizer.b2) > 0
        and not optimizer.use_radam
        and (optimizer.L2_is_weight_decay or not optimizer.L2)
    )


def _apply_fused_adamw(
    optimizer: Any, parameters: Mapping[Any, Any], rate_factor: float
) -> None:
    """Run torch's fused kernel on all parameters, with Thinc's settings and state."""
    tensors = list(parameters.values())
    gradients = [tensor.grad for tensor in tensors]
    if optimizer.grad_clip:
        _clip_gradients(gradients, optimizer.grad_clip)
    step_counts = np.array([optimizer.nr_update[k] for k in parameters], np.float32)
    for key, tensor in parameters.items():
        optimizer.nr_update[key] += 1
        for moments in optimizer.mom1, optimizer.mom2:
            if key not in moments:
                moments[key] = torch.zeros_like(tensor)
    adamw(
        tensors,
        gradients,
        [optimizer.mom1[key] for key in parameters],
        [optimizer.mom2[key] for key in parameters],
        [],
        list(copy_to_device(step_counts, tensors[0].device)),
        fused=True,
        amsgrad=False,
        maximize=False,
        beta1=optimizer.b1,
        beta2=optimizer.b2,
        eps=optimizer.eps,
        lr=optimizer.learn_rate * rate_factor,
        weight_decay=optimizer.L2,
    )


def _apply_sparse_adamw(
    optimizer: Any, key: Any, parameter: Any, rate_factor: float
) -> None:
    """Run AdamW without momentum, so that other rows than the gradient's only decay.

    Momentum would spread the same total update of a row over the following steps.
    """
    gradient = parameter.grad.coalesce()
    (rows,), values = gradient.indices(), gradient.values()
    if optimizer.grad_clip:
        _clip_gradients([values], optimizer.grad_clip)
    if key not in optimizer.mom2:
        optimizer.mom2[key] = torch.zeros_like(parameter)
    optimizer.nr_update[key] += 1
    variances, learn_rate = optimizer.mom2[key], optimizer.learn_rate * rate_factor
    if optimizer.nr_update[key] % _SPARSE_DECAY_INTERVAL == 0:
        variances.mul_(optimizer.b2**_SPARSE_DECAY_INTERVAL)
        parameter.mul_((1 - learn_rate * optimizer.L2) ** _SPARSE_DECAY_INTERVAL)
    variances.index_add_(0, rows, values.square(), alpha=1 - optimizer.b2)
    bias_correction = 1 - optimizer.b2 ** optimizer.nr_update[key]
    scales = (variances.index_select(0, rows) / bias_correction).sqrt_() + optimizer.eps
    parameter.index_add_(0, rows, values / scales, alpha=-learn_rate)


def _clip_gradients(gradients: list[Tensor], max_norm: float) -> None:
    """Clip each gradient to `max_norm` separately, as Thinc does."""
    # torch documents the `_foreach` functions, although their names are private.
    norms = torch.stack(torch._foreach_norm(gradients))
    torch._foreach_mul_(gradients, (max_norm / norms).clamp(max=1.0).unbind())
