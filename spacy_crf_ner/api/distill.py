"""The `distill` command as a function."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..distillation.label_file import LabelingStats
from ..distillation.pseudo_labeling import label_texts
from ..distillation.pseudo_labels import PseudoLabelCorpus
from ..distillation.student import train_student
from ..distillation.teachers import add_teacher_entities, load_teacher
from ..errors import CrfNerError
from ..evaluation.compare import compare_predictions
from ..evaluation.scores import compute_scores, format_score_table
from ..execution.devices import use_device
from ..execution.loading import PipelineSource
from ..files import StrPath, validate_output_paths
from ..tokens.languages import detect_language, resolve_language_code
from ..training.builtin_configs import choose_config
from ..training.checkpoints import Checkpoints
from ..training.initialize import read_config, wrap_config_errors
from .language_check import check_language
from .sources import (
    GoldSource,
    build_reader_options,
    list_source_files,
    read_gold,
    read_texts,
)

logger = logging.getLogger(__name__)

_LABELS_FILE = "labels.jsonl"
# The number of texts from which the language is detected.
_DETECTION_SAMPLE_SIZE = 200


class _StudentInputs(NamedTuple):
    lang: str
    config_path: Path
    gold: list[Doc]


def distill(
    teacher: PipelineSource,
    texts: StrPath | Iterable[str | Doc],
    output_dir: StrPath,
    *,
    gold: GoldSource | None = None,
    config: StrPath | None = None,
    lang: str = "auto",
    processes: int | None = 1,
    gpu_id: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | int | None = None,
    overrides: Mapping[str, Any] = {},
    progress: Callable[[int, int], object] | None = None,
    verbose: bool = False,
) -> Language:
    """Pseudo-label texts with a teacher, and train a fast student on the result.

    The pseudo-labels are saved as `output_dir/labels.jsonl`. A second call with the
    same teacher and texts resumes labeling where the first one stopped.

    Args:
        teacher: A spaCy pipeline, a file of names or `entity_ruler` patterns, or the
            hub name or directory of a Hugging Face token classifier.
        texts: A file or directory that `tag` can read, or strings or Docs.
        output_dir: The directory for the pseudo-labels and the student.
        gold: Gold annotations, which are oversampled in training.
        config: The student's config, by built-in name or path. By default it is chosen
            by the language of `texts`.
        lang: The spaCy language code, or "auto" to detect it.
        processes: The number of labeling processes on a CPU. None means as many as the
            cores and the available memory allow.
        gpu_id: A GPU index, or -1 for the CPU. By default, GPU 0 is used if it works.
        format: The format of `texts`. By default it is detected.
        encoding: The encoding of `texts`. By default it is detected.
        text_column: The name or number of the column of `texts` to read.
        overrides: Config overrides, such as `{"training.max_steps": 500}`.
        progress: Called with the number of labeled passages and the total number.
        verbose: Whether the config's logger may print its table of scores.

    Returns:
        The student, which is saved as `output_dir/model-best`.

    Raises:
        CrfNerError: If an input is invalid, the teacher predicts no entities, or
            `output_dir` is in use or has labels from another teacher or other texts.
    """
    checkpoints = Checkpoints(Path(output_dir))
    labels_path = Path(output_dir, _LABELS_FILE)
    _validate_paths(teacher, [texts, gold], checkpoints, labels_path)
    options = build_reader_options(format, encoding, text_column, annotated=False)
    sample, stream = _peek_texts(read_texts(texts, options))
    check_language(teacher, sample)
    if lang == "auto":
        lang = overrides.get("nlp.lang", lang)
    if is_detected := lang == "auto":
        lang = detect_language(sample)
    # `gold` may be read twice, and may be an iterator.
    if isinstance(gold, Iterator):
        gold = list(gold)
    # Validate the config and the gold data before labeling, which can take hours.
    inputs = _read_student_inputs(config, overrides, gold, lang)

    with (
        checkpoints.lock_directory(),
        use_device(gpu_id) as gpu_id,
        wrap_config_errors(),
    ):
        stats = label_texts(
            teacher,
            stream,
            labels_path,
            lang=lang,
            processes=processes,
            progress=progress or (lambda labeled, total: None),
        )
        corpus = _load_pseudo_labels(labels_path, stats)
        # The leading texts may not be typical, as in a directory sorted by language.
        if is_detected:
            lang = detect_language(corpus.sample_texts(_DETECTION_SAMPLE_SIZE))
            if lang != inputs.lang:
                logger.info(f"The language of all texts is {lang}, not {inputs.lang}.")
                inputs = _read_student_inputs(config, overrides, gold, lang)
        test_docs = train_student(
            corpus,
            checkpoints,
            inputs.config_path,
            lang=inputs.lang,
            gold=_reconcile_gold_labels(inputs.gold, corpus, teacher, inputs.lang),
            overrides=overrides,
            gpu_id=gpu_id,
            verbose=verbose,
        )
    logger.info(f"\nSaved {checkpoints.best}.")
    _log_comparison(spacy.load(checkpoints.best), test_docs, stats)
    # Reload the student, because scoring added the test words to the loaded copy's
    # vocab.
    return spacy.load(checkpoints.best)


def _validate_paths(
    teacher: PipelineSource,
    sources: Iterable[object],
    checkpoints: Checkpoints,
    labels_path: Path,
) -> None:
    """Raise a `CrfNerError` if an output would overwrite `teacher` or a source file."""
    model_paths = [checkpoints.best, checkpoints.displaced]
    files = [file for source in sources for file in list_source_files(source)]
    validate_output_paths(files, [*model_paths, labels_path])
    if isinstance(teacher, str | Path):
        validate_output_paths([Path(teacher)], model_paths)


def _read_student_inputs(
    config: StrPath | None,
    overrides: Mapping[str, Any],
    gold: GoldSource | None,
    lang: str,
) -> _StudentInputs:
    """Choose and validate the config, and tokenize `gold`, for a student of `lang`."""
    lang = resolve_language_code(lang)
    config_path = choose_config(config, overrides, lang)
    read_config(config_path, overrides)
    docs = [] if gold is None else read_gold(gold, lang, build_reader_options()).docs
    return _StudentInputs(lang, config_path, docs)


def _peek_texts(texts: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """Return the leading texts, and an iterator that still yields all of `texts`."""
    sample = list(islice(texts, _DETECTION_SAMPLE_SIZE))
    return sample, chain(sample, texts)


def _load_pseudo_labels(path: Path, stats: LabelingStats) -> PseudoLabelCorpus:
    logger.info(f"{path}: {stats.words:,} words, {stats.entities:,} entities.")
    corpus = PseudoLabelCorpus(path)
    if not corpus.label_counts:
        raise CrfNerError(
            f"The teacher predicted no entities in {path}, so a student cannot be "
            "trained. Check that the teacher suits the language of the texts."
        )
    return corpus


def _reconcile_gold_labels(
    gold: list[Doc], corpus: PseudoLabelCorpus, teacher: PipelineSource, lang: str
) -> list[Doc]:
    """Return `gold` with the teacher's entities for each label that it never uses.

    Otherwise the gold would tag those entities as O, contradicting the pseudo-labels.

    Raises:
        CrfNerError: If `gold` has a label that the pseudo-labels lack.
    """
    teacher_labels = corpus.label_counts.keys()
    gold_labels = {entity.label_ for doc in gold for entity in doc.ents}
    if unknown_labels := sorted(gold_labels - teacher_labels):
        raise CrfNerError(
            f"The gold has {', '.join(unknown_labels)}, but the teacher predicted only "
            f"{', '.join(sorted(teacher_labels))}. Rename the gold's labels, or "
            "distill without `gold` and then add new labels with crf-ner train --from."
        )
    if gold and (missing_labels := teacher_labels - gold_labels):
        logger.info(
            f"The teacher adds {', '.join(sorted(missing_labels))} to the gold."
        )
        nlp = load_teacher(teacher, lang, quiet=True)
        return list(add_teacher_entities(nlp, gold, missing_labels))
    return gold


def _log_comparison(
    student: Language, test_docs: Sequence[Doc], teacher_stats: LabelingStats
) -> None:
    """Log the student's agreement with the teacher, and the throughput of both."""
    # Measure throughput before scoring, which would warm the student's word cache.
    student_speed = _measure_words_per_second(student, test_docs)
    scores = compute_scores(compare_predictions(student, test_docs, by_sentence=False))
    table = format_score_table(scores)
    logger.info("\n".join(["Agreement with the teacher on held-out text:", *table]))
    logger.info(
        "Words per second in one process: the teacher "
        f"{teacher_stats.words_per_second:,.0f}, the student {student_speed:,.0f}."
    )


def _measure_words_per_second(nlp: Language, docs: Sequence[Doc]) -> float:
    """Return the throughput of `nlp`, including tokenization as the teacher's does."""
    texts = [doc.text for doc in docs]
    # This warm-up call loads the compiled kernels.
    nlp(next((doc.text for doc in docs if doc.ents), ""))
    start_time = time.perf_counter()
    deque(nlp.pipe(texts), maxlen=0)
    seconds = time.perf_counter() - start_time
    return sum(not token.is_space for doc in docs for token in doc) / seconds
