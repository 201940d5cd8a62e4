"""Drives spaCy's training loop, and saves its checkpoints atomically.

spaCy's own driver deletes `model-best` when it starts, and rewrites it in place.
"""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import chain, islice, repeat, tee
from math import inf
from typing import Any

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example, loop
from spacy.util import registry, resolve_dot_names
from thinc.api import Config, Optimizer, fix_random_seed, set_gpu_allocator

from ..files import StrPath
from ..pipeline.requirements import add_package_requirement
from .checkpoints import Checkpoints
from .initialize import wrap_config_errors
from .staging import restore_file_readers
from .tensorboard import build_tensorboard_logger

logger = logging.getLogger(__name__)

type TrainingProgress = Callable[[dict[str, Any]], object]
type CorpusReader = Callable[[Language], Iterable[Example]]

# The maximum number of schedule steps to scan for the peak learning rate.
_MAX_SCHEDULE_LOOKAHEAD = 100_000


def train_pipeline(
    nlp: Language,
    checkpoints: Checkpoints,
    *,
    stream: CorpusReader | None = None,
    has_dev: bool = True,
    is_trained: bool = False,
    gpu_id: int = -1,
    rate_factor: float = 1.0,
    tensorboard: StrPath | None = None,
    progress: TrainingProgress | None = None,
    verbose: bool = False,
) -> None:
    """Train an initialized pipeline on its config's corpora, saving each new best.

    Args:
        nlp: The pipeline, which is updated in place.
        checkpoints: The output directory, which is locked during training.
        stream: Yields one epoch of examples, replacing the config's training corpus.
        has_dev: If false, nothing is scored, and each checkpoint replaces the last.
        is_trained: Whether `nlp` is being fine-tuned. Only then is step 0 scored.
        gpu_id: The GPU that is already selected, or -1 for the CPU.
        rate_factor: A multiplier for the learning rate, whatever its schedule.
        tensorboard: A directory for TensorBoard logs.
        progress: Called after each step with spaCy's `info` dict, plus `max_steps`.
        verbose: Whether the config's logger prints to the console.

    Raises:
        CrfNerError: If the config is invalid, or another run uses the directory.
    """
    config = nlp.config.interpolate()
    with wrap_config_errors():
        settings = _set_up_training(config, gpu_id)
        _scale_learning_rate(settings["optimizer"], rate_factor)
        steps = _create_step_iterator(
            nlp, config, settings, stream, has_dev, is_trained
        )
    # The corpora are often temporary files, which a saved config must not refer to.
    restore_file_readers(nlp.config)
    add_package_requirement(nlp)

    best_score = -inf
    with checkpoints.lock_directory():
        with _open_step_logger(nlp, settings, tensorboard, verbose) as log_step:
            for _, info, is_best in steps:
                is_evaluated = is_best is not None
                # The model at step 0 is untrained, and must not replace a saved
                # checkpoint.
                if is_evaluated and info["step"] and info["score"] >= best_score:
                    best_score = info["score"]
                    _record_performance(nlp, settings, info if has_dev else None)
                    _save_checkpoint(nlp, settings, checkpoints)
                    info["output_path"] = str(checkpoints.best)
                log_step(info if is_evaluated else None)
                if not (info["step"] or is_trained):
                    info["score"] = info["other_scores"] = None
                if progress:
                    progress({**info, "max_steps": settings["max_steps"]})
        if not checkpoints.has_saved:
            _save_checkpoint(nlp, settings, checkpoints)
        checkpoints.mark_finished()


def train_in_memory(nlp: Language, gpu_id: int = -1) -> Optimizer:
    """Run all of the config's steps on `nlp`, without evaluating, logging or saving.

    Returns:
        The optimizer, whose `averages` are the argument for `nlp.use_params`.
    """
    config = nlp.config.interpolate()
    with wrap_config_errors():
        settings = _set_up_training(config, gpu_id)
        steps = _create_step_iterator(
            nlp, config, settings, None, has_dev=False, is_trained=False
        )
    deque(steps, maxlen=0)
    return settings["optimizer"]


def _set_up_training(config: Config, gpu_id: int) -> dict[str, Any]:
    """Apply the seed and the GPU allocator, and return the resolved `[training]`."""
    if config["training"]["seed"] is not None:
        fix_random_seed(config["training"]["seed"])
    if gpu_id >= 0 and config["training"]["gpu_allocator"]:
        set_gpu_allocator(config["training"]["gpu_allocator"])
    return registry.resolve(config["training"], schema=ConfigSchemaTraining)  # type: ignore[arg-type]


