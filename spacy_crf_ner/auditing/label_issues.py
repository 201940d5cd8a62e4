"""Finds and ranks label issues: out-of-fold predictions that contradict the gold.

Most disagreements are model errors. To rank the annotation errors first, the score
combines the model's probabilities with the annotation of the same words elsewhere in
the corpus, and with a prior for each type of annotation error.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..evaluation.compare import EntityKey, get_entity_keys
from ..pipeline.lookup import get_entity_store
from ..tokens.batch import IOB_MISSING
from ..tokens.entities import FLAT_STORE, EntityStore, get_predicted_entities
from ..tokens.sentences import copy_without_annotations, iter_spans_with_entities
from ..tokens.splits import split_tokens
from ..tokens.tokenizer import get_split
from .annotation_counts import AnnotationCounts

# The lower bound to which probabilities are clipped.
_MIN_PROBABILITY = 1e-4
# Each of an entity's two boundaries can be off by one token in either direction.
_BOUNDARY_ERROR_COUNT = 4

# Returns the spans of a tagged Doc whose probability is at least the given minimum.
type CandidateFinder = Callable[[Doc, float], list[Span]]


class LabelIssue(NamedTuple):
    """A region of a sentence where the gold and the predicted entities differ.

    Attributes:
        sentence: The gold sentence.
        gold: The gold entities in the region.
        predicted: The predicted entities in the region. One of the lists may be empty.
        odds: The model's probability of `predicted`, divided by that of `gold`.
    """

    sentence: Span
    gold: list[Span]
    predicted: list[Span]
    odds: float

    @property
    def span(self) -> Span:
        """The smallest span that covers the gold and the predicted entities."""
        entities = self.gold + self.predicted
        start, end = min(e.start for e in entities), max(e.end for e in entities)
        return self.sentence.doc[start:end]

    @property
    def type(self) -> str:
        """The value of the report's `problem` column."""
        if not (self.gold and self.predicted):
            return "not an entity" if self.gold else "missing"
        gold_boundaries = [(e.start, e.end) for e in self.gold]
        predicted_boundaries = [(e.start, e.end) for e in self.predicted]
        return "label" if gold_boundaries == predicted_boundaries else "edges"


def find_label_issues(
    nlp: Language, find_candidates: CandidateFinder, gold: Doc
) -> Iterator[LabelIssue]:
    """Tag each sentence of `gold`, and yield the regions where the entities differ.

    Args:
        nlp: A pipeline that was not trained on `gold`.
        find_candidates: The `candidates` method of the pipeline's `crf_ner` component.
        gold: An annotated Doc. Regions that have an unannotated token are skipped.
    """
    gold = split_tokens(gold, get_split(nlp))
    store = get_entity_store(nlp)
    sentences = list(iter_spans_with_entities([gold], by_sentence=True, store=store))
    docs = nlp.pipe(copy_without_annotations(nlp.vocab, span) for span, _ in sentences)
    for (sentence, entities), doc in zip(sentences, docs, strict=True):
        gold_keys = get_entity_keys(entities, sentence.start)
        predicted_keys = get_entity_keys(get_predicted_entities(doc))
        if gold_keys == predicted_keys:
            continue
        # Entities in both the gold and the predictions may overlap a region, but must
        # not affect the region's odds.
        shared_keys = gold_keys & predicted_keys
        marginals = {
            key: span._.confidence
            for span in find_candidates(doc, _MIN_PROBABILITY)
            if (key := (span.start, span.end, span.label_)) not in shared_keys
        }
        yield from _iter_sentence_issues(sentence, gold_keys, predicted_keys, marginals)


