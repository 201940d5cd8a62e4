"""Initializes a network with the weights of a trained pipeline."""

from typing import Any

import spacy
from spacy.util import dict_to_dot
from thinc.api import Model

from ..crf.schemes import TagSet
from ..errors import CrfNerError
from ..pretrained import find_pretrained_model
from .lookup import get_only_recognizer

# The settings that may differ from the trained model's config. They are not saved with
# the weights, or are read only when training from scratch.
_OVERRIDABLE_SETTINGS = ("rate_factor", "table.path", "table.dropout")


def load_pretrained_weights(name: str, model: Model, config: dict[str, Any]) -> TagSet:
    """Copy the weights of a pipeline's `crf_ner` component into `model`.

    Args:
        name: The name of a pretrained model, or else a pipeline's package name or path.
            A directory never takes precedence, because built-in configs use the names.
        model: The network to initialize.
        config: The config section of `model`.

    Returns:
        The tags of the copied output layer.

    Raises:
        CrfNerError: If `config` describes a different architecture.
    """
    pretrained = find_pretrained_model(name)
    location = pretrained.directory if pretrained else name
    source = spacy.load(location, exclude=["tokenizer"])
    recognizer = get_only_recognizer(source)
    trained_config = dict_to_dot(source.get_pipe_config(recognizer.name)["model"])
    for key, value in dict_to_dot(config).items():
        if value != trained_config.get(key) and not key.endswith(_OVERRIDABLE_SETTINGS):
            raise CrfNerError(
                f"{key} is {value!r}, but {name} has {trained_config.get(key)!r}. "
                "To change the architecture, use a config that trains from scratch."
            )
    model.from_dict(recognizer.model.to_dict())
    return recognizer.tags
