"""Compares masks with token probabilities that are summed from `candidates`."""

import numpy as np
import pytest
import spacy
from helpers import fit_pipeline, make_example, make_random_pipeline
from spacy.tokens import Span

from spacy_crf_ner.tagging.masking import Mask, find_masks

TYPES = {"PER": "PERSON", "LOC": "LOCATION"}
TEXT = "Helen Marsh\n flew to New York and met Okafor in Berlin today"


@pytest.mark.parametrize("scheme", ["BILUO", "BIO"])
def test_masks_agree_with_candidates_and_ignore_component_threshold(scheme):
    nlp = make_random_pipeline(scheme=scheme, threshold=1.0)
    pipe, doc = nlp.get_pipe("crf_ner"), nlp(TEXT)
    candidates = pipe.candidates(doc, 0.0)
    is_word = np.array([not token.is_space for token in doc])
    for entity_types in TYPES, {"PER": "PERSON"}:
        expected = np.zeros(len(doc))
        for span in candidates:
            if span.label_ in entity_types:
                expected[span.start : span.end] += span._.confidence
        expected *= is_word
        for threshold in np.quantile(expected[is_word], [0.1, 0.5, 0.9]) - 1e-4:
            scores, ranges = np.zeros(len(doc)), set()
            for start, end, _, score in find_masks(
                doc, [pipe], entity_types, threshold
            ):
                assert score >= threshold
                if (start, end) not in ranges:
                    assert score == pytest.approx(expected[start:end].max(), abs=1e-5)
                    assert not scores[start:end].any()
                    scores[start:end] = score
                    ranges.add((start, end))
            assert scores[expected >= threshold].all()


def test_entity_of_another_component_is_masked_with_score_one():
    nlp = make_random_pipeline()
    doc = nlp.make_doc(TEXT)
    doc.ents = [Span(doc, 3, 5, "CODE")]
    masks = find_masks(doc, [nlp.get_pipe("crf_ner")], {"CODE": "CODE"}, 0.05)
    assert masks == [Mask(3, 5, "CODE", 1.0)]


def test_inner_entity_is_masked_inside_an_ignored_entity():
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("crf_ner", config={"nested": True})
    example = make_example(nlp, "She read Helen Marsh Stories", "O O B-ART I-ART I-ART")
    gold = example.reference
    gold.spans["sc"] = [*gold.ents, Span(gold, 2, 4, "PER")]
    doc = fit_pipeline(nlp, [example], steps=40).make_doc(gold.text)
    masks = find_masks(doc, [pipe], {"PER": "PERSON"}, 0.5)
    assert [mask[:3] for mask in masks] == [(2, 4, "PERSON")]
