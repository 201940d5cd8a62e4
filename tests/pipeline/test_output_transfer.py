"""Initializing a new output layer from the pretrained one."""

import numpy as np
import pytest
import spacy
from helpers import get_entities, make_example

from spacy_crf_ner.tokens.batch import Batch
from spacy_crf_ner.training.builtin_configs import find_config

# The labels' names don't resemble the English model's. SNACK has no counterpart in it.
SENTENCES = [
    (
        "Helen Marsh flew to Kenya with a sandwich .",
        "B-WHO I-WHO O O B-WHERE O O B-SNACK O",
    ),
    ("Tom said that he lives in New Zealand .", "B-WHO O O O O O B-WHERE I-WHERE O"),
    ("They met Peter Novak in France today .", "O O B-WHO I-WHO O B-WHERE O O"),
]
TEXT = "Amara Okafor said that she would move to Brazil."
EXPECTED = [("Amara Okafor", "WHO"), ("Brazil", "WHERE")]


def initialize_pipeline(overrides):
    config = spacy.util.load_config(
        find_config("english"), {"initialize.after_init": None} | overrides
    )
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = [make_example(nlp, *sentence) for sentence in SENTENCES]
    nlp.initialize(lambda: examples)
    return nlp


@pytest.mark.parametrize(
    "overrides",
    [{}, {"components.crf_ner.scheme": "BIO"}, {"components.crf_ner.nested": True}],
)
def test_similar_labels_are_predicted_before_any_update(overrides):
    scale = {"initialize.components.crf_ner.output_transfer": 1.0}
    assert get_entities(initialize_pipeline(scale | overrides)(TEXT)) == EXPECTED


def test_zero_output_transfer_gives_new_output_layer():
    nlp = initialize_pipeline({"initialize.components.crf_ner.output_transfer": 0.0})
    _, transitions = nlp.get_pipe("crf_ner").model.predict(Batch([nlp.make_doc(TEXT)]))
    assert not np.any(transitions)
    assert get_entities(nlp(TEXT)) != EXPECTED
