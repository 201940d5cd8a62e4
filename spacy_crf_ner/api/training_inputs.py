"""Reads the config and the corpus for `train` and `audit`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from thinc.api import Config

from ..files import StrPath
from ..formats.corpus import Corpus
from ..formats.record import ReaderOptions
from ..training.builtin_configs import (
    FALLBACK_CONFIG,
    choose_config,
    find_config,
    get_implied_config,
)
from ..training.checks import suggest_distillation
from ..training.initialize import read_config, resolve_language
from .sources import GoldSource, read_gold

# The prefixes of the config keys that affect how gold data is tokenized.
_TOKENIZATION_PREFIXES = "nlp.", "initialize.tokenizer."


@dataclass(frozen=True)
class ConfigOptions:
    """The arguments of `train` and `audit` that select and modify the config."""

    config: StrPath | None
    vectors: StrPath | None
    transformer: StrPath | None
    overrides: Mapping[str, Any]

    def list_input_paths(self) -> list[Path]:
        """Return the arguments that may be paths, which no output may overwrite."""
        arguments = self.config, self.vectors, self.transformer
        return [Path(argument) for argument in arguments if argument]

    def read_config(self, path: Path) -> Config:
        """Return the config at `path`, with the other options applied."""
        return read_config(
            path, self.overrides, vectors=self.vectors, transformer=self.transformer
        )


class TrainingInputs(NamedTuple):
    """A config and the corpus that was read for it.

    Attributes:
        config_path: The config's file, or `None` if it is a trained pipeline's.
        config: The config, with overrides and the corpus's language applied.
        corpus: The gold data.
        language: The pipeline or language code that tokenizes further gold data.
    """

    config_path: Path | None
    config: Config
    corpus: Corpus
    language: Language | str


def read_training_inputs(
    source: GoldSource,
    config_options: ConfigOptions,
    lang: str,
    reader_options: ReaderOptions,
) -> TrainingInputs:
    """Read `source`, and the config that was requested or else the default for it.

    Args:
        source: The gold data.
        config_options: The requested config, if any, and its overrides.
        lang: A spaCy language code, or "auto".
        reader_options: The options for parsing `source`.

    Raises:
        CrfNerError: If the config or `source` is invalid.
    """
    config_name = config_options.config or get_implied_config(
        config_options.vectors, config_options.transformer
    )
    if lang == "auto":
        lang = config_options.overrides.get("nlp.lang", lang)
    if config_name:
        config = config_options.read_config(config_path := find_config(config_name))
    else:
        # Reading the corpus needs a tokenizer, and the default config depends on the
        # corpus. All built-in configs share the tokenizer of `FALLBACK_CONFIG`.
        tokenization_overrides = {
            key: value
            for key, value in config_options.overrides.items()
            if key.startswith(_TOKENIZATION_PREFIXES)
        }
        config = read_config(find_config(FALLBACK_CONFIG), tokenization_overrides)
    language = resolve_language(config, lang)
    with suggest_distillation():
        corpus = read_gold(source, language, reader_options)
    if not config_name:
        config_path = choose_config(None, config_options.overrides, corpus.lang)
        config = config_options.read_config(config_path)
    config["nlp"]["lang"] = corpus.lang
    if isinstance(language, str):
        language = corpus.lang
    return TrainingInputs(config_path, config, corpus, language)
