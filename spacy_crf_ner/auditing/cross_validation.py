"""Cross-validates a corpus, to get scores, a learning curve and label issues."""

import shutil
from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..evaluation.intervals import compute_f1_intervals, compute_gain_interval
from ..evaluation.scores import compute_prf
from ..execution.processes import map_on_available_cores, map_on_processes
from ..files import create_temporary_directory
from ..formats.corpus import Corpus, Origin, write_corpus
from ..tokens.entities import EntityStore
from ..training.checks import validate_training_data
from ..training.initialize import get_seed
from .fold_evaluation import DocResult, FoldEvaluator, FoldTask
from .fold_training import FoldTrainer, suppress_training_logs
from .folds import Segment, build_stratified_groups, iter_folds
from .label_issues import LabelIssueScorer

_FOLD_COUNT = 5
# Maps each training fraction on the learning curve to its fold count. At fractions
# below 0.5, two folds suffice to include every text in a test set.
_CURVE_POINTS = {0.2: 2, 0.4: 2, 1 - 1 / _FOLD_COUNT: _FOLD_COUNT}
# The number of models that an audit trains.
RUNS = sum(_CURVE_POINTS.values())


class _Fold(NamedTuple):
    """The training and test data of one model, at one point of the learning curve.

    Attributes:
        test_segments: Each test segment, after the index of its duplicate group.
    """

    point_index: int
    train_segments: list[Segment]
    test_segments: list[tuple[int, Segment]]


def cross_validate(
    corpus: Corpus,
    trainer: FoldTrainer,
    store: EntityStore,
    processes: int | None,
    progress: Callable[[int], object] | None,
) -> dict[str, Any]:
    """Train and test `RUNS` models, and return the JSON result of `audit`.

    Args:
        corpus: The gold Docs, which are not modified.
        trainer: Trains each model. Its config's seed also assigns the folds.
        store: The location of the entities that the models learn.
        processes: The number of models to train in parallel. None selects it.
        progress: Called with 1 after each model is tested.

    Raises:
        CrfNerError: If too few distinct texts have an entity.
    """
    groups = build_stratified_groups(corpus.docs, get_seed(trainer.config))
    with suppress_training_logs():
        validate_training_data(corpus.docs, None, store=store)
    folds = [
        _Fold(point_index, train, [(i, s) for i in test_indices for s in groups[i]])
        for point_index, (fraction, fold_count) in enumerate(_CURVE_POINTS.items())
        for train, test_indices in iter_folds(groups, fold_count, fraction)
    ]
    labels = sorted({e.label_ for doc in corpus.docs for e in store.read(doc)})
    scorer = LabelIssueScorer(corpus.docs, store, trainer.is_short_run)
    evaluator = FoldEvaluator(trainer, labels, scorer)
    counts = np.zeros((len(_CURVE_POINTS), len(groups), len(labels) + 1, 3), np.int32)
    issues: list[dict[str, Any]] = []
    with closing(_iter_fold_results(evaluator, folds, processes)) as fold_results:
        for fold, results in zip(folds, fold_results, strict=True):
            for (index, segment), result in zip(
                fold.test_segments, results, strict=True
            ):
                counts[fold.point_index, index] += result.counts
                issues += (
                    _add_origin(row, segment, corpus) for row in result.issue_rows
                )
            if progress:
                progress(1)
    issues.sort(key=lambda row: -row["score"])
    return {**_summarize_counts(counts, labels, folds), "suspects": issues}


def _iter_fold_results(
    evaluator: FoldEvaluator, folds: Sequence[_Fold], processes: int | None
) -> Generator[list[DocResult]]:
    """Yield the result of each fold, in order. Closing the generator stops workers."""
    with create_temporary_directory(Path(gettempdir())) as parent_directory:
        directories = [parent_directory / str(index) for index in range(len(folds))]
        tasks = map(_write_fold, folds, directories, strict=True)
        if processes is None and evaluator.trainer.uses_one_core:
            results = map_on_available_cores(evaluator, tasks, len(folds))
        elif processes and processes > 1:
            results = map_on_processes(evaluator, tasks, min(processes, len(folds)))
        else:
            results = (evaluator(task) for task in tasks)
        with closing(results):
            for result, directory in zip(results, directories, strict=True):
                shutil.rmtree(directory)
                yield result


def _write_fold(fold: _Fold, directory: Path) -> FoldTask:
    train_path, test_path = directory / "train.spacy", directory / "test.spacy"
    write_corpus([segment.doc for segment in fold.train_segments], train_path)
    write_corpus([segment.doc for _, segment in fold.test_segments], test_path)
    return FoldTask(train_path, test_path, fold.point_index == len(_CURVE_POINTS) - 1)


def _summarize_counts(
    counts: NDArray, labels: Sequence[str], folds: Sequence[_Fold]
) -> dict[str, Any]:
    """Return the scores and the learning curve.

    `counts` has shape (point_count, group_count, len(labels) + 1, 3).
    """
    scores_by_point = [_compute_label_scores(point_counts) for point_counts in counts]
    *label_scores, overall = scores_by_point[-1]
    return {
        **{f"ents_{key}": value for key, value in overall.items()},
        "ents_per_type": dict(zip(labels, label_scores, strict=True)),
        "learning_curve": [
            _compute_mean_size([f for f in folds if f.point_index == index])
            | scores[-1]
            for index, scores in enumerate(scores_by_point)
        ],
        "last_doubling": {
            "gain": overall["f"] - scores_by_point[-2][-1]["f"],
            "interval": compute_gain_interval(*counts[-2:]),
        },
    }


def _compute_label_scores(counts: NDArray) -> list[dict[str, Any]]:
    """Return the scores of each label, followed by the overall scores."""
    totals = counts.sum(axis=0).tolist()
    return [
        {**compute_prf(*row), "f_interval": interval}
        for row, interval in zip(totals, compute_f1_intervals(counts), strict=True)
    ]


def _compute_mean_size(folds: Sequence[_Fold]) -> dict[str, int]:
    """Return the mean number of texts and words in the training sets of `folds`."""
    lengths = [len(segment.doc) for fold in folds for segment in fold.train_segments]
    return {
        "texts": round(len(lengths) / len(folds)),
        "words": round(sum(lengths) / len(folds)),
    }


def _add_origin(
    row: dict[str, Any], segment: Segment, corpus: Corpus
) -> dict[str, Any]:
    """Return `row` with its input record's location, and offsets in that record."""
    # Docs that were passed in memory have no file, and are numbered from 1.
    origins = (
        corpus.origins[segment.doc_index]
        if corpus.origins
        else [Origin(None, segment.doc_index + 1)]
    )
    start = segment.start_char + row["start"]
    origin = origins[bisect_right(origins, start, key=lambda o: o.start) - 1]
    offset = segment.start_char - origin.start
    return {
        "id": origin.id,
        "source_file": origin.file,
        "source_line": origin.line,
        **row,
        "start": row["start"] + offset,
        "end": row["end"] + offset,
    }
