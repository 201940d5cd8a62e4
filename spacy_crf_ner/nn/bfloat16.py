"""bfloat16 matrix multiplication for any torch network, where the hardware has it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad
from torch.overrides import TorchFunctionMode

# Narrower layers, such as the emission layer, take too little time to benefit.
MIN_BFLOAT16_WIDTH = 256
_ROW_MULTIPLE = 32
_CPU_CAPABILITIES = "avx512_bf16", "amx_bf16", "bf16"


def supports_bfloat16(device: torch.device) -> bool:
    """Whether `device` has native bfloat16 kernels. Emulated ones are slow."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # The CPU kernels come from oneDNN, which macOS builds of torch lack.
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return any(map(torch.cpu.get_capabilities().get, _CPU_CAPABILITIES))


def pad_rows(matrix: Tensor) -> Tensor:
    """Under CPU autocast, convert `matrix` to bfloat16 and append rows of zeros.

    oneDNN compiles a kernel for each new shape, which takes longer than the product.
    """
    if not torch.is_autocast_enabled("cpu"):
        return matrix
    return pad(matrix.bfloat16(), (0, 0, 0, -len(matrix) % _ROW_MULTIPLE))


class Bfloat16LinearMode(TorchFunctionMode):
    """An inference context in which wide linear layers multiply in bfloat16.

    Unlike `torch.autocast`, it casts each weight once and returns float32 outputs,
    which NumPy can represent.
    """

    def __init__(self) -> None:
        super().__init__()
        self._bfloat16_weights: dict[Tensor, Tensor] = {}

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        function = self._apply_linear if func is linear else func
        return function(*args, **kwargs or {})

    def _apply_linear(
        self, input: Tensor, weight: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        if weight not in self._bfloat16_weights:
            if not _benefits_from_bfloat16(weight):
                return linear(input, weight, bias)
            self._bfloat16_weights[weight] = weight.detach().bfloat16()
        bias = None if bias is None else bias.bfloat16()
        output = linear(input.bfloat16(), self._bfloat16_weights[weight], bias)
        return output.to(input.dtype)


def _benefits_from_bfloat16(weight: Tensor) -> bool:
    return (
        # Other tensors are recreated on each call, so caching them would leak memory.
        isinstance(weight, torch.nn.Parameter)
        and weight.dtype == torch.float32
        and min(weight.shape) >= MIN_BFLOAT16_WIDTH
        and supports_bfloat16(weight.device)
    )
