"""The `span._.canonical_name` and `doc._.get_canonical_names` extensions.

Every call of `spacy.blank` imports this module, so the rules are imported lazily.
"""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from types import ModuleType

from spacy.tokens import Doc, Span

_EXTENSION_NAME = "canonical_name"
_METHOD_NAME = "get_canonical_names"


def register_extension() -> None:
    """Register each extension, unless the program has its own of that name."""
    if not Span.has_extension(_EXTENSION_NAME):
        Span.set_extension(_EXTENSION_NAME, getter=_get_canonical_name)
    if not Doc.has_extension(_METHOD_NAME):
        Doc.set_extension(_METHOD_NAME, method=_get_canonical_names)


def _get_canonical_name(span: Span) -> str:
    return _get_canonical_names(span.doc, [span])[0]


def _get_canonical_names(doc: Doc, spans: Iterable[Span]) -> list[str]:
    return _import_cache().get_canonical_names(doc, spans)


@cache
def _import_cache() -> ModuleType:
    # An import statement in the getter would take longer than the rest of a read.
    return import_module(".cache", __package__)