def _create_step_iterator(
    nlp: Language,
    config: Config,
    settings: dict[str, Any],
    stream: CorpusReader | None,
    has_dev: bool,
    is_trained: bool,
) -> Iterator[tuple[Any, dict[str, Any], bool | None]]:
    """Return spaCy's lazy iterator over (batch, info, is_best), one item per step."""
    train_corpus, dev_corpus = resolve_dot_names(
        config, [settings["train_corpus"], settings["dev_corpus"]]
    )
    max_epochs = -1 if stream else settings["max_epochs"]
    batches = loop.create_train_batches(
        nlp, stream or train_corpus, settings["batcher"], max_epochs
    )
    score_weights = settings["score_weights"]
    evaluate = loop.create_evaluation_callback(nlp, dev_corpus, score_weights)
    # Whether to compute the scores, for each evaluation in turn.
    is_scored = chain([has_dev and is_trained], repeat(has_dev))
    return loop.train_while_improving(
        nlp,
        settings["optimizer"],
        batches,
        lambda: evaluate() if next(is_scored) else (0.0, {}),
        dropout=settings["dropout"],
        eval_frequency=settings["eval_frequency"],
        accumulate_gradient=settings["accumulate_gradient"],
        patience=settings["patience"] if has_dev else 0,
        max_steps=settings["max_steps"],
        exclude=settings["frozen_components"],
        annotating_components=settings["annotating_components"],
        before_update=settings["before_update"],
    )


@contextmanager
def _open_step_logger(
    nlp: Language, settings: dict[str, Any], tensorboard: StrPath | None, verbose: bool
) -> Iterator[Callable[[dict[str, Any] | None], None]]:
    """Log the run's header, and yield the `log_step` of the config's logger."""
    logger.info(f"Pipeline: {nlp.pipe_names}")
    if frozen_names := settings["frozen_components"]:
        logger.info(f"Frozen components: {frozen_names}")
    peak_rate = _find_peak_learning_rate(settings["optimizer"], settings["max_steps"])
    logger.info(f"Peak learning rate: {peak_rate:g}")
    set_up_logger = settings["logger"]
    if tensorboard:
        set_up_logger = build_tensorboard_logger(str(tensorboard), set_up_logger)
    streams = (sys.stdout, sys.stderr) if verbose else (StringIO(), StringIO())
    with nlp.select_pipes(disable=frozen_names):
        log_step, close_logger = set_up_logger(nlp, *streams)
    try:
        yield log_step
    finally:
        close_logger()


def _record_performance(
    nlp: Language, settings: dict[str, Any], info: dict[str, Any] | None
) -> None:
    """Set `meta["performance"]` to the scores in `info`, or clear it for `None`."""
    nlp.meta["performance"] = {}
    if info is not None:
        with nlp.select_pipes(disable=settings["frozen_components"]):
            loop.update_meta(settings, nlp, info)


def _save_checkpoint(
    nlp: Language, settings: dict[str, Any], checkpoints: Checkpoints
) -> None:
    before_to_disk = loop.create_before_to_disk_callback(settings["before_to_disk"])
    with nlp.use_params(settings["optimizer"].averages):
        checkpoints.save_pipeline(before_to_disk(nlp))


def _scale_learning_rate(optimizer: Optimizer, factor: float) -> None:
    optimizer.learn_rate *= factor
    if schedule := optimizer.schedules.get("learn_rate"):
        scaled_schedule: Any = (factor * rate for rate in schedule)
        optimizer.schedules["learn_rate"] = scaled_schedule


def _find_peak_learning_rate(optimizer: Optimizer, max_steps: int) -> float:
    """Return the highest rate within `max_steps`, without advancing the schedule."""
    schedules: dict[str, Any] = optimizer.schedules
    if "learn_rate" not in schedules:
        return optimizer.learn_rate
    schedules["learn_rate"], lookahead = tee(schedules["learn_rate"])
    step_count = min(max_steps or _MAX_SCHEDULE_LOOKAHEAD, _MAX_SCHEDULE_LOOKAHEAD)
    return max([optimizer.learn_rate, *islice(lookahead, step_count)])
