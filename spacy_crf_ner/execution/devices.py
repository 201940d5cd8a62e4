"""Selects the CPU or a GPU as Thinc's current device."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from spacy.language import Language
from spacy.util import walk_dict
from thinc.api import (
    Config,
    get_current_ops,
    require_cpu,
    require_gpu,
    set_current_ops,
)

# `thinc.compat.torch` is None if torch is not installed.
from thinc.compat import has_cupy, torch

from ..errors import CrfNerError
from .loading import (
    PipelineSource,
    get_threshold_overrides,
    load_pipeline,
    read_pipeline_config,
)

logger = logging.getLogger(__name__)

_LARGE_ENCODER_PATTERN = re.compile("transformer|elmo", re.IGNORECASE)


@contextmanager
def use_device(gpu_id: int | None) -> Iterator[int]:
    """Activate a device, and restore the previous Thinc ops on exit.

    Args:
        gpu_id: A GPU index, or -1 for the CPU. None selects GPU 0 if it is usable,
            and otherwise the CPU.

    Yields:
        The index of the active GPU, or -1 for the CPU.

    Raises:
        CrfNerError: If `gpu_id` is the index of a GPU that is not usable.
    """
    previous_ops = get_current_ops()
    try:
        yield _activate_device(gpu_id)
    finally:
        set_current_ops(previous_ops)


@contextmanager
def load_for_tagging(model: PipelineSource, gpu_id: int | None) -> Iterator[Language]:
    """Load `model` for inference, and keep its device active until exit.

    Args:
        model: The pipeline. If `gpu_id` is None, a `Language` is used without copying.
        gpu_id: As for `use_device`, except that None selects a GPU only for a pipeline
            with a transformer or ELMo encoder.
    """
    if gpu_id is None and isinstance(model, Language):
        yield model
        return
    # The word cache exists only on the CPU, so a small model is no faster on a GPU.
    if gpu_id is None and not has_large_encoder(read_pipeline_config(model)):
        gpu_id = -1
    with use_device(gpu_id):
        if isinstance(model, Language):
            yield load_pipeline(model, get_threshold_overrides(model))
        else:
            yield load_pipeline(model)


def has_large_encoder(config: Config) -> bool:
    """Return whether `config` has a transformer or ELMo encoder."""
    return any(
        path[-1] == "@architectures" and _LARGE_ENCODER_PATTERN.search(name)
        for path, name in walk_dict(config)
    )


def _activate_device(gpu_id: int | None) -> int:
    """Activate the device for `gpu_id`, and return its index, or -1 for the CPU."""
    fallback_reason = ""
    use_gpu = torch and torch.cuda.is_available() if gpu_id is None else gpu_id >= 0
    if use_gpu:
        index = gpu_id or 0
        error = " ".join(_iter_gpu_setup_errors(index)) or _try_activate_gpu(index)
        if not error:
            logger.info(f"Device: GPU {index} ({torch.cuda.get_device_name(index)}).")
            return index
        if gpu_id is not None:
            raise CrfNerError(f"Can't use GPU {gpu_id}. {error}")
        fallback_reason = f" The GPU can't be used. {error}"
    require_cpu()
    logger.info(f"Device: CPU.{fallback_reason}")
    return -1


def _iter_gpu_setup_errors(gpu_id: int) -> Iterator[str]:
    """Yield every unmet requirement with its fix, so that all are reported at once."""
    if not torch:
        yield "torch is not installed. Run: pip install torch"
    elif torch.version.cuda is None:
        yield (
            "This build of torch is for CPUs only. Run: pip install --force-reinstall "
            "torch (from an index that has CUDA builds)."
        )
    elif gpu_id >= (gpu_count := torch.cuda.device_count()):
        yield f"torch detects {gpu_count} GPUs. Check the driver with nvidia-smi."
    if not has_cupy:
        yield f"CuPy is not installed. Run: {_get_cupy_install_command()}"


def _try_activate_gpu(gpu_id: int) -> str | None:
    """Activate the GPU and run a smoke test. Return an error message on failure."""
    from ..layers.dlpack import convert_to_array, convert_to_tensor

    try:
        require_gpu(gpu_id)
        # Smoke-test the conversion to and from torch, and CuPy's kernel compilation.
        array = convert_to_array(convert_to_tensor(get_current_ops().alloc1f(2)))
        (array + 1).sum().item()
    except Exception as error:  # CuPy's exception type varies by failure.
        return f"CuPy failed ({error}). Run: {_get_cupy_install_command()}"
    return None


def _get_cupy_install_command() -> str:
    cuda_version = torch and torch.version.cuda or "13"
    return f"pip install cupy-cuda{cuda_version.split('.')[0]}x"
