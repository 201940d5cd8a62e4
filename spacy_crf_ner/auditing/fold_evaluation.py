"""Trains and tests the model of one fold, in any process.

Docs are exchanged as files, because a pickled Doc includes its vocab and its vectors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..evaluation.compare import compare_predictions
from ..evaluation.intervals import count_outcomes
from ..pipeline.lookup import get_entity_store, get_only_recognizer
from .annotation_counts import AnnotationCounts
from .fold_training import FoldTrainer, read_docs
from .label_issues import LabelIssue, LabelIssueScorer, find_label_issues

# The context on each side of a label issue, for texts without sentence boundaries.
_MAX_CONTEXT_CHARACTERS = 300


class FoldTask(NamedTuple):
    """The DocBin files of one fold, and whether to report its label issues."""

    train_path: Path
    test_path: Path
    reports_issues: bool


class DocResult(NamedTuple):
    """The result for one test Doc.

    Attributes:
        counts: The result of `count_outcomes`.
        issue_rows: The report's rows without their origin. Offsets are in the Doc.
    """

    counts: NDArray
    issue_rows: list[dict[str, Any]]


@dataclass(frozen=True)
class FoldEvaluator:
    """A picklable callable that returns a result for each test Doc of a fold."""

    trainer: FoldTrainer
    labels: Sequence[str]
    scorer: LabelIssueScorer

    def __call__(self, task: FoldTask) -> list[DocResult]:
        with self.trainer.train_model(task.train_path) as nlp:
            return [
                DocResult(
                    count_outcomes(
                        compare_predictions(nlp, [doc], is_nested_gold=True),
                        self.labels,
                    ),
                    self._build_issue_rows(nlp, doc) if task.reports_issues else [],
                )
                for doc in read_docs(task.test_path, nlp.vocab)
            ]

    def _build_issue_rows(self, nlp: Language, doc: Doc) -> list[dict[str, Any]]:
        local_counts = AnnotationCounts([doc], get_entity_store(nlp))
        return [
            _build_issue_row(issue, self.scorer(issue, local_counts))
            for issue in find_label_issues(
                nlp, get_only_recognizer(nlp).candidates, doc
            )
        ]


def _build_issue_row(issue: LabelIssue, score: float) -> dict[str, Any]:
    sentence, span = issue.sentence, issue.span
    start_in_sentence = span.start_char - sentence.start_char
    end_in_sentence = start_in_sentence + len(span.text)
    return {
        "problem": issue.type,
        "gold": _serialize_entities(issue.gold),
        "model": _serialize_entities(issue.predicted),
        "score": score,
        "start": span.start_char,
        "end": span.start_char + len(span.text),
        "before": sentence.text[:start_in_sentence][-_MAX_CONTEXT_CHARACTERS:],
        "span": span.text,
        "after": sentence.text[end_in_sentence:][:_MAX_CONTEXT_CHARACTERS],
    }


def _serialize_entities(entities: Iterable[Span]) -> list[dict[str, str]]:
    return [{"text": entity.text, "label": entity.label_} for entity in entities]
