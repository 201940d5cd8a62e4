"""Imports spaCy for a command, without the libraries that its pipeline does not use.

Thinc imports torch if it is installed, and spaCy imports every plugin that provides a
factory. Together they take several times as long as the rest of a short command. Only
the command line skips them, because it owns its process. Its workers do too, if a
command calls these functions through `set_up_process_tree`.
"""

import gc
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import CrfNerError
from ..execution.model_paths import CONFIG_FILE, find_model_directory
from ..garbage_collection import pause_garbage_collection
from ..training.builtin_configs import list_builtin_configs

# The optional libraries that Thinc imports, and that only a network's layers use.
_THINC_BACKENDS = "torch", "cupy", "h5py"
# Numba and smart_open import these for features that no command uses.
_UNUSED_INTEGRATIONS = "coverage", "cffi", "scipy.linalg", "boto3"
_READER_MODULES = ("smart_open",)
_KERNEL_MODULES = ("spacy_crf_ner.jit.numba_internals",)
_PLUGIN_GROUP = "spacy_factories"
_FACTORY_NAME = "crf_ner"
# The architectures that need no plugin, and no torch for inference on a CPU.
_WORD_ARCHITECTURES = {
    f"spacy_crf_ner.{name}.v1"
    for name in ("Tagger", "WordEncoder", "WordTable", "PieceTable")
}
_BUILTIN_FUNCTION_PREFIXES = "spacy.", "spacy_crf_ner.", "Adam."


def import_spacy_for_tagging(model: str, gpu_id: int | None) -> None:
    """Import spaCy for a command that runs `model` without training it."""
    is_minimal = _is_word_model(model) and (gpu_id is None or gpu_id < 0)
    _import_libraries(is_minimal, _THINC_BACKENDS, _READER_MODULES + _KERNEL_MODULES)


def import_spacy_for_reading(lang: str) -> None:
    """Import spaCy for a command that only tokenizes, in `lang` or "auto"."""
    _import_libraries(_is_builtin_language(lang), _THINC_BACKENDS, _READER_MODULES)


def import_spacy_for_training(
    config: str | None,
    lang: str,
    overrides: Mapping[str, Any],
    *,
    base_model: str | None = None,
    has_other_models: bool = False,
) -> None:
    """Import spaCy for a command that trains.

    Args:
        config: The config's name or path, or None for the default.
        lang: A spaCy language code, or "auto".
        overrides: Config overrides. A string value may name a pipeline or a function.
        base_model: The pipeline to fine-tune, if any.
        has_other_models: Whether the command loads vectors or a transformer.
    """
    config_path = list_builtin_configs().get(config or "")
    is_minimal = bool(
        not has_other_models
        and (config is None or (config_path and _is_word_config(config_path)))
        and (base_model is None or _is_word_model(base_model))
        and _is_builtin_language(lang)
        and all(isinstance(value, int | float) for value in overrides.values())
    )
    _import_libraries(is_minimal, (), _READER_MODULES + _KERNEL_MODULES)


@pause_garbage_collection()
def _import_libraries(
    is_minimal: bool, unused_backends: Iterable[str], modules: Iterable[str]
) -> None:
    """Import spaCy, and exclude the imported objects from garbage collection.

    Args:
        is_minimal: Whether the command runs only code of spaCy and of this package.
            Otherwise nothing is skipped.
        unused_backends: The libraries to hide from Thinc.
        modules: Modules to import now, without `_UNUSED_INTEGRATIONS`.
    """
    # A program that has imported Thinc, such as a test runner, owns the process.
    if "thinc" in sys.modules:
        return
    _index_entry_points(with_plugins=not is_minimal)
    with _hide_modules(unused_backends if is_minimal else ()):
        import_module("spacy")
    with _hide_modules(_UNUSED_INTEGRATIONS):
        for name in modules if is_minimal else ():
            import_module(name)
    gc.freeze()


def _index_entry_points(*, with_plugins: bool) -> None:
    """Group the entry points by registry, with or without other packages' factories.

    Without the index, srsly scans every entry point at each msgpack call.
    """
    import catalogue

    groups = defaultdict(list)
    for entry_point in catalogue.AVAILABLE_ENTRY_POINTS:
        is_plugin = entry_point.group == _PLUGIN_GROUP
        if with_plugins or not is_plugin or entry_point.name == _FACTORY_NAME:
            groups[entry_point.group].append(entry_point)
    catalogue.AVAILABLE_ENTRY_POINTS = groups  # type: ignore[assignment]


@contextmanager
def _hide_modules(names: Iterable[str]) -> Iterator[None]:
    """Make the import of each of `names` raise `ImportError` within the block."""
    hidden: dict[str, Any] = {name: None for name in names if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def _is_word_model(model: str) -> bool:
    try:
        directory = find_model_directory(model)
    except CrfNerError:
        return False
    return directory is not None and _is_word_config(directory / CONFIG_FILE)


def _is_word_config(path: Path) -> bool:
    """Return whether a config has only word encoders and built-in functions."""
    from confection import Config

    try:
        config = Config().from_disk(path, interpolate=False)
        return _is_builtin_language(config["nlp"]["lang"]) and _is_builtin(config)
    except Exception:  # Loading the pipeline reports the error.
        return False


def _is_builtin(value: object, key: str = "") -> bool:
    if isinstance(value, dict):
        return all(_is_builtin(item, item_key) for item_key, item in value.items())
    if key == "@architectures":
        return value in _WORD_ARCHITECTURES
    if key.startswith("@"):
        return str(value).startswith(_BUILTIN_FUNCTION_PREFIXES)
    return key != "source" and (key != "factory" or value == _FACTORY_NAME)


def _is_builtin_language(lang: str) -> bool:
    origin = getattr(find_spec("spacy"), "origin", "")
    return lang == "auto" or Path(origin).with_name("lang").joinpath(lang).is_dir()
