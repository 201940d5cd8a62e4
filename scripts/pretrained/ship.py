"""Saves a trained component as one of the package's pretrained pipelines."""

import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from spacy_crf_ner import __version__
from spacy_crf_ner.files import write_directory_atomically
from spacy_crf_ner.layers.shim import get_shim
from spacy_crf_ner.layers.word_table import get_word_table
from spacy_crf_ner.pipeline.component import CrfEntityRecognizer
from spacy_crf_ner.pipeline.lookup import get_only_recognizer
from spacy_crf_ner.pretrained import (
    DEFAULT_MODEL,
    FREQUENT_WORDS_FILE,
    PRETRAINED_MODELS,
)
from spacy_crf_ner.runtime.vocabulary import hash_words

from .training import create_pipeline

MODEL_CARD_NAME = "README.md"
# This many words cover most tokens of a text, and take about 0.1 seconds to cache.
FREQUENT_WORD_COUNT = 4000


class Release(NamedTuple):
    """The settings of a model that are not trained. They are tuned on dev sets.

    Attributes:
        package_name: The `name` in meta.json.
        description: The `description` in meta.json.
        temperature: Minimizes the calibration error on gold from other sources than the
            training data.
        threshold: Maximizes F1. Fine-tuned models do not inherit it.
    """

    package_name: str
    description: str
    temperature: float
    threshold: float


RELEASES = {
    "english": Release("crf_ner", "English named entities", 1.45, 0.4),
    "english_fine": Release(
        "crf_ner_fine", "English named entities of 66 types", 1.0, 0.3
    ),
    "multilingual": Release(
        "crf_ner", "People, organisations and places in many languages", 1.4, 0.4
    ),
}


def write_frequent_words(recognizer: CrfEntityRecognizer, directory: Path) -> None:
    """List the word table's whole-word pieces that were most frequent in training."""
    encoder = recognizer.model.get_ref("tok2vec")
    pieces = get_word_table(encoder.layers[0]).state.settings["pieces"]
    words = sorted({p[1:].lower() for p in pieces if p[0] == " " and p[1:].isalpha()})
    hashed_counts = get_shim(encoder).state.settings["hashed_word_counts"]
    counts = Counter(
        {
            word: hashed_counts[word_hash]
            for word, word_hash in zip(words, hash_words(words), strict=True)
            if word_hash in hashed_counts
        }
    )
    lines = (f"{word}\n" for word, _ in counts.most_common(FREQUENT_WORD_COUNT))
    (directory / FREQUENT_WORDS_FILE).write_text("".join(lines), encoding="utf-8")


def save_pretrained_model(
    name: str, trained: CrfEntityRecognizer, package_directory: Path
) -> None:
    """Save the weights of `trained` in a new pipeline, without its strings and paths.

    An existing model card is kept. Weight files that the model's base has are omitted,
    so the base must be saved first. The default model's meta.json is copied to the
    package's root, where `spacy info` reads it.

    Args:
        name: A key of `PRETRAINED_MODELS`.
        trained: A component with the architecture of the model's config.
        package_directory: The model is saved to `pretrained/{name}` in it.
    """
    model, release = PRETRAINED_MODELS[name], RELEASES[name]
    nlp = create_pipeline(
        model.config_name, {"components.crf_ner.threshold": release.threshold}
    )
    recognizer = get_only_recognizer(nlp)
    recognizer.from_bytes(trained.to_bytes(exclude=["vocab"]))
    recognizer.cfg.update(seen_names=[], temperature=release.temperature)
    nlp.meta.update(
        name=release.package_name,
        version=__version__,
        description=f"{release.description}, with probabilities. See README.md.",
        license="CC BY-SA 4.0",
    )
    directory = package_directory.resolve() / "pretrained" / name
    directory.parent.mkdir(parents=True, exist_ok=True)
    with write_directory_atomically(directory) as temporary_directory:
        nlp.to_disk(temporary_directory)
        if model.base_name:
            _remove_shared_files(
                temporary_directory, directory.with_name(model.base_name)
            )
        if model is DEFAULT_MODEL:
            write_frequent_words(recognizer, temporary_directory)
        if (model_card := directory / MODEL_CARD_NAME).exists():
            shutil.copy(model_card, temporary_directory)
    if model is DEFAULT_MODEL:
        shutil.copy(directory / "meta.json", package_directory)


def _remove_shared_files(directory: Path, base_directory: Path) -> None:
    for path in directory.glob("crf_ner/word_*.safetensors"):
        if path.read_bytes() == (base_directory / "crf_ner" / path.name).read_bytes():
            path.unlink()
