import ast
import re

import pytest
from helpers import ROOT, invoke_cli, run_python

from spacy_crf_ner import __version__
from spacy_crf_ner.cli import app, format_message
from spacy_crf_ner.pretrained import PRETRAINED_MODELS


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Choose with `text_column`.", "Choose with --text-column."),
        ("`freeze` requires `from_`.", "--freeze requires --from."),
        ("Pass `ray='local'`.", "Pass --ray local."),
        ("Pass `tag_names=['O', 'B-PER']`.", "Pass --tag-names O,B-PER."),
        ("`map={'PERSON': 'PER', 'MISC': None}`", "--map PERSON=PER,MISC="),
        ("`overrides={'a.b': True, 'c': 'x'}`", "--a.b true --c x"),
        ("`ray start --head` and `ents`", "`ray start --head` and `ents`"),
        ("`text=not a literal`", "`text=not a literal`"),
    ],
)
def test_keywords_are_printed_as_flags(message, expected):
    assert format_message(message) == expected


def test_messages_outside_the_cli_mention_flags_only_in_whole_commands():
    violations = []
    for path in (ROOT / "spacy_crf_ner").rglob("*.py"):
        if path.parent.name == "cli":
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                text = re.sub(r"(crf-ner|spacy|pip|ray start) [^\n]*", "", node.value)
                if re.search(r"(?<![\w<!-])--[a-z]", text):
                    violations.append(f"{path.name}:{node.lineno}")
    assert violations == []


def test_version_is_printed_without_importing_spacy():
    result = run_python("-X", "importtime", "-m", "spacy_crf_ner", "--version")
    assert result.stdout == f"crf-ner {__version__}\n"
    modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules and not modules & {"spacy", "thinc", "torch"}


def test_help_lists_the_version_option_and_describes_the_program():
    output = invoke_cli(app, "--help")
    assert "--version" in output and "Train and run a named entity tagger." in output


def test_help_lists_every_pretrained_model():
    script = """
from spacy_crf_ner.pretrained import PRETRAINED_MODELS, DEFAULT_MODEL
from copy import replace
PRETRAINED_MODELS["new"] = replace(DEFAULT_MODEL, name="new")
from spacy_crf_ner.cli import app
app(["evaluate", "--help"], standalone_mode=False)
"""
    output = " ".join(run_python("-c", script).stdout.split())
    assert f"a pretrained model: {', '.join(PRETRAINED_MODELS)}, new." in output
