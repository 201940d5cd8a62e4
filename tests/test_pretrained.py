"""The accuracy and metadata of the pretrained models."""

import json

import pytest
import spacy
from helpers import ROOT

import spacy_crf_ner
from benchmarks.coarse_f1 import compute_coarse_scores
from benchmarks.corpora import split_into_sentences
from benchmarks.english import compute_megabytes
from scripts.pretrained.corpora import read_iob2
from scripts.pretrained.training import compute_f1
from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.pretrained import DEFAULT_MODEL, PRETRAINED_MODELS
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline

# Each model's coarse F1 in percent, by the path of a test file under CRF_NER_DATA.
PINNED_F1 = {
    "english": {
        "conll2003/eng.testb": 75.3,
        "formats/en_pud-ud-test.iob2": 82.2,
        "web_en/en_ewt-ud-test.iob2": 82.1,
    },
    "multilingual": {
        "multilingual/test/de_pud.iob2.xz": 79.7,
        "multilingual/test/zh_pud.iob2.xz": 71.3,
    },
}
# The F1 of english_fine on the first 2,000 sentences of Few-NERD's dev set.
PINNED_FINE_F1 = 65.0
# Allows for rounding of the pinned F1, and for predictions that differ between CPUs.
F1_TOLERANCE = 0.2


def test_every_pretrained_model_has_pinned_f1():
    pinned_names = {name for name, pins in PINNED_F1.items() if pins}
    assert pinned_names | {"english_fine"} == set(PRETRAINED_MODELS)


def test_fine_f1_matches_pinned_value(data):
    recognizer = spacy_crf_ner.load("english_fine").get_pipe("crf_ner")
    gold = read_iob2(data / "few_nerd" / "dev.iob2.xz")[:250]
    expected = pytest.approx(PINNED_FINE_F1, abs=F1_TOLERANCE)
    assert compute_f1(recognizer, gold) == expected


@pytest.mark.parametrize("name", PINNED_F1)
def test_f1_on_public_corpora_matches_pinned_value(name, data):
    nlp = spacy_crf_ner.load(name)
    actual = {}
    for path in PINNED_F1[name]:
        gold_docs = split_into_sentences(read_corpus(data / path).docs)
        actual[path] = compute_coarse_scores(nlp, gold_docs).f1
    assert actual == pytest.approx(PINNED_F1[name], abs=F1_TOLERANCE)


def test_models_are_within_their_size_limits():
    assert compute_megabytes("english", "english_fine") < 30
    assert compute_megabytes("multilingual") < 35


@pytest.mark.parametrize("model", PRETRAINED_MODELS.values(), ids=PRETRAINED_MODELS)
def test_model_has_a_card_and_no_training_strings_or_paths(model):
    assert "CC BY-SA 4.0" in (model.directory / "README.md").read_text(encoding="utf-8")
    strings = json.loads((model.directory / "vocab" / "strings.json").read_bytes())
    blank = create_blank_pipeline(model.lang).vocab.strings
    labels = json.loads((model.directory / "crf_ner" / "cfg").read_bytes())["labels"]
    assert {string for string in strings if string not in blank} <= set(labels)
    paths = spacy.util.load_config(model.directory / "config.cfg")["paths"]
    assert set(paths.values()) <= {None, "spacy_crf_ner", "multilingual"}


def test_package_meta_equals_default_model_meta():
    package_meta = json.loads((ROOT / "spacy_crf_ner" / "meta.json").read_bytes())
    model_meta = json.loads((DEFAULT_MODEL.directory / "meta.json").read_bytes())
    assert package_meta == model_meta
