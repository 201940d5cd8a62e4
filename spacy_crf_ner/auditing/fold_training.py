"""Trains the model of one fold, in memory and with the audit's own run length."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from thinc.api import Config

from ..execution.devices import has_large_encoder, use_device
from ..extras import import_torch
from ..pipeline.lookup import get_only_recognizer, get_recognizers
from ..pretrained import find_pretrained_model
from ..training.gazetteer import add_gazetteers
from ..training.initialize import initialize_pipeline
from ..training.loop import train_in_memory
from ..training.run_length import get_epoch_range
from ..training.staging import stage_corpora


class _ShortRun(NamedTuple):
    """The plan's settings for a fold, and the multiplier for its learning rate."""

    target_words: int
    min_steps: int
    rate_factor: float


_ENGLISH_RUN = _ShortRun(40_000, 50, 2.0)
# The multilingual start converges more slowly. With `_ENGLISH_RUN`, its F1 on Chinese
# was almost 4 points lower.
_DEFAULT_RUN = _ShortRun(160_000, 200, 1.5)
_MIN_EPOCHS = 2
_RUN_LENGTH_PREFIXES = (
    "initialize.after_init.",
    "training.max_steps",
    "training.max_epochs",
)
_LEARN_RATE_PREFIX = "training.optimizer.learn_rate"
# A fold has no dev set to calibrate on. `LabelIssueScorer` is tuned for this value.
_TEMPERATURE = 1.8


def shorten_run(config: Config, overridden_keys: Collection[str]) -> bool:
    """Give a built-in config with a pretrained start a shorter run, in place.

    Other configs are unchanged: a model that starts from scratch would be far from
    convergence, which would bias the scores and the learning curve. So is a config
    whose run length is in `overridden_keys`.

    Returns:
        Whether `config` was modified.
    """
    if not config["paths"].get("pretrained") or any(
        key.startswith(_RUN_LENGTH_PREFIXES) for key in overridden_keys
    ):
        return False
    model = find_pretrained_model(config["paths"]["pretrained"])
    run = _ENGLISH_RUN if model and model.lang == "en" else _DEFAULT_RUN
    plan = config["initialize"]["after_init"]
    _, max_epochs = get_epoch_range(plan["epochs"])
    plan.update(
        epochs=[_MIN_EPOCHS, max_epochs],
        target_words=run.target_words,
        min_steps=run.min_steps,
    )
    if not any(key.startswith(_LEARN_RATE_PREFIX) for key in overridden_keys):
        config["training"]["optimizer"]["learn_rate"]["rate"] *= run.rate_factor
    return True


@contextmanager
def suppress_training_logs() -> Iterator[None]:
    """Drop log messages below ERROR, which would obscure the audit's output."""
    logger = logging.getLogger("spacy_crf_ner")
    original_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(original_level)


@dataclass(frozen=True)
class FoldTrainer:
    """The picklable training settings that all folds share.

    Attributes:
        config: The uninterpolated config.
        gazetteers: The user's names, by label.
        gpu_id: A GPU's index, or -1 for the CPU.
        is_short_run: The result of `shorten_run` for `config`.
    """

    config: Config
    gazetteers: Mapping[str, Sequence[str]]
    gpu_id: int
    is_short_run: bool

    @property
    def uses_one_core(self) -> bool:
        """Whether a fold runs on one CPU thread, so that folds can run in parallel."""
        return self.gpu_id < 0 and not has_large_encoder(self.config)

    @contextmanager
    def train_model(self, train_path: Path) -> Iterator[Language]:
        """Yield a pipeline that is trained on the DocBin at `train_path`.

        Its device and its averaged weights, if any, are active until exit. Temporary
        files are written to the directory of `train_path`.
        """
        config, directory = self.config.copy(), train_path.parent
        docs = read_docs(train_path, Vocab())
        with (
            suppress_training_logs(),
            use_device(self.gpu_id),
            _use_one_thread() if self.uses_one_core else nullcontext(),
            stage_corpora(config, directory, {"train": docs, "dev": []}),
        ):
            nlp = initialize_pipeline(config, directory, self.gpu_id)
            for recognizer in get_recognizers(nlp):
                recognizer.cfg["temperature"] = _TEMPERATURE
            if self.gazetteers:
                add_gazetteers(get_only_recognizer(nlp), self.gazetteers, docs)
            optimizer = train_in_memory(nlp, self.gpu_id)
            with nlp.use_params(optimizer.averages):
                yield nlp


def read_docs(path: Path, vocab: Vocab) -> list[Doc]:
    """Return the Docs of the DocBin at `path`."""
    return list(DocBin().from_disk(path).get_docs(vocab))


@contextmanager
def _use_one_thread() -> Iterator[None]:
    """Use a worker's thread count, because torch's rounding depends on that count."""
    torch = import_torch()
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
