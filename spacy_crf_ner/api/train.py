"""The `train` command as a function."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Config

from ..errors import CrfNerError, parse_choice
from ..evaluation.compare import compare_predictions
from ..evaluation.scores import compute_scores, format_score_table
from ..execution.devices import use_device
from ..execution.loading import PipelineSource, list_pipeline_files
from ..files import StrPath, create_temporary_directory, validate_output_paths
from ..formats.corpus import write_corpus
from ..formats.languages import LazyLanguage
from ..formats.record import ReaderOptions
from ..garbage_collection import pause_garbage_collection
from ..pipeline.lookup import get_only_recognizer, get_recognizers
from ..pipeline.nested import choose_entity_store
from ..tokens.splits import split_tokens
from ..training.checkpoints import HELD_OUT, Checkpoints
from ..training.checks import (
    MIN_DEV_ENTITIES,
    can_hold_out_dev_set,
    split_dev_set,
    suggest_distillation,
    validate_training_data,
)
from ..training.fine_tuning import (
    FineTuningOptions,
    load_for_fine_tuning,
    start_fine_tuning,
)
from ..training.gazetteer import add_gazetteers
from ..training.initialize import get_seed, initialize_pipeline, wrap_config_errors
from ..training.loop import TrainingProgress, train_pipeline
from ..training.staging import stage_corpora
from .sources import (
    GazetteerSource,
    GoldSource,
    build_reader_options,
    list_source_files,
    load_gazetteer_source,
    read_gold,
)
from .training_inputs import ConfigOptions, TrainingInputs, read_training_inputs

logger = logging.getLogger(__name__)

# The typical calibrated temperature of a model trained on a few hundred texts.
_SMALL_DATA_TEMPERATURE = 1.8
_UnmarkedPolicy = StrEnum("_UnmarkedPolicy", ["unknown", "absent"])


class _DataSplits(NamedTuple):
    train: list[Doc]
    dev: list[Doc] | None
    # Whether `dev` was split off the training data, rather than given.
    is_held_out: bool


def train(
    source: GoldSource,
    output_dir: StrPath,
    *,
    dev: GoldSource | None = None,
    config: StrPath | None = None,
    vectors: StrPath | None = None,
    transformer: StrPath | None = None,
    names: GazetteerSource = (),
    from_: PipelineSource | None = None,
    unmarked: str = "unknown",
    freeze: bool = False,
    fresh_output: bool = False,
    tensorboard: StrPath | None = None,
    lang: str = "auto",
    gpu_id: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | int | None = None,
    tag_column: str | int | None = None,
    tag_names: str | Sequence[str] = (),
    overrides: Mapping[str, Any] = {},
    progress: TrainingProgress | None = None,
    verbose: bool = False,
) -> Language:
    """Train a tagger, and return the pipeline saved as `output_dir/model-best`.

    Args:
        source: The training data: a file, a directory or annotated Docs.
        output_dir: The output directory. The models of earlier runs are kept.
        dev: The dev data. Without it, a tenth of a large `source` is held out.
        config: A built-in config's name, or a file. The default depends on the data.
        vectors: Word vectors: a spaCy pipeline, or a text file.
        transformer: A Hugging Face encoder's model ID or directory.
        names: Gazetteer files, or lists of names by label.
        from_: A trained pipeline to fine-tune. A `Language` is copied, not modified.
        unmarked: Whether the labels of `from_` that `source` never uses are "unknown"
            (the model keeps them) or "absent" (it unlearns them).
        freeze: Train only the output layer and the CRF of `from_`.
        fresh_output: Reinitialize the output layer and the CRF of `from_`.
        tensorboard: A directory for TensorBoard logs.
        lang: A spaCy language code, or "auto" to detect it.
        gpu_id: A GPU's index, -1 for the CPU, or `None` to choose automatically.
        format: The format of `source` and `dev`, if not the detected one.
        encoding: Their text encoding, if not the detected one.
        text_column: The name or number of the column of texts or tokens.
        tag_column: The name or number of the column of tags or spans.
        tag_names: The tag that each integer tag ID stands for.
        overrides: Config values by dotted key, as in `{"training.max_steps": 500}`.
        progress: Called after each step with spaCy's `info` dict, plus `max_steps`.
        verbose: Whether the config's logger prints its table of scores.

    Raises:
        CrfNerError: If an argument or the data is invalid, or if another run is using
            `output_dir`.
    """
    overrides = {k: str(v) if isinstance(v, Path) else v for k, v in overrides.items()}
    config_options = ConfigOptions(config, vectors, transformer, overrides)
    keep_unmarked = parse_choice(_UnmarkedPolicy, unmarked, "unmarked") == "unknown"
    fine_tuning = FineTuningOptions(keep_unmarked, fresh_output, freeze)
    _validate_options(from_, fine_tuning, config_options, lang)
    reader_options = build_reader_options(
        format, encoding, text_column, tag_column, tag_names
    )
    checkpoints = Checkpoints(Path(output_dir))
    with checkpoints.lock_directory(), wrap_config_errors(), ExitStack() as stack:
        output_paths = _prepare_outputs(checkpoints, source, dev, from_, config_options)
        gazetteers = load_gazetteer_source(names, output_paths)
        gpu_id = stack.enter_context(use_device(gpu_id))
        with pause_garbage_collection():
            base = load_for_fine_tuning(from_, overrides) if from_ else None
            inputs = _read_inputs(source, base, config_options, lang, reader_options)
            splits = _build_splits(inputs, dev, base, reader_options)
            # Staging replaces each Doc with a copy, and can then free the original.
            inputs.corpus.docs.clear()
            staging_directory = stack.enter_context(
                _stage_corpora(splits, inputs.config, checkpoints)
            )
            if base:
                nlp = base
                rate_factor = start_fine_tuning(
                    nlp, splits.train, fine_tuning, overrides
                )
            else:
                nlp = initialize_pipeline(inputs.config, staging_directory, gpu_id)
                rate_factor = 1.0
                if not splits.dev:
                    _set_small_data_temperature(nlp)
            if gazetteers:
                add_gazetteers(get_only_recognizer(nlp), gazetteers, splits.train)
        train_pipeline(
            nlp,
            checkpoints,
            has_dev=bool(splits.dev),
            is_trained=base is not None,
            gpu_id=gpu_id,
            rate_factor=rate_factor,
            tensorboard=tensorboard,
            progress=progress,
            verbose=verbose,
        )
        logger.info(f"\nSaved {checkpoints.best}.")
        _report_scores(best := spacy.load(checkpoints.best), splits.dev, base)
        return best


def _validate_options(
    base_model: PipelineSource | None,
    fine_tuning: FineTuningOptions,
    config_options: ConfigOptions,
    lang: str,
) -> None:
    if base_model and (config_options.list_input_paths() or lang != "auto"):
        raise CrfNerError(
            "`from_` can't be combined with `config`, `vectors`, `transformer` or "
            "`lang`, because the trained model determines them."
        )
    if not base_model and fine_tuning != FineTuningOptions():
        raise CrfNerError("`freeze`, `fresh_output` and `unmarked` require `from_`.")


def _prepare_outputs(
    checkpoints: Checkpoints,
    source: GoldSource,
    dev: GoldSource | None,
    base_model: PipelineSource | None,
    config_options: ConfigOptions,
) -> list[Path]:
    """Return the paths that the run replaces, after checking them against the inputs.

    An earlier run's held-out file is added to `checkpoints.outdated_files`, because
    this run may train on its Docs. It stays if it is this run's `dev`.
    """
    source_paths, dev_paths = list_source_files(source), list_source_files(dev)
    held_out_path = checkpoints.directory / HELD_OUT
    if held_out_path.resolve() not in map(Path.resolve, dev_paths):
        checkpoints.outdated_files.append(held_out_path)
    outputs = [checkpoints.best, checkpoints.displaced, *checkpoints.outdated_files]
    validate_output_paths(source_paths + dev_paths, outputs)
    # The base model's files may be inside model-best, which is moved only after they
    # have been read.
    if base_model:
        model_paths = list_pipeline_files(base_model)
    else:
        model_paths = config_options.list_input_paths()
    validate_output_paths(model_paths, [checkpoints.displaced])
    return outputs


def _read_inputs(
    source: GoldSource,
    base: Language | None,
    config_options: ConfigOptions,
    lang: str,
    reader_options: ReaderOptions,
) -> TrainingInputs:
    """Read `source` for the pipeline `base`, or else for a new pipeline's config."""
    if base is None:
        return read_training_inputs(source, config_options, lang, reader_options)
    with suggest_distillation():
        corpus = read_gold(source, base, reader_options)
    return TrainingInputs(None, base.config, corpus, base)


