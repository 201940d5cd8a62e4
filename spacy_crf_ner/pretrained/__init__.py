"""The table of pretrained models that ship in the package.

Each model is a spaCy pipeline in a subdirectory of the same name, with its model card.
To add one, add its directory, its training config and a row of `PRETRAINED_MODELS`.
"""

from dataclasses import dataclass
from pathlib import Path

from ..errors import CrfNerError

# The file in a model's directory that lists the most frequent words of its language.
FREQUENT_WORDS_FILE = "frequent_words.txt"


@dataclass(frozen=True)
class PretrainedModel:
    """A pipeline that ships in the package.

    Attributes:
        name: The name that commands and functions accept in place of a path.
        lang: The spaCy code of its language.
        title: The name used in log messages.
        config_name: The built-in config that fine-tunes it with new labels.
        base_name: The model whose weight files it reads where it has none of its own.
    """

    name: str
    lang: str
    title: str
    config_name: str
    base_name: str | None = None

    @property
    def directory(self) -> Path:
        return Path(__file__).with_name(self.name)


PRETRAINED_MODELS = {
    model.name: model
    for model in [
        PretrainedModel("english", "en", "the English model", "english"),
        PretrainedModel(
            "english_fine", "en", "the fine-grained English model", "english", "english"
        ),
        PretrainedModel("multilingual", "xx", "the multilingual model", "multilingual"),
    ]
}
# The model that `spacy.load("spacy_crf_ner")` returns.
DEFAULT_MODEL = PRETRAINED_MODELS["english"]


def get_pretrained_model(name: str) -> PretrainedModel:
    """Return the row of `PRETRAINED_MODELS` with this name.

    Raises:
        CrfNerError: If no pretrained model has this name.
    """
    if name not in PRETRAINED_MODELS:
        raise CrfNerError(
            f"Unknown pretrained model {name!r}. "
            f"The available models are: {', '.join(PRETRAINED_MODELS)}."
        )
    return PRETRAINED_MODELS[name]


def find_pretrained_model(name: object) -> PretrainedModel | None:
    """Return the model with this name, if any. The package's name means the default."""
    return (
        DEFAULT_MODEL if name == "spacy_crf_ner" else PRETRAINED_MODELS.get(str(name))
    )


def read_frequent_words() -> list[str]:
    """Return the most frequent words of the default model's language."""
    path = DEFAULT_MODEL.directory / FREQUENT_WORDS_FILE
    return path.read_text(encoding="utf-8").split()


def resolve_shared_file(path: Path) -> Path:
    """Return `path`, or the base model's file if a pretrained model shares that one."""
    for model in PRETRAINED_MODELS.values():
        if (
            model.base_name
            and not path.exists()
            and path.is_relative_to(model.directory)
        ):
            base_directory = PRETRAINED_MODELS[model.base_name].directory
            return base_directory / path.relative_to(model.directory)
    return path


def find_model_for_language(lang: str) -> PretrainedModel | None:
    """Return the first pretrained model for this spaCy language code, if any."""
    models = PRETRAINED_MODELS.values()
    return next((model for model in models if model.lang == lang), None)
