"""Resolves the name or path of a model to its directory, without importing spaCy."""

from pathlib import Path

from ..errors import CrfNerError
from ..files import StrPath
from ..pretrained import PretrainedModel, find_pretrained_model

CONFIG_FILE = "config.cfg"
# The marker file that a checkpoint contains until its training run has finished.
UNFINISHED = "UNFINISHED"
DIR_MODEL_BEST = "model-best"
# The sibling of `model-best` to which a run moves the previous finished model.
DIR_MODEL_PREVIOUS = "model-previous"


def find_pretrained_by_name(model: StrPath) -> PretrainedModel | None:
    """Return the pretrained model that `model` names, if any.

    A pipeline or an output directory with the same name takes precedence. Any other
    directory, such as one of texts, does not.
    """
    is_local = any(Path(model, name).exists() for name in (CONFIG_FILE, DIR_MODEL_BEST))
    return None if is_local else find_pretrained_model(str(model))


def find_model_directory(model: StrPath) -> Path | None:
    """Return the pipeline directory of `model`, or None if it can only be a package.

    Raises:
        CrfNerError: If `model` is an output directory with both an unfinished
            `model-best` and a finished `model-previous`.
    """
    if pretrained := find_pretrained_by_name(model):
        return pretrained.directory
    path = Path(model)
    if (path / DIR_MODEL_BEST).is_dir() and not (path / CONFIG_FILE).exists():
        return _select_checkpoint(path)
    return path if path.is_dir() else None


def _select_checkpoint(output_directory: Path) -> Path:
    """Return `model-best`, unless it is unfinished and replaced a finished model."""
    best = output_directory / DIR_MODEL_BEST
    # Neither model is a safe default: `model-best` may be barely trained, and
    # `model-previous` may have been trained on other data or labels.
    if (best / UNFINISHED).exists() and (previous := find_finished_model(best)):
        raise CrfNerError(
            f"{output_directory} contains two models: {best}, from a training run "
            f"that was interrupted or is still running, and {previous}, from the last "
            "run that finished. Pass one of these two paths."
        )
    return best


def find_finished_model(checkpoint: Path) -> Path | None:
    """Return the most recent finished model in the parent directory of `checkpoint`."""
    for name in DIR_MODEL_BEST, DIR_MODEL_PREVIOUS:
        path = checkpoint.parent / name
        if (path / CONFIG_FILE).exists() and not (path / UNFINISHED).exists():
            return path
    return None