def _build_splits(
    inputs: TrainingInputs,
    dev: GoldSource | None,
    base: Language | None,
    reader_options: ReaderOptions,
) -> _DataSplits:
    """Read `dev` or hold out a dev set, and validate both splits."""
    train_docs = split_pretokenized_docs(inputs.corpus.docs, inputs.language)
    dev_docs = None
    if dev is not None:
        dev_corpus = read_gold(dev, inputs.language, reader_options)
        dev_docs = split_pretokenized_docs(dev_corpus.docs, inputs.language)
    elif can_hold_out_dev_set(train_docs):
        train_docs, dev_docs = split_dev_set(train_docs, get_seed(inputs.config))
    model_labels = get_only_recognizer(base).labels if base else ()
    store = choose_entity_store(inputs.config, train_docs)
    validate_training_data(train_docs, dev_docs, model_labels, store)
    return _DataSplits(train_docs, dev_docs, is_held_out=dev is None and bool(dev_docs))


def split_pretokenized_docs(docs: list[Doc], language: Language | str) -> list[Doc]:
    """Apply the tokenizer's split mode to Docs that `spacy.Corpus` won't retokenize."""
    split = LazyLanguage(language).split
    return [split_tokens(doc, split) if doc.has_unknown_spaces else doc for doc in docs]


