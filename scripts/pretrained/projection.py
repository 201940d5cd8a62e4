"""Converts gold entities of other schemes to OntoNotes' labels, with a model's help.

The gold says where the people, organizations and places are. The model's predictions
supply the other labels, and choose between the labels that a gold label allows.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import batched, chain

from spacy.language import Language
from spacy.tokens import Doc

from spacy_crf_ner.training.segments import OUTSIDE_LABEL, SegmentedText

from .corpora import (
    Documents,
    LabeledSpan,
    build_sentence,
    count_labels,
    flatten_sentence,
    get_text,
    group_sentences,
)

# The OntoNotes labels that agree with a gold label, or else with its coarse type. The
# first replaces a prediction that disagrees. None leaves the tokens unannotated.
_ALLOWED_LABELS: dict[str, tuple[str | None, ...]] = {
    "PER": ("PERSON",),
    "ORG": ("ORG", "NORP"),
    "LOC": ("GPE", "LOC", "FAC", "NORP"),
    "person": ("PERSON", "NORP"),
    "organization": ("ORG", "NORP"),
    "organization_religion": (None, "ORG", "NORP"),
    "organization_sportsleague": (None, "ORG", "EVENT"),
    "location": ("LOC", "GPE", "FAC", "NORP"),
    "location_GPE": ("GPE", "LOC", "NORP", "LANGUAGE"),
    "location_park": ("FAC", "LOC", "GPE"),
    "location_road": ("FAC", "LOC", "ORG"),
    "building": ("FAC", "ORG"),
    "art": ("WORK_OF_ART",),
    "event": ("EVENT", "DATE"),
    "product": ("PRODUCT", "WORK_OF_ART"),
    "product_food": (None, "PRODUCT", "ORG"),
    "product_software": ("PRODUCT", "ORG"),
    "other": (OUTSIDE_LABEL, "PRODUCT", "MONEY", "NORP", "WORK_OF_ART", "EVENT"),
    "other_astronomything": (None, "LOC"),
    "other_award": (None, "WORK_OF_ART", "EVENT"),
    "other_god": (None, "PERSON"),
    "other_language": (None, "LANGUAGE", "NORP"),
    "other_law": (None, "LAW"),
}
_NAME_LABELS = "PERSON", "ORG", "GPE"
# A sports team is a GPE if its name is this many times as common as a place's name.
_MIN_PLACE_RATIO = 5
_BATCH_SIZE = 2000


def project_labels(nlp: Language, docs: Documents, *, is_complete: bool) -> Documents:
    """Return `docs` with OntoNotes' labels.

    Args:
        nlp: A pipeline that predicts OntoNotes' labels.
        docs: Sentences with Few-NERD's labels, or with PER, ORG and LOC.
        is_complete: Whether the gold has every person, organization and place, and
            no common noun.
    """
    label_counts = count_labels(docs)
    sentences = []
    for batch in batched(
        map(flatten_sentence, chain(*docs)), _BATCH_SIZE, strict=False
    ):
        inputs = (Doc(nlp.vocab, [t.strip() for t in tokens]) for tokens, _ in batch)
        for (tokens, gold), doc in zip(batch, nlp.pipe(inputs), strict=True):
            predicted: list[LabeledSpan] = [
                (e.start, e.end, e.label_) for e in doc.ents
            ]
            sentences.append(
                _merge_spans(tokens, gold, predicted, label_counts, is_complete)
            )
    return group_sentences(sentences)


def _merge_spans(
    tokens: list[str],
    gold: list[LabeledSpan],
    predicted: list[LabeledSpan],
    label_counts: Mapping[str, Counter[str]],
    is_complete: bool,
) -> SegmentedText:
    spans: list[LabeledSpan] = []
    for start, end, gold_label in gold:
        assert gold_label
        if gold_label == "organization_sportsteam":
            counts = label_counts[get_text(tokens[start:end])]
            if counts["location_GPE"] > _MIN_PLACE_RATIO * counts[gold_label]:
                gold_label = "location_GPE"
        allowed = (
            _ALLOWED_LABELS.get(gold_label)
            or _ALLOWED_LABELS[gold_label.partition("_")[0]]
        )
        is_name = is_complete or not tokens[start].islower()
        label = allowed[0] if is_name or allowed[0] == OUTSIDE_LABEL else None
        if overlapping := [s for s in predicted if s[0] < end and s[1] > start]:
            first, last = overlapping[0], overlapping[-1]
            # OntoNotes includes a leading article.
            start -= first[0] == start - 1 and tokens[start - 1].lower() == "the "
            last_end = last[1] - (
                tokens[last[1] - 1] in ("'s ", "' ") and last[1] > end
            )
            if len(overlapping) > 1 or (first[0], last_end) != (start, end):
                # Guidelines differ on boundaries, so neither span is trusted.
                start, end, label = min(start, first[0]), max(end, last[1]), None
            elif first[2] in allowed:
                label = first[2]
        spans.append((start, end, label))
    for start, end, label in predicted:
        if not any(i < end and j > start for i, j, _ in gold):
            if label in _NAME_LABELS:
                label = OUTSIDE_LABEL if is_complete else None
            spans.append((start, end, label))
    disjoint: list[LabeledSpan] = []
    for start, end, label in sorted(spans, key=lambda span: span[:2]):
        if disjoint and start < disjoint[-1][1]:
            disjoint[-1] = disjoint[-1][0], max(end, disjoint[-1][1]), None
        else:
            disjoint.append((start, end, label))
    return build_sentence(tokens, [s for s in disjoint if s[2] != OUTSIDE_LABEL])


def coarsen_labels(sentence: SegmentedText) -> SegmentedText:
    """Convert OntoNotes' labels to PER, ORG and LOC, without a leading article."""
    tokens, spans = flatten_sentence(sentence)
    labels = {"PERSON": "PER", "ORG": "ORG", None: None}
    labels |= dict.fromkeys(["GPE", "LOC", "FAC"], "LOC")
    coarse_spans = [
        (
            start + (end - start > 1 and tokens[start].lower() == "the "),
            end,
            labels[label],
        )
        for start, end, label in spans
        if label in labels
    ]
    return build_sentence(tokens, coarse_spans)
