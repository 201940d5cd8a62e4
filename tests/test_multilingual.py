"""Loading the pretrained models by name, and training from the multilingual one."""

import json
import pickle

import numpy as np
import pytest
import spacy
from helpers import get_entities, invoke_cli
from language_samples import PROSE
from spacy.lang.de import German
from spacy.vectors import Vectors

import spacy_crf_ner
from spacy_crf_ner import CrfNerError
from spacy_crf_ner.cli import app
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline

TEXT = "Angela Merkel sprach gestern in Berlin mit einem ihrer Minister."
EXPECTED = [("Angela Merkel", "PER"), ("Berlin", "LOC")]


@pytest.fixture(scope="module")
def multilingual():
    return spacy_crf_ner.load("multilingual")


@pytest.fixture(scope="module")
def german():
    return spacy_crf_ner.load("multilingual", lang="de")


@pytest.fixture(scope="module")
def german_directory(german, tmp_path_factory):
    german.to_disk(directory := tmp_path_factory.mktemp("german"))
    return directory


def get_tokens(nlp, text):
    return [token.text for token in nlp.make_doc(text)]


@pytest.mark.filterwarnings("error:Most of the text")
def test_model_needs_no_language(multilingual):
    assert multilingual.lang == "xx"
    assert get_entities(multilingual(TEXT)) == EXPECTED


def test_lang_selects_class_and_tokenizer_and_is_saved(german, german_directory):
    text = f"{TEXT} Wie geht's z.B. l'homme?"
    for pipeline in german, spacy.load(german_directory):
        assert isinstance(pipeline, German) and pipeline.meta["lang"] == "de"
        assert get_tokens(pipeline, text) == get_tokens(
            create_blank_pipeline("de"), text
        )
        assert get_entities(pipeline(TEXT)) == EXPECTED


@pytest.mark.parametrize("lang", ["zh", "ja", "ko"])
def test_unspaced_languages_need_no_segmenter_library(lang):
    nlp = spacy_crf_ner.load("multilingual", lang=lang, exclude="crf_ner")
    assert nlp.lang == lang
    assert get_tokens(nlp, PROSE[lang]) == list(PROSE[lang].replace(" ", ""))


def test_unknown_name_or_language_is_rejected():
    with pytest.raises(CrfNerError, match="english, english_fine, multilingual"):
        spacy_crf_ner.load("german")
    with pytest.raises(CrfNerError, match="no language 'klingon'"):
        spacy_crf_ner.load("multilingual", lang="klingon")


@pytest.mark.filterwarnings("error:.W113")
def test_component_can_be_sourced_into_pipeline_with_vectors(multilingual, tmp_path):
    nlp = spacy.blank("de")
    nlp.vocab.vectors = Vectors(data=np.ones((1, 7), "f"), keys=["Berlin"])
    nlp.add_pipe("crf_ner", source=multilingual)
    nlp.to_disk(tmp_path)
    for pipeline in nlp, spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp)):
        assert get_entities(pipeline(TEXT)) == EXPECTED
        assert pipeline.vocab.vectors.shape == (1, 7)


def test_config_can_source_component_by_path(german_directory):
    config = spacy.blank("de").config
    config["nlp"]["pipeline"] = ["crf_ner"]
    config["components"]["crf_ner"] = {"source": str(german_directory)}
    assert get_entities(spacy.util.load_model_from_config(config)(TEXT)) == EXPECTED


def test_directory_of_texts_does_not_hide_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "multilingual").mkdir()
    (tmp_path / "multilingual" / "brief.txt").write_text(TEXT)
    (doc,) = spacy_crf_ner.tag("multilingual", "multilingual")
    assert get_entities(doc) == EXPECTED


def test_german_training_starts_from_multilingual_model(tmp_path):
    text = f"{TEXT} {PROSE['de']}"
    row = {"text": text, "entities": [[0, 13, "NAME"], [32, 38, "STADT"]]}
    (path := tmp_path / "gold.jsonl").write_text(json.dumps(row))
    output = invoke_cli(app, "train", path, tmp_path / "out", "--training.max_steps", 2)
    assert "Starting from the multilingual model" in output
    nlp = spacy.load(tmp_path / "out" / "model-best")
    assert nlp.lang == "de" and nlp.get_pipe("crf_ner").labels == ("NAME", "STADT")


def test_distillation_detects_language_beyond_leading_texts(tmp_path):
    teacher = create_blank_pipeline("xx")
    patterns = [{"label": "LOC", "pattern": city} for city in ("Berlin", "Madrid")]
    teacher.add_pipe("entity_ruler").add_patterns(patterns)
    texts = [PROSE["en"]] * 200 + [PROSE["es"]] * 100
    overrides = {"training.max_steps": 2}
    student = spacy_crf_ner.distill(teacher, texts, tmp_path, overrides=overrides)
    assert student.lang == "xx"
    assert student.config["paths"]["pretrained"] == "multilingual"
