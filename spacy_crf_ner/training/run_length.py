"""Derives the run length from the corpus size, before spaCy's loop reads the config.

The loop counts steps, not epochs, and has no final evaluation: a run that ends
between two evaluations would discard its last updates.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any
from weakref import WeakKeyDictionary

from spacy.language import Language
from spacy.util import resolve_dot_names

from ..errors import CrfNerError
from ..layers.encoder import ContextFreeEncoder, get_encoder
from ..layers.tagger import get_head_shim
from ..pipeline.initialization import initial_token_counts
from ..pipeline.lookup import get_entity_store, get_recognizers
from ..tokens.entities import EntityStore
from .redaction import make_redacting_pipeline

BATCHER = "spacy_crf_ner.batcher.v1"
_MIN_BATCH_WORDS = 100
# The approximate batch size of spaCy's own batchers, in words.
_SPACY_BATCH_WORDS = 600
# A component that assigns only these attributes can learn from `BATCHER`'s examples.
_SUPPORTED_ATTRIBUTES = {
    "doc.ents",
    "token.ent_iob",
    "token.ent_type",
    "doc.tensor",
    "doc._.trf_data",
}
# The keys of `[training]` that the plan may modify.
_PLANNED_KEYS = (
    "max_epochs",
    "max_steps",
    "eval_frequency",
    "patience",
    "batcher",
    "optimizer",
    "score_weights",
)

# Each pipeline's values of `_PLANNED_KEYS` from before the plan modified them.
_original_settings: WeakKeyDictionary[Language, dict[str, Any]] = WeakKeyDictionary()


def build_plan(
    epochs: int | list[int] = 16,
    min_steps: int = 1000,
    max_steps: int = 6000,
    max_words: int = 24_000_000,
    evaluations: int = 10,
    patience: int = 5,
    gpu_batch_factor: int = 1,
    target_words: int = 0,
) -> Callable[[Language], None]:
    """Return `spacy_crf_ner.plan.v1`, a callback for `[initialize.after_init]`.

    It sets `max_steps`, `eval_frequency`, `patience` and the schedule's `total_steps`
    in `[training]` where they are 0.

    Args:
        epochs: The number of passes over the corpus, or its minimum and maximum.
        min_steps: The batch size is reduced to reach this many steps.
        max_steps: The batch size is increased to stay within this many steps.
        max_words: The limit on `epochs` times the corpus size, in tokens.
        evaluations: The number of evaluations in the run.
        patience: Stop early after this many evaluations without improvement.
        gpu_batch_factor: On a GPU, the batch size is multiplied by up to this factor,
            and the learning rate by the square root of the actual increase.
        target_words: The number of tokens to train on, as far as `epochs` allows.
    """
    return _RunPlanner(
        get_epoch_range(epochs),
        target_words,
        min_steps,
        max_steps,
        max_words,
        evaluations,
        patience,
        gpu_batch_factor,
    )


def get_epoch_range(epochs: int | list[int]) -> tuple[int, int]:
    """Return the minimum and the maximum that the plan's setting `epochs` allows.

    Raises:
        CrfNerError: If `epochs` is a list of other than two numbers.
    """
    if not isinstance(epochs, list):
        return epochs, epochs
    if len(epochs) != 2:
        raise CrfNerError(
            f"epochs must be a number or [minimum, maximum], not {epochs}."
        )
    return min(epochs), max(epochs)


def build_forget_plan() -> Callable[[Language], Language]:
    """Return `spacy_crf_ner.forget_plan.v1`, a callback for `training.before_to_disk`.

    It restores the settings that the plan modified, so that the saved config suits
    other corpora, and keeps the corpus's strings out of the saved pipeline.
    """
    return _prepare_for_saving


def _prepare_for_saving(nlp: Language) -> Language:
    nlp.config["training"].update(_original_settings.pop(nlp, {}))
    return make_redacting_pipeline(nlp)


@dataclass
class _RunPlanner:
    epoch_range: tuple[int, int]
    target_words: int
    min_steps: int
    max_steps: int
    max_words: int
    evaluations: int
    patience: int
    gpu_batch_factor: int

    def __call__(self, nlp: Language) -> None:
        if not nlp.config.interpolate()["paths"].get("train"):
            return  # nlp.initialize() was called from Python, not by `spacy train`.
        training = nlp.config["training"]
        _original_settings[nlp] = deepcopy({k: training[k] for k in _PLANNED_KEYS})
        store = get_entity_store(nlp)
        if training["batcher"]["@batchers"] == BATCHER:
            _validate_trained_components(nlp)
            _configure_span_keys(training["batcher"], nlp, store)
            training["batcher"]["pack"] = _can_pack_sequences(nlp)
        if store.is_nested:
            _configure_nested_scores(training["score_weights"], store)
        step_count = training["max_steps"]
        if not step_count or training["max_epochs"] > 0:
            batch_factor = self.gpu_batch_factor if _is_on_gpu(nlp) else 1
            corpus_words = _count_corpus_words(nlp)
            planned_count = self._plan_batches(training, corpus_words, batch_factor)
            step_count = min(planned_count, step_count or planned_count)
            training["max_epochs"] = 0
        self._plan_evaluations(training, step_count)

    def _plan_batches(
        self, training: dict[str, Any], corpus_words: int, batch_factor: int
    ) -> int:
        """Set the batch size in `training`, and return the number of steps."""
        total_words = training["max_epochs"] * corpus_words
        if not total_words:
            minimum, maximum = (epochs * corpus_words for epochs in self.epoch_range)
            total_words = min(max(minimum, self.target_words), maximum, self.max_words)
        batcher, batch_words = training["batcher"], _SPACY_BATCH_WORDS
        if batcher["@batchers"] == BATCHER:
            max_batch_words = max(total_words // self.min_steps, _MIN_BATCH_WORDS)
            min_batch_words = ceil(total_words / self.max_steps)
            unscaled_words, batch_words = (
                max(min(factor * batcher["words"], max_batch_words), min_batch_words)
                for factor in (1, batch_factor)
            )
            batcher["words"] = batch_words
            if batch_words > unscaled_words:
                _scale_learn_rate(training, sqrt(batch_words / unscaled_words))
        min_steps = 1 if training["max_epochs"] else self.min_steps
        return max(ceil(total_words / batch_words), min_steps)

    def _plan_evaluations(self, training: dict[str, Any], step_count: int) -> None:
        """Set `eval_frequency`, and round `step_count` down to a multiple of it."""
        evaluation_count = self.evaluations
        if training["eval_frequency"]:
            evaluation_count = ceil(step_count / training["eval_frequency"])
        interval = training["eval_frequency"] = max(step_count // evaluation_count, 1)
        training["max_steps"] = step_count - step_count % interval
        training["patience"] = training["patience"] or self.patience * interval
        schedule = training["optimizer"].get("learn_rate")
        if isinstance(schedule, dict) and schedule.get("total_steps") == 0:
            schedule["total_steps"] = training["max_steps"]


def _can_pack_sequences(nlp: Language) -> bool:
    """Return whether only word encoders read the batches, and no batch is split."""
    training, recognizers = nlp.config["training"], get_recognizers(nlp)
    encoders = (get_encoder(pipe.model.get_ref("tok2vec")) for pipe in recognizers)
    return (
        len(recognizers) == len(nlp.pipe_names)
        and all(isinstance(encoder, ContextFreeEncoder) for encoder in encoders)
        and training["accumulate_gradient"] == 1
        and not training["annotating_components"]
    )


def _is_on_gpu(nlp: Language) -> bool:
    shims = (get_head_shim(pipe.model) for pipe in get_recognizers(nlp))
    return any(not shim.is_on_cpu for shim in shims)


def _scale_learn_rate(training: dict[str, Any], factor: float) -> None:
    """Scale a constant rate, or a schedule's `rate`. Other schedules are unchanged."""
    section, key = training["optimizer"], "learn_rate"
    if isinstance(section.get(key), dict):
        section, key = section[key], "rate"
    if isinstance(section.get(key), float):
        section[key] *= factor


