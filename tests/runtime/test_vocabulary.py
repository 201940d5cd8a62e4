"""Saved vocabularies contain no email address and do not reveal word order."""

import pytest
import spacy
from helpers import fit_pipeline, get_confidences, make_example, make_examples

from spacy_crf_ner.pretrained import PRETRAINED_MODELS
from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.runtime.vocabulary import hash_words
from spacy_crf_ner.tokens.spelling import normalize_words

ADDRESSES = (
    "ann.lee@example.org",
    "mailto:Bob@example.net",
    "CY@EXAMPLE.COM",
    "di＠example.com",
)


def read_word_encoder_settings(pipeline_directory):
    (path,) = pipeline_directory.glob("crf_ner/word_encoder.*.safetensors")
    return ModuleState.from_bytes(path.read_bytes()).settings


def assert_vocabularies_are_sorted(settings):
    for key in "hashed_word_counts", "character_counts":
        assert list(settings[key]) == sorted(settings[key]) != []


@pytest.mark.parametrize("is_in_initial_data", [True, False])
def test_email_address_never_enters_vocabulary(is_in_initial_data, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("crf_ner")
    examples = make_examples(nlp) + [
        make_example(nlp, f"Okafor emailed {address}", "B-PER O O")
        for address in ADDRESSES
    ]
    initial_examples = examples if is_in_initial_data else make_examples(nlp)
    optimizer = nlp.initialize(lambda: initial_examples)
    fit_pipeline(nlp, examples, 1, optimizer=optimizer).to_disk(tmp_path)
    counts = read_word_encoder_settings(tmp_path)["hashed_word_counts"]
    words = normalize_words(["emailed", *ADDRESSES])
    ordinary_hash, *address_hashes = hash_words(map(str.lower, words))
    assert ordinary_hash in counts
    assert [word_hash in counts for word_hash in address_hashes] == [False] * 4


def test_saving_sorts_vocabularies_and_preserves_predictions(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("crf_ner")
    fit_pipeline(nlp, make_examples(nlp), 20).to_disk(tmp_path)
    assert_vocabularies_are_sorted(read_word_encoder_settings(tmp_path))
    text = "Helen Marsh flew to New York ."
    actual = get_confidences(spacy.load(tmp_path)(text))
    assert actual == pytest.approx(get_confidences(nlp(text))) and actual


@pytest.mark.parametrize("name", PRETRAINED_MODELS)
def test_pretrained_vocabularies_are_sorted(name):
    model = PRETRAINED_MODELS[PRETRAINED_MODELS[name].base_name or name]
    settings = read_word_encoder_settings(model.directory)
    assert_vocabularies_are_sorted(settings)
