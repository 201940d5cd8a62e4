"""The English model's warning about text in another language."""

import pickle
import warnings

import pytest
from helpers import invoke_cli, make_examples, run_crf_ner
from language_samples import ENGLISH_NON_PROSE, PROSE

import spacy_crf_ner
from spacy_crf_ner.cli import app
from spacy_crf_ner.pipeline.language_monitor import LanguageMonitor
from spacy_crf_ner.pretrained import DEFAULT_MODEL

MESSAGE = "Use the model 'multilingual'"


@pytest.fixture(scope="module")
def loaded_english():
    return spacy_crf_ner.load()


@pytest.fixture
def english(loaded_english):
    """The English pipeline with the monitor that it had after loading."""
    pipe = loaded_english.get_pipe("crf_ner")
    initial_state = pickle.dumps(pipe.language_monitor)
    yield loaded_english
    pipe.language_monitor = pickle.loads(initial_state)


def count_warnings(function, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        list(function(*arguments))
    return sum(MESSAGE in str(warning.message) for warning in caught)


@pytest.mark.parametrize("lang", ["de", "ru", "zh"])
def test_pipeline_warns_once(english, lang):
    assert count_warnings(english, PROSE[lang]) == 1
    assert count_warnings(english.pipe, [PROSE[lang]] * 50) == 0


def test_pipeline_warns_when_foreign_text_becomes_majority(english):
    assert count_warnings(map, english, [PROSE["en"]] * 60 + [PROSE["de"]] * 20) == 0
    assert count_warnings(map, english, [PROSE["de"]] * 60) == 1


@pytest.mark.parametrize("name", ENGLISH_NON_PROSE)
def test_pipeline_does_not_warn_about_english_non_prose(english, name):
    assert count_warnings(english, ENGLISH_NON_PROSE[name]) == 0
    assert count_warnings(english.pipe, [ENGLISH_NON_PROSE[name]] * 50) == 0


def test_updated_pipeline_does_not_warn():
    nlp = spacy_crf_ner.load()
    nlp.update(make_examples(nlp))
    assert count_warnings(nlp, PROSE["de"]) == 0


def test_sample_count_is_logarithmic_in_input_size(monkeypatch):
    samples = []
    target = "spacy_crf_ner.pipeline.language_monitor.measure_foreign_fraction"
    monkeypatch.setattr(target, lambda passages: samples.append(passages) or 0.0)
    monitor = LanguageMonitor(DEFAULT_MODEL)
    for _ in range(10_000):
        monitor.observe_texts([PROSE["en"]])
    assert 0 < len(samples) < 100


@pytest.mark.parametrize(
    "languages, expected", [("de de en", 1), ("de en en en", 0)], ids=["de", "en"]
)
def test_tag_judges_whole_directory(tmp_path, languages, expected):
    (directory := tmp_path / "texts").mkdir()
    for index, lang in enumerate(languages.split()):
        (directory / f"{index}.txt").write_text(f"{PROSE[lang]}\n" * 20, "utf-8")
    output = invoke_cli(app, "tag", "english", directory, tmp_path / "out.jsonl")
    assert output.count(MESSAGE) == expected


def test_tag_warns_once_with_several_processes(tmp_path, torch_free_subprocesses):
    (path := tmp_path / "texts.txt").write_text(f"{PROSE['de']}\n" * 1500, "utf-8")
    result = run_crf_ner(
        "tag", "english", path, tmp_path / "out.jsonl", "--processes", 2
    )
    assert result.stderr.count(MESSAGE) == 1


def test_evaluate_warns_only_for_pretrained_model(model, tmp_path):
    rows = [
        f"{word} {'B-LOC' if word == 'Berlin' else 'O'}\n"
        for word in PROSE["de"].split()
    ]
    (path := tmp_path / "gold.conll").write_text("".join(rows), "utf-8")
    assert invoke_cli(app, "evaluate", "english", path).count(MESSAGE) == 1
    assert MESSAGE not in invoke_cli(app, "evaluate", model, path)