@contextmanager
def _stage_corpora(
    splits: _DataSplits, config: Config, checkpoints: Checkpoints
) -> Iterator[Path]:
    """Make `config` read `splits`, and yield a directory for temporary files."""
    docs_by_split = {"train": splits.train, "dev": splits.dev or []}
    with (
        create_temporary_directory(checkpoints.directory) as directory,
        stage_corpora(config, directory, docs_by_split),
    ):
        if splits.is_held_out:
            write_corpus(docs_by_split["dev"], held_out_path := directory / HELD_OUT)
            checkpoints.staged_files.append(held_out_path)
        yield directory


def _set_small_data_temperature(nlp: Language) -> None:
    for recognizer in get_recognizers(nlp):
        recognizer.cfg["temperature"] = _SMALL_DATA_TEMPERATURE


def _report_scores(
    nlp: Language, dev_docs: list[Doc] | None, base: Language | None
) -> None:
    """Log the saved model's dev scores, ignoring labels that fine-tuning only kept."""
    if dev_docs is None:
        logger.info(
            "The model was trained on all of the data, because a tenth would be too "
            "small a dev set. crf-ner audit estimates its F1."
        )
        return
    ignored_labels = set()
    if base:
        ignored_labels = get_only_recognizer(base).get_unannotated_labels(dev_docs)
    # The zone removes the dev words from the vocab again.
    with nlp.memory_zone():
        scores = compute_scores(
            compare_predictions(nlp, dev_docs, ignored=ignored_labels)
        )
    logger.info("\n".join(["On the dev data:", *format_score_table(scores)]))
    if (entity_count := scores["ents_support"]) < MIN_DEV_ENTITIES:
        logger.info(
            f"With only {entity_count} dev entities, the sampling error may be several "
            "F1 points."
        )
