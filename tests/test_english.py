"""The pretrained English pipeline, and the script that saves it."""

import json
import textwrap

import numpy as np
import pytest
import spacy
from helpers import ROOT, SAMPLE, get_confidences, get_entities, invoke_cli
from spacy.vectors import Vectors

import spacy_crf_ner
from benchmarks.layout_cases import run_cases
from scripts.pretrained.ship import RELEASES, save_pretrained_model
from spacy_crf_ner import CrfNerError
from spacy_crf_ner.cli import app

MODEL_DIRECTORY = ROOT / "spacy_crf_ner" / "pretrained" / "english"
TEXT = (
    "The board of Dunmore Foods said that it would pay $4 million to Amara Okafor, "
    "who opened its first plant in Nairobi in March 2019."
)
EXPECTED = [
    ("Dunmore Foods", "ORG"),
    ("$4 million", "MONEY"),
    ("Amara Okafor", "PERSON"),
    ("first", "ORDINAL"),
    ("Nairobi", "GPE"),
    ("March 2019", "DATE"),
]


@pytest.fixture(scope="module")
def english():
    return spacy.load("spacy_crf_ner")


def test_model_predicts_ontonotes_labels_with_confidences(english):
    assert len(english.get_pipe("crf_ner").labels) == 18
    doc = english(TEXT)
    assert get_entities(doc) == EXPECTED
    assert all(0.5 < confidence <= 1 for confidence in get_confidences(doc))


@pytest.mark.parametrize(
    "transform", [str.lower, str.upper, str.title, lambda text: textwrap.fill(text, 72)]
)
def test_names_are_predicted_after_recasing_or_wrapping(english, transform):
    entities = get_entities(english(transform(TEXT)))
    entities = {(" ".join(text.lower().split()), label) for text, label in entities}
    assert entities >= {("amara okafor", "PERSON"), ("nairobi", "GPE")}


@pytest.mark.filterwarnings("error:.W113")
def test_sourced_component_ignores_pipeline_vectors(english, tmp_path):
    nlp = spacy.blank("en")
    nlp.vocab.vectors = Vectors(data=np.ones((1, 7), "f"), keys=["Nairobi"])
    nlp.add_pipe("crf_ner", source=english)
    nlp.to_disk(tmp_path)
    assert get_entities(spacy.load(tmp_path)(TEXT)) == EXPECTED


def test_local_directory_takes_precedence_over_model_name(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "ORDINAL" in invoke_cli(app, "tag", "english", "--text", TEXT)
    model.copy(tmp_path / "english")
    assert "ORDINAL" not in invoke_cli(app, "tag", "english", "--text", TEXT)


def test_layout_cases_pass(english):
    results = run_cases(english)
    assert all(results["ordinary"])
    assert sum(map(sum, results.values())) >= 0.85 * sum(map(len, results.values()))


def test_fine_model_shares_files_but_is_saved_whole(tmp_path):
    shared = {"word_encoder.1.safetensors", "word_table.3.safetensors"}
    directory = MODEL_DIRECTORY.with_name("english_fine") / "crf_ner"
    assert shared.isdisjoint(path.name for path in directory.iterdir())
    nlp = spacy_crf_ner.load("english_fine")
    assert len(nlp.get_pipe("crf_ner").labels) == 66
    nlp.to_disk(tmp_path)
    doc = spacy.load(tmp_path)("The senator Ann Lee caught malaria in Kenya.")
    assert get_entities(doc) == [
        ("Ann Lee", "person_politician"),
        ("malaria", "other_disease"),
        ("Kenya", "location_GPE"),
    ]
    (tmp_path / "crf_ner" / "word_table.3.safetensors").unlink()
    with pytest.raises(CrfNerError, match="damaged"):
        spacy.load(tmp_path)


def test_english_training_fine_tunes_the_model_with_new_labels(tmp_path):
    steps = "--training.max_steps", 40
    output = invoke_cli(app, "train", SAMPLE["train"], tmp_path, *steps)
    assert "Starting from the English model" in output
    nlp = spacy.load(tmp_path / "model-best")
    assert "PERSON" not in nlp.get_pipe("crf_ner").labels
    assert ("Nairobi", "LOC") in get_entities(nlp(TEXT))


def test_mismatched_architecture_cannot_use_pretrained_weights(tmp_path):
    overrides = {"components.crf_ner.model.width": 8, "training.max_steps": 2}
    with pytest.raises(CrfNerError, match="width is 8, but spacy_crf_ner has"):
        spacy_crf_ner.train(
            SAMPLE["train"], tmp_path, config="english", overrides=overrides
        )
    nlp = spacy_crf_ner.train(SAMPLE["train"], tmp_path, overrides=overrides)
    assert "pretrained" not in nlp.config["paths"]


def test_saved_model_has_no_training_words_and_updates_package_meta(tmp_path):
    row = {"text": "Zyxquorble met Vlurmfitz.", "entities": [[0, 10, "PERSON"]]}
    (gold_path := tmp_path / "gold.jsonl").write_text(f"{json.dumps(row)}\n" * 4)
    student = spacy_crf_ner.train(
        gold_path, tmp_path, config="english", overrides={"training.max_steps": 2}
    )
    assert student(row["text"])[0].text in student.vocab.strings
    package = tmp_path / "spacy_crf_ner"
    (directory := package / "pretrained" / "english").mkdir(parents=True)
    (directory / "README.md").write_text("Model card")
    save_pretrained_model("english", student.get_pipe("crf_ner"), package)

    files = [path for path in package.rglob("*") if path.is_file()]
    content = b"".join(path.read_bytes() for path in files).lower()
    for secret in "zyxquorble", "vlurmfitz", tmp_path.name.lower():
        assert secret.encode() not in content
    assert (package / "meta.json").read_text() == (directory / "meta.json").read_text()
    assert (directory / "README.md").read_text() == "Model card"
    nlp = spacy.load(directory)
    assert nlp.get_pipe("crf_ner").seen_names == []
    student.get_pipe("crf_ner").cfg["temperature"] = RELEASES["english"].temperature
    actual, expected = (
        [probability for probability, _ in p.get_pipe("crf_ner").nbest(p(TEXT), 3)]
        for p in (nlp, student)
    )
    assert actual == pytest.approx(expected) and len(actual) == 3
