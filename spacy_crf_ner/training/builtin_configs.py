"""Finds the built-in configs, and chooses the default one for a corpus."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import configs  # type: ignore[attr-defined]
from ..errors import CrfNerError
from ..files import StrPath
from ..pretrained import (
    find_model_for_language,
    find_pretrained_model,
    get_pretrained_model,
)

logger = logging.getLogger(__name__)

# The config that trains from scratch, in any language and without a download.
FALLBACK_CONFIG = "bilstm"

_ARCHITECTURE_KEY = re.compile(
    r"components\.crf_ner\.(scheme|model\.(?!.*rate_factor))"
)


def list_builtin_configs() -> dict[str, Path]:
    """Return the path of each built-in config, by name."""
    return {path.stem: path for path in Path(configs.__file__).parent.glob("*.cfg")}


def find_config(name: StrPath) -> Path:
    """Return the path of the built-in config `name`, or else of the file `name`.

    Raises:
        CrfNerError: If `name` is neither.
    """
    if name in (builtin_configs := list_builtin_configs()):
        return builtin_configs[str(name)]
    if not Path(name).is_file():
        raise CrfNerError(
            f"Config '{name}' is neither a file nor a built-in config "
            f"({', '.join(sorted(builtin_configs))})."
        )
    return Path(name)


def choose_config(
    name: StrPath | None, overrides: Mapping[str, Any], lang: str
) -> Path:
    """Return the path of the config `name`, or else of the default for `lang`.

    The default starts from the model that `overrides` sets as `paths.pretrained`, or
    else from the model for `lang`, or else from the multilingual one. It trains from
    scratch if a key in `overrides` changes the architecture. The choice is logged.
    """
    if name:
        return find_config(name)
    if architecture_key := next(filter(_ARCHITECTURE_KEY.match, overrides), None):
        logger.info(
            f"Training from scratch: {architecture_key} changes the architecture."
        )
        return find_config(FALLBACK_CONFIG)
    default = find_model_for_language(lang) or get_pretrained_model("multilingual")
    source = overrides.get("paths.pretrained", default.name)
    model = find_pretrained_model(source)
    logger.info(
        f"Starting from {model.title if model else source} "
        f"(`config={FALLBACK_CONFIG!r}` trains from scratch)."
    )
    return find_config((model or default).config_name)


def get_implied_config(
    vectors: StrPath | None, transformer: StrPath | None
) -> str | None:
    """Return the name of the built-in config for `transformer` or `vectors`, if any."""
    return "transformer" if transformer else "bilstm_vectors" if vectors else None
