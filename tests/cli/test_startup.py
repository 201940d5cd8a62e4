"""The libraries that a command imports, and those that it skips."""

import json
import os

import pytest
import spacy
from helpers import CONFIG, ROOT, run_python
from spacy.util import load_config

from spacy_crf_ner.cli.startup import _is_word_config, _is_word_model
from spacy_crf_ner.pretrained import PRETRAINED_MODELS

RUN_COMMAND = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps([n for n, m in sys.modules.items() if m])))
from spacy_crf_ner.cli import main
main()
"""
PLUGIN = """
from spacy.language import Language
from thinc.compat import has_torch

@Language.factory("plugin_tagger")
def create_tagger(nlp, name):
    def tag_first_token(doc):
        doc.ents = [doc.char_span(0, len(doc[0]), f"has_torch={has_torch}")]
        return doc
    return tag_first_token
"""


@pytest.fixture
def run_with_plugin(tmp_path):
    """Return a function that runs a command, and returns its output and modules."""
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (metadata := tmp_path / "plugin-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    entry_point = "[spacy_factories]\nplugin_tagger = plugin:create_tagger\n"
    (metadata / "entry_points.txt").write_text(entry_point)
    search_path = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    env = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}

    def run_command(*arguments):
        result = run_python("-c", RUN_COMMAND, *arguments, env=env)
        *output, modules = result.stdout.splitlines()
        return "\n".join(output), set(json.loads(modules))

    return run_command


def test_word_model_tags_without_torch_or_plugins(run_with_plugin):
    output, modules = run_with_plugin("tag", "english", "--text", "I live in Paris.")
    assert "[Paris GPE" in output
    assert modules.isdisjoint(["torch", "plugin", "scipy.linalg", "boto3"])


def test_help_imports_no_numerical_library(run_with_plugin):
    output, modules = run_with_plugin("--help")
    assert "Usage: crf-ner" in output and modules.isdisjoint(["numpy", "spacy"])


def test_third_party_component_gets_its_plugin_and_torch(run_with_plugin, tmp_path):
    spacy.blank("xx").to_disk(tmp_path / "model")
    config = load_config(path := tmp_path / "model" / "config.cfg")
    config["nlp"]["pipeline"] = ["tagger"]
    config["components"]["tagger"] = {"factory": "plugin_tagger"}
    config.to_disk(path)
    output, _ = run_with_plugin("tag", tmp_path / "model", "--text", "Ann left")
    assert output == "[Ann has_torch=True] left"


@pytest.mark.parametrize("name", PRETRAINED_MODELS)
def test_pretrained_models_need_no_plugin(name):
    assert _is_word_model(name)


@pytest.mark.parametrize(
    "old, new",
    [
        ('factory = "crf_ner"', 'factory = "other"'),
        ('factory = "crf_ner"', 'source = "other"'),
        ("spacy_crf_ner.WordEncoder.v1", "spacy.TorchBiLSTMEncoder.v1"),
        ("spacy_crf_ner.Tokenizer.v1", "other.Tokenizer.v1"),
        ("after_creation = null", 'after_creation = {"@callbacks": "other.v1"}'),
        ('lang = "en"', 'lang = "other"'),
        ("[nlp]", "[nlp"),
    ],
)
def test_config_with_unknown_code_skips_nothing(old, new, tmp_path):
    (path := tmp_path / "config.cfg").write_text(CONFIG.read_text().replace(old, new))
    assert _is_word_config(CONFIG) and not _is_word_config(path)


@pytest.mark.parametrize("name", ["transformer", "elmo"])
def test_torch_encoders_skip_nothing(name):
    assert not _is_word_config(ROOT / "configs" / f"{name}.cfg")