def _configure_span_keys(
    batcher: dict[str, Any], nlp: Language, store: EntityStore
) -> None:
    """Copy the component's span group keys into the `batcher` config section."""
    for recognizer in get_recognizers(nlp):
        if key := recognizer.incorrect_spans_key:
            batcher["incorrect_spans_key"] = key
    if store.is_nested:
        batcher["spans_key"] = store.spans_key


def _configure_nested_scores(weights: dict[str, Any], store: EntityStore) -> None:
    """Rank checkpoints by the F1 over all nesting levels, not only the outermost."""
    if weights.get("ents_f"):
        weights.update({f"{store.score_prefix}_f": weights["ents_f"], "ents_f": 0.0})


def _count_corpus_words(nlp: Language) -> int:
    config = nlp.config.interpolate()
    if config["training"]["max_epochs"] < 0:
        raise CrfNerError(
            "training.max_epochs is -1, so the corpus is streamed and its size is "
            "unknown. Set training.max_steps."
        )
    if token_count := initial_token_counts.pop(nlp, 0):
        return token_count
    (corpus,) = resolve_dot_names(config, [config["training"]["train_corpus"]])
    return sum(map(len, corpus(nlp)))


def _validate_trained_components(nlp: Language) -> None:
    frozen_names = nlp.config["training"]["frozen_components"]
    for name, pipe in nlp.components:
        is_trained = getattr(pipe, "is_trainable", False) and name not in frozen_names
        if is_trained and set(nlp.get_pipe_meta(name).assigns) - _SUPPORTED_ATTRIBUTES:
            raise CrfNerError(
                f"Component {name!r} would learn nothing, because {BATCHER} keeps only "
                "entity annotations. Add it to training.frozen_components, or set "
                "[training.batcher] to spacy.batch_by_words.v1."
            )
