"""A spaCy component that finds named entities with a neural CRF.

spaCy finds the component through entry points, so `nlp.add_pipe("crf_ner")` needs no
import. Each command is also a function of this package. It is imported on first
use, because every `spacy.blank` imports this package.
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "CrfNerError",
    "__version__",
    "audit",
    "convert",
    "distill",
    "evaluate",
    "load",
    "quantize",
    "tag",
    "train",
]

from .about import __version__
from .errors import CrfNerError

if TYPE_CHECKING:
    from spacy.language import Language

    from .api.audit import audit
    from .api.convert import convert
    from .api.distill import distill
    from .api.evaluate import evaluate
    from .api.quantize import quantize
    from .api.tag import tag
    from .api.train import train
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".api.{name}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load(
    name: str = "english", *, lang: str | None = None, **overrides: Any
) -> Language:
    """Load a pretrained pipeline. `spacy.load("spacy_crf_ner")` calls this function.

    Args:
        name: "english", "english_fine" or "multilingual".
        lang: A spaCy language code. The pipeline gets that language's class and
            tokenizer rules, and the same weights.
        **overrides: Keyword arguments of `spacy.load`, such as `config`.

    Raises:
        CrfNerError: If no pretrained model has this name, or `lang` is unknown.
    """
    from .execution.pretrained_pipelines import load_pretrained_pipeline
    from .pretrained import get_pretrained_model

    return load_pretrained_pipeline(get_pretrained_model(name), lang, **overrides)


# The calling program configures log handlers.
logging.getLogger(__name__).addHandler(logging.NullHandler())
