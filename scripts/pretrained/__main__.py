"""Rebuilds pretrained models: python -m scripts.pretrained --help"""

import logging
from pathlib import Path
from typing import Literal

import typer

import spacy_crf_ner

from .english import train_english
from .multilingual import train_multilingual
from .ship import save_pretrained_model

PACKAGE_DIRECTORY = Path(spacy_crf_ner.__file__).parent


def main(
    recipe: Literal["english", "multilingual"],
    data: Path,
    work_directory: Path,
    teacher: str = "en_core_web_trf",
    output: Path = PACKAGE_DIRECTORY,
) -> None:
    """Train a recipe's models, and save them in OUTPUT/pretrained.

    Rerun the command to resume after an interruption.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("spacy_crf_ner").setLevel(logging.INFO)
    work_directory.mkdir(parents=True, exist_ok=True)
    train = train_english if recipe == "english" else train_multilingual
    for name, recognizer in train(data, work_directory, teacher).items():
        save_pretrained_model(name, recognizer, output)


if __name__ == "__main__":
    typer.run(main)
