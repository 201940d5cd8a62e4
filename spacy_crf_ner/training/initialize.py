"""Reads a config with overrides, and initializes the pipeline that it describes."""

import configparser
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import spacy
from spacy.language import DEFAULT_CONFIG, Language
from spacy.training.initialize import init_nlp
from spacy.util import dict_to_dot, is_package, load_config
from thinc.api import Config, ConfigValidationError

from ..errors import CrfNerError
from ..files import StrPath
from ..formats.repairs import Repairs
from ..formats.vectors import read_vectors
from ..pretrained import find_pretrained_model
from ..tokens.tokenizer import TOKENIZER_CONFIG, create_blank_pipeline

logger = logging.getLogger(__name__)


@contextmanager
def wrap_config_errors() -> Iterator[None]:
    """Re-raise config parsing and validation errors as `CrfNerError`."""
    try:
        yield
    except (ConfigValidationError, configparser.Error) as error:
        raise CrfNerError(f"The config is not valid. {str(error).strip()}") from None


def validate_overrides(config: Config, overrides: Mapping[str, Any]) -> None:
    """Check the keys of `overrides`, because spaCy ignores a misspelled setting.

    Raises:
        CrfNerError: If a key is neither in `config` nor in spaCy's default config.
    """
    valid_keys = {key.lower() for key in dict_to_dot(config)}
    valid_keys.update(key.lower() for key in dict_to_dot(DEFAULT_CONFIG))
    for key, value in overrides.items():
        if key.lower() not in valid_keys:
            hint = "See crf-ner train --help, and crf-ner config."
            if similar_keys := get_close_matches(key, valid_keys, 1):
                hint = f"Did you mean `overrides={ {similar_keys[0]: value} }`?"
            raise CrfNerError(
                f"There is no option `overrides={ {key: value} }`. {hint}"
            )


@wrap_config_errors()
def read_config(
    path: Path,
    overrides: Mapping[str, Any] = {},
    *,
    vectors: StrPath | None = None,
    transformer: StrPath | None = None,
) -> Config:
    """Return the uninterpolated config at `path`, with `overrides` applied.

    Args:
        path: The config file.
        overrides: Values by dotted key, as in `{"training.max_steps": 500}`.
        vectors: The value for `paths.vectors`.
        transformer: The value for `paths.transformer`.

    Raises:
        CrfNerError: If the config is invalid, a key in `overrides` is unknown, or the
            config has no use for `vectors` or `transformer`.
    """
    validate_overrides(load_config(path), overrides)
    config = load_config(path, dict(overrides))
    config["nlp"].setdefault("tokenizer", dict(TOKENIZER_CONFIG))
    if transformer:
        if "transformer" not in config.get("paths", {}):
            raise CrfNerError(
                f"{path.name} has no transformer, so `transformer` has no effect. "
                "Pass `config='transformer'`."
            )
        config["paths"]["transformer"] = str(transformer)
    if vectors := vectors or overrides.get("paths.vectors"):
        if not _can_use_vectors(config):
            raise CrfNerError(
                f"{path.name} doesn't use word vectors. Pass `config='bilstm_vectors'`."
            )
        config["paths"]["vectors"] = str(vectors)
    return config


def _can_use_vectors(config: Config) -> bool:
    return any(
        key.endswith(("use_vectors", "include_static_vectors")) and value is not False
        for key, value in dict_to_dot(config["components"]).items()
    )


def get_seed(config: Config) -> int:
    """Return the interpolated `training.seed`, or 0 if it is unset."""
    return config.interpolate()["training"].get("seed") or 0


def resolve_language(config: Config, lang: str) -> Language | str:
    """Return the language with which to read gold data for `config`.

    Args:
        config: The training config.
        lang: A spaCy language code, or "auto".

    Returns:
        A blank pipeline if the config has a custom tokenizer. Otherwise a language
        code, which is "auto" if the language is to be detected from the data.
    """
    code = config["nlp"]["lang"] if lang == "auto" else lang
    if (tokenizer := config["nlp"]["tokenizer"]) == TOKENIZER_CONFIG:
        return lang if _has_placeholder_language(config) else code
    settings = {
        "nlp": {"tokenizer": tokenizer},
        "initialize": {"tokenizer": config["initialize"].get("tokenizer", {})},
    }
    (nlp := spacy.blank(code, config=settings)).initialize()
    return nlp


def _has_placeholder_language(config: Config) -> bool:
    """Return whether `nlp.lang` is a built-in value, which detection replaces."""
    model = find_pretrained_model(config["paths"].get("pretrained"))
    return config["nlp"]["lang"] in ("en", model and model.lang)


@wrap_config_errors()
def initialize_pipeline(
    config: Config, temporary_directory: Path, gpu_id: int = -1
) -> Language:
    """Run spaCy's `init_nlp`, also accepting a text file as `paths.vectors`.

    Args:
        config: The training config, with its corpus paths set.
        temporary_directory: Receives such a text file, converted to a pipeline.
        gpu_id: The GPU that is already selected, or -1 for the CPU.

    Raises:
        CrfNerError: If the config is invalid, or `paths.vectors` does not exist.
    """
    config = config.copy()
    vectors = config["paths"].get("vectors")
    if vectors and Path(vectors).is_file():
        converted_path = temporary_directory / "vectors"
        _convert_vectors(Path(vectors), converted_path, config["nlp"]["lang"])
        config["paths"]["vectors"] = str(converted_path)
    elif vectors and not (is_package(vectors) or Path(vectors, "meta.json").exists()):
        raise CrfNerError(
            "There is no file of vectors, pipeline directory or installed pipeline "
            f"named {vectors!r}. To install one, run: spacy download en_core_web_lg"
        )
    nlp = init_nlp(config, use_gpu=gpu_id)
    nlp.config["paths"]["vectors"] = vectors
    return nlp


def _convert_vectors(text_path: Path, pipeline_path: Path, lang: str) -> None:
    nlp, repairs = create_blank_pipeline(lang), Repairs()
    read_vectors(text_path, nlp.vocab, repairs)
    vector_count, width = nlp.vocab.vectors.shape
    summary = f"{text_path}: {vector_count:,} vectors of width {width}"
    logger.info("\n  ".join([summary, *repairs.iter_summary_lines()]))
    nlp.to_disk(pipeline_path)
