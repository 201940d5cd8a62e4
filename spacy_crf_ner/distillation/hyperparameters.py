"""Scales a student's hyperparameters to the number of training words."""

from collections.abc import Mapping
from math import ceil, log10
from pathlib import Path
from statistics import median
from typing import Any

from spacy.util import dict_to_dot, load_config

from ..training.run_length import get_epoch_range

_EPOCHS_KEY = "initialize.after_init.epochs"
_MAX_WORDS_KEY = "components.crf_ner.model.tok2vec.max_words"
_NESTED_KEY = "components.crf_ner.nested"

# Hyperparameters are scaled only if the training word count exceeds `_BASE_WORD_COUNT`.
_BASE_WORD_COUNT = 300_000
# A setting's (factor, limit): each tenfold increase in words multiplies it by `factor`,
# until it reaches `limit`.
_SCALING_RULES = {
    _EPOCHS_KEY: (0.45, 4),
    "training.dropout": (0.4, 0.1),
    "training.optimizer.L2": (0.15, 0.01),
    "training.batcher.words": (1.8, 2500),
    "training.batcher.swap": (0.15, 0.04),
    "training.batcher.recase": (0.5, 0.06),
}
# The scaling factors assume a base of 16 epochs. The 28 epochs of bilstm.cfg suit a
# fixed gold corpus, and would make a student train 1.75 times as long.
_MAX_EPOCHS = 16
_MIN_STEPS = 300
# Bounds the memory of the word embeddings, and the size of the saved student.
_MAX_VOCABULARY_SIZE = 40_000


def scale_hyperparameters(
    config_path: Path, word_count: int, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the config overrides for training a student on `word_count` words.

    Args:
        config_path: The student's config. Settings that it lacks are not added.
        word_count: The number of words in one epoch.
        overrides: The user's overrides, which take precedence and are included.
    """
    settings = dict_to_dot(load_config(config_path, dict(overrides)))
    if _EPOCHS_KEY in settings:
        settings[_EPOCHS_KEY] = min(
            get_epoch_range(settings[_EPOCHS_KEY])[1], _MAX_EPOCHS
        )
    scaled = _apply_scaling_rules(settings, word_count)
    if word_count > _BASE_WORD_COUNT and settings.get(_MAX_WORDS_KEY) == 0:
        scaled[_MAX_WORDS_KEY] = _MAX_VOCABULARY_SIZE
    if _NESTED_KEY in settings:
        # Pseudo-labels are flat, so a nested student would learn no inner entities.
        scaled[_NESTED_KEY] = False
    scaled |= overrides
    if not settings["training.max_steps"]:
        settings |= scaled
        _, epochs = get_epoch_range(
            overrides.get("training.max_epochs")
            or settings.get(_EPOCHS_KEY, _MAX_EPOCHS)
        )
        steps = ceil(epochs * word_count / settings.get("training.batcher.words", 1000))
        scaled["training.max_steps"] = max(steps, _MIN_STEPS)
        scaled["training.max_epochs"] = 0
    return scaled


def _apply_scaling_rules(
    settings: Mapping[str, Any], word_count: int
) -> dict[str, Any]:
    exponent = log10(max(word_count / _BASE_WORD_COUNT, 1))
    scaled = {}
    for name, (factor, limit) in _SCALING_RULES.items():
        if value := settings.get(name):
            # The median clamps the scaled value between `value` and `limit`.
            clamped = median([value, value * factor**exponent, limit])
            scaled[name] = round(clamped, 3 if isinstance(value, float) else None)
    return scaled
