"""Imports of optional dependencies, with installation instructions on failure."""

import sys
from importlib import import_module
from typing import Any

from .errors import CrfNerError

# Maps each extra that is empty on Python 3.15 to the library without a 3.15 build.
_LIBRARIES_REQUIRING_3_14 = {
    "int8": "ONNX Runtime",
    "elmo": "h5py",
    "ray": "Ray",
    "presidio": "Presidio",
}


def import_extra(module: str, extra: str) -> Any:
    """Import and return `module`, which the packaging extra `extra` installs.

    Raises:
        CrfNerError: If it is not installed. The message has the pip command.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f"This feature requires {error.name}, from the {extra!r} extra."
        library = _LIBRARIES_REQUIRING_3_14.get(extra)
        if library and sys.version_info >= (3, 15):
            message += (
                f" That extra needs Python 3.14, because {library} has no build for "
                "later versions."
            )
        raise CrfNerError(
            f'{message} In a checkout of spacy-crf-ner, run: pip install ".[{extra}]"'
        ) from None


def import_torch() -> Any:
    """Import and return torch, which an inference-only installation may lack.

    Raises:
        CrfNerError: If it is not installed.
    """
    try:
        return import_module("torch")
    except ModuleNotFoundError:
        raise CrfNerError(
            "This feature requires torch. Only CPU inference with a word encoder works "
            "without it. Run: pip install torch"
        ) from None
