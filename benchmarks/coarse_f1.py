"""Scores pipelines of any label set on persons, locations and organizations."""

from typing import NamedTuple

from spacy.scorer import PRFScore
from spacy.tokens import Doc

from spacy_crf_ner.tokens.spelling import POSSESSIVE_SUFFIXES

COARSE_LABELS = {"PERSON": "PER", "GPE": "LOC", "FAC": "LOC"} | {
    label: label for label in ("PER", "LOC", "ORG")
}


class CoarseScores(NamedTuple):
    # The F1 score in percent.
    f1: float
    # (confidence, is_correct) for each prediction. Empty for a baseline pipeline.
    predictions: list[tuple[float, bool]]


def get_coarse_entities(doc):
    """Return a dict from (start, end, coarse label) to the entity.

    The offsets exclude a leading "the" and a trailing possessive, on which annotation
    guidelines differ.
    """
    entities = {}
    for entity in doc.ents:
        if label := COARSE_LABELS.get(entity.label_):
            start = entity.start + (entity[0].lower_ == "the")
            end = entity.end - (entity[-1].text in POSSESSIVE_SUFFIXES)
            if start < end:
                entities[start, end, label] = entity
    return entities


def compute_coarse_scores(nlp, gold_docs, transform=str):
    """Tag the gold tokens, after applying `transform` to each, and score the result."""
    inputs = (
        Doc(nlp.vocab, [transform(token.text) for token in doc]) for doc in gold_docs
    )
    counts, predictions = PRFScore(), []
    for doc, gold_doc in zip(nlp.pipe(inputs), gold_docs, strict=True):
        predicted, reference = get_coarse_entities(doc), get_coarse_entities(gold_doc)
        counts.score_set(set(predicted), set(reference))
        if nlp.has_pipe("crf_ner"):
            predictions += [
                (entity._.confidence, key in reference)
                for key, entity in predicted.items()
            ]
    return CoarseScores(100 * counts.fscore, predictions)


def compute_calibration_error(predictions):
    """Return the expected calibration error of (confidence, is_correct), in 10 bins."""
    bin_errors = [0.0] * 10
    for confidence, is_correct in predictions:
        bin_errors[min(int(10 * confidence), 9)] += confidence - is_correct
    return sum(map(abs, bin_errors)) / len(predictions)
