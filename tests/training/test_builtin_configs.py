"""The choice of the default config and of the pipeline's language."""

import json

import pytest
import spacy
from language_samples import PROSE

from spacy_crf_ner.api.sources import build_reader_options
from spacy_crf_ner.api.training_inputs import ConfigOptions, read_training_inputs
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline

WIDTH_KEY = "components.crf_ner.model.width"


def read_inputs(source, config=None, lang="auto", overrides=None):
    options = ConfigOptions(config, None, None, overrides or {})
    return read_training_inputs(source, options, lang, build_reader_options())


def write_gold_file(directory, *texts):
    rows = [{"text": text, "entities": [[0, text.index(" "), "X"]]} for text in texts]
    (path := directory / "gold.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize(
    "languages, arguments, expected_config, expected_lang",
    [
        (["en"], {}, "english", "en"),
        (["de"], {}, "multilingual", "de"),
        (["de", "en"], {}, "multilingual", "xx"),
        (["de"], {"lang": "nl"}, "multilingual", "nl"),
        (["de"], {"overrides": {"nlp.lang": "xx"}}, "multilingual", "xx"),
        (["de"], {"config": "multilingual"}, "multilingual", "de"),
        (["de"], {"config": "bilstm"}, "bilstm", "de"),
        (["de"], {"config": "bilstm", "lang": "en"}, "bilstm", "en"),
        (["de"], {"overrides": {WIDTH_KEY: 8}}, "bilstm", "de"),
        (["en"], {"overrides": {"paths.pretrained": "english_fine"}}, "english", "en"),
        (
            ["en"],
            {"overrides": {"paths.pretrained": "multilingual"}},
            "multilingual",
            "en",
        ),
    ],
)
def test_config_and_language_follow_text(
    tmp_path, languages, arguments, expected_config, expected_lang
):
    path = write_gold_file(
        tmp_path, *(PROSE[lang] for lang in languages for _ in range(9))
    )
    inputs = read_inputs(path, **arguments)
    assert inputs.config_path.stem == expected_config
    assert inputs.config["nlp"]["lang"] == inputs.language == expected_lang


def test_raw_gold_is_read_with_tokenizer_of_detected_language(tmp_path):
    text = f"{PROSE['de']} Das gilt z.B. für die Rheinland-Pfalz-Bank."
    (doc,) = read_inputs(write_gold_file(tmp_path, text), "bilstm").corpus.docs
    actual = [token.text for token in doc]
    assert actual == [token.text for token in create_blank_pipeline("de")(text)]
    assert "Rheinland-Pfalz-Bank" in actual


@pytest.mark.parametrize("vocab_lang, expected", [("en", "de"), ("nl", "nl")])
def test_language_of_docs_is_detected_unless_declared(vocab_lang, expected):
    docs = [spacy.blank(vocab_lang)(PROSE["de"])]
    assert read_inputs(docs, "bilstm").corpus.lang == expected
