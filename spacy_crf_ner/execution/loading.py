"""Resolves a `model` argument to a spaCy pipeline, and loads it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import spacy
from spacy.language import Language
from spacy.util import get_package_path, is_package, load_config
from thinc.api import Config

from ..errors import CrfNerError, summarize_error
from ..files import StrPath
from ..pipeline.lookup import get_recognizers
from ..pretrained import PRETRAINED_MODELS, PretrainedModel
from .model_paths import (
    CONFIG_FILE,
    UNFINISHED,
    find_finished_model,
    find_model_directory,
    find_pretrained_by_name,
)

logger = logging.getLogger(__name__)

# A loaded pipeline, a pipeline directory, the output directory of a training run, or
# the name of a pretrained model or of an installed package.
type PipelineSource = Language | StrPath


def load_pipeline(
    model: PipelineSource, overrides: Mapping[str, Any] = {}, *, quiet: bool = False
) -> Language:
    """Load a new pipeline on the current device.

    Logs a warning if `model` is a checkpoint of an unfinished training run.

    Args:
        model: The pipeline to load. A `Language` is copied, not modified.
        overrides: Config overrides, keyed by dotted name.
        quiet: Skip the warning, for a command that has already loaded `model`.

    Raises:
        CrfNerError: If `model` is missing or corrupt, or if it is an output directory
            with both an unfinished `model-best` and a finished `model-previous`.
    """
    if isinstance(model, Language):
        with TemporaryDirectory() as directory:
            model.to_disk(directory)
            return load_pipeline(directory, overrides)
    with _wrap_load_errors(model):
        nlp = spacy.load(_resolve_source(model), config=dict(overrides))
    if not quiet and is_unfinished(model):
        _log_unfinished_warning(_get_pipeline_directory(model))
    return nlp


def read_pipeline_config(model: PipelineSource) -> Config:
    """Return the config of `model` without loading its weights.

    Raises:
        CrfNerError: Under the same conditions as `load_pipeline`.
    """
    if isinstance(model, Language):
        return model.config
    with _wrap_load_errors(model):
        return load_config(_get_pipeline_directory(model) / CONFIG_FILE)


def list_pipeline_files(model: PipelineSource) -> list[Path]:
    """Return the files and directories that `load_pipeline(model)` reads."""
    if isinstance(model, Language):
        return []
    components = read_pipeline_config(model).get("components", ())
    directory = _get_pipeline_directory(model)
    names = CONFIG_FILE, "meta.json", "tokenizer", "vocab", *components
    return [directory / name for name in names]


def get_pipeline_name(model: PipelineSource) -> str:
    """Return the name of `model` for messages and reports."""
    if isinstance(model, Language):
        return f"{model.lang}_{model.meta['name']}"
    return str(model)


def get_threshold_overrides(nlp: Language) -> dict[str, float]:
    """Return the config overrides that give a copy of `nlp` its current thresholds.

    A threshold that is set after loading is in neither the config nor the saved data.
    """
    return {
        f"components.{recognizer.name}.threshold": recognizer.threshold
        for recognizer in get_recognizers(nlp)
    }


def is_unfinished(model: PipelineSource) -> bool:
    """Return whether `model` is a checkpoint of an unfinished training run."""
    if isinstance(model, Language):
        return False
    return (_get_pipeline_directory(model) / UNFINISHED).exists()


def find_pretrained_source(model: PipelineSource) -> PretrainedModel | None:
    """Return the pretrained model that `model` names, if any."""
    return None if isinstance(model, Language) else find_pretrained_by_name(model)


def _resolve_source(model: StrPath) -> Path | str:
    """Return the pipeline directory or the package name that `model` refers to."""
    if directory := find_model_directory(model):
        return directory
    if not is_package(package := str(model)):
        raise CrfNerError(
            f"There is no directory or installed pipeline named '{model}'. The "
            f"pretrained models are: {', '.join(PRETRAINED_MODELS)}."
        )
    return package


def _log_unfinished_warning(checkpoint: Path) -> None:
    message = (
        f"{checkpoint} is from a training run that was interrupted or is still "
        "running, so it may be undertrained."
    )
    if finished := find_finished_model(checkpoint):
        message += f" The last finished model is {finished}."
    logger.warning(f"{message} To accept it as it is, delete {checkpoint / UNFINISHED}")


def _get_pipeline_directory(model: StrPath) -> Path:
    """Return the directory that contains the `config.cfg` of `model`."""
    if isinstance(source := _resolve_source(model), Path):
        return source
    package = get_package_path(source)
    return next((path.parent for path in package.glob(f"*/{CONFIG_FILE}")), package)


@contextmanager
def _wrap_load_errors(model: StrPath) -> Iterator[None]:
    try:
        yield
    except CrfNerError:
        raise
    except Exception as error:  # Each file's deserializer has its own exception types.
        raise CrfNerError(
            f"Can't load {model}: {summarize_error(error)}\n"
            "It must be a whole spaCy pipeline, such as the model-best that training "
            "writes. If it is one, copy or train it again."
        ) from error