class LabelIssueScorer:
    """Scores the label issues of a corpus.

    Args:
        docs: All gold Docs of the corpus.
        store: The location of their entities.
        is_short_run: Whether the models are trained for only a few epochs.
    """

    def __init__(
        self,
        docs: Sequence[Doc],
        store: EntityStore = FLAT_STORE,
        is_short_run: bool = False,
    ) -> None:
        # After a full run, the square root compensates for the model's overconfidence
        # in its errors.
        self._odds_exponent = 1.0 if is_short_run else 0.5
        self._corpus_counts = counts = AnnotationCounts(docs, store)
        self._label_count = len({label for _, label in counts.entity_counts})
        entity_rate = counts.entity_counts.total() / counts.token_count
        self._spurious_entity_prior = entity_rate / self._label_count

    def __call__(self, issue: LabelIssue, local_counts: AnnotationCounts) -> float:
        """Return a score from 0 to 1 that is higher for a likelier annotation error.

        Args:
            issue: The label issue.
            local_counts: The counts of the issue's own Doc. That Doc is also in the
                corpus counts, so it has twice the weight of the others.
        """
        odds = issue.odds**self._odds_exponent * self._get_noise_prior(issue)
        for counts in self._corpus_counts, local_counts:
            odds *= counts.compute_odds(issue.predicted, issue.gold)
        return odds / (1 + odds)

    def _get_noise_prior(self, issue: LabelIssue) -> float:
        """Return the prior of this annotation error, relative to an omitted entity.

        An entity can be omitted in only one way. The prior of another type of error is
        divided among the ways in which it can occur.
        """
        if issue.type == "missing":
            return 1.0
        if issue.type == "label":
            return 1 / (self._label_count - 1)
        if [e.label for e in issue.gold] == [e.label for e in issue.predicted]:
            return 1 / _BOUNDARY_ERROR_COUNT
        return self._spurious_entity_prior


def _iter_sentence_issues(
    sentence: Span,
    gold_keys: set[EntityKey],
    predicted_keys: set[EntityKey],
    marginals: dict[EntityKey, float],
) -> Iterator[LabelIssue]:
    """Yield an issue for each overlapping group of gold/prediction mismatches."""
    for keys in _group_overlapping_keys(sorted(gold_keys ^ predicted_keys)):
        start, end = keys[0][0], max(end for _, end, _ in keys)
        if any(token.ent_iob == IOB_MISSING for token in sentence[start:end]):
            continue
        gold = [key for key in keys if key in gold_keys]
        predicted = [key for key in keys if key in predicted_keys]
        gold_probability = _estimate_probability(gold, start, end, marginals)
        predicted_probability = _estimate_probability(predicted, start, end, marginals)
        yield LabelIssue(
            sentence,
            _create_spans(sentence, gold),
            _create_spans(sentence, predicted),
            predicted_probability / gold_probability,
        )


def _create_spans(sentence: Span, keys: Collection[EntityKey]) -> list[Span]:
    """Return spans of `sentence.doc` for keys that are relative to `sentence`."""
    return [
        Span(sentence.doc, sentence.start + start, sentence.start + end, label)
        for start, end, label in keys
    ]


def _group_overlapping_keys(
    sorted_keys: Sequence[EntityKey],
) -> Iterator[list[EntityKey]]:
    group: list[EntityKey] = []
    for key in sorted_keys:
        if group and key[0] >= max(end for _, end, _ in group):
            yield group
            group = []
        group.append(key)
    yield group


def _estimate_probability(
    keys: Sequence[EntityKey], start: int, end: int, marginals: dict[EntityKey, float]
) -> float:
    """Estimate the probability that `keys` are the entities of tokens `start:end`.

    The estimate is the minimum of each entity's marginal probability, and of each other
    token's probability of being outside all entities.
    """
    probabilities = np.ones(end - start)
    for (span_start, span_end, _), marginal in marginals.items():
        probabilities[max(span_start - start, 0) : max(span_end - start, 0)] -= marginal
    for key in keys:
        probabilities[key[0] - start : key[1] - start] = marginals.get(key, 0.0)
    return max(float(probabilities.min()), _MIN_PROBABILITY)
