"""Runs the examples of the README and docs/, and checks their output and links.

Other files run the examples that need Ray (cluster/test_ray.py), that install packages
(test_serving.py) and that run the project (test_spacy_commands.py).
"""

import configparser
import re
import shlex
import shutil
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest
import spacy
from helpers import ROOT, SAMPLE, find_page, invoke_cli, make_examples
from random_transformers import write_checkpoint
from spacy.cli import app as spacy_app
from spacy.cli.init_config import init_config

from spacy_crf_ner.cli import app
from spacy_crf_ner.formats.corpus import read_corpus, write_corpus

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
COMMAND_PATTERN = re.compile(
    r"^    (?:cat (\S+) \| )?((?:crf-ner|spacy train) .*)", re.M
)
# An indented or `text` block directly after a Python block is its expected output.
PYTHON_PATTERN = re.compile(
    r"```python\n((?s:.*?))```\n(?:\n((?:    .*\n)+)|\n?```text\n((?s:.*?))```)?"
)
# Maps a substring of a command to a library that it needs and Python 3.15 lacks.
REQUIRED_LIBRARIES = {"--config elmo": "h5py", "crf-ner quantize": "onnxruntime"}
FEW_STEPS = "--training.max_steps", 2
# By page. This one trains 13 models, and `bilstm` initializes faster than `english`.
TRAINING_OPTIONS = {"no-annotations.md": ("--config", "bilstm")}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hub")
    tags = dict(enumerate(["O", "B-PER", "B-LOC", "B-ORG", "B-MISC"]))
    classifier = {"auto": "AutoModelForTokenClassification", "id2label": tags}
    write_checkpoint(directory / "dslim/bert-base-NER", **classifier)
    for name in "FacebookAI/roberta-base", "google-bert/bert-base-cased":
        write_checkpoint(directory / name)
    return directory


@pytest.fixture
def working_directory(
    model, hub, vectors_file, vectors, tmp_path, monkeypatch, request
):
    """A working directory with every file that an example names.

    Each model that would be downloaded is replaced by a local directory of that name.
    """
    monkeypatch.chdir(tmp_path)
    for name in "training", "my-model":
        shutil.copytree(model, tmp_path / name / "model-best")
    for split, path in SAMPLE.items():
        shutil.copy(path, f"{split}.conll")
    row = '{"text": "Ann saw the Rhine.", "entities": [[12, 17, "RIVER"]]}\n'
    for name in "annotations", "test", "new":
        (tmp_path / f"{name}.jsonl").write_text(row * 4)
    rows = (row.replace("Rhine.", f"Rhine on day {n}.") for n in range(30))
    (tmp_path / "labelled").mkdir()
    (tmp_path / "labelled" / "first.jsonl").write_text("".join(rows))
    write_corpus(read_corpus(tmp_path / "new.jsonl").docs, tmp_path / "new.spacy")
    (tmp_path / "comments.csv").write_text("id,text\n1,Helen Marsh left.\n")
    (tmp_path / "RIVER.txt").write_text("Rhine\n")
    (tmp_path / "lines.txt").write_text("Helen Marsh left.\n")
    (tmp_path / "letters").mkdir()
    shutil.copy("lines.txt", "letters")
    shutil.copy("lines.txt", "letters.txt")
    (tmp_path / "articles").mkdir()
    for index in range(5):
        (tmp_path / "articles" / f"{index}.txt").write_text(f"Ann met {index} men.")
    shutil.copytree(hub, tmp_path, dirs_exist_ok=True)
    shutil.copy(vectors_file, "glove.6B.100d.txt")
    for path in request.getfixturevalue("elmo_files") if find_spec("h5py") else ():
        shutil.copy(path, path.name)
    for name in "en_core_web_lg", "de_core_news_lg":
        shutil.copytree(vectors, name)
    small_pipeline = spacy.blank("en")
    small_pipeline.add_pipe("sentencizer")
    small_pipeline.add_pipe("entity_ruler", "ner")
    small_pipeline.to_disk("en_core_web_sm")
    if "no-annotations.md" in request.node.name:
        write_unannotated_inputs(tmp_path)
    return tmp_path


def write_unannotated_inputs(directory):
    """Write the files of no-annotations.md, with the rows that the page shows."""
    page = TEXTS[find_page("no-annotations.md")]
    for name, key in ("patterns", "label"), ("llm", "text"):
        rows = re.findall(rf'^    ({{"{key}".*\n)', page, re.M)
        (directory / f"{name}.jsonl").write_text("".join(rows))
    texts = (f"Ann saw the Rhine on day {n}.\n" for n in range(30))
    (directory / "texts.txt").write_text("".join(texts))
    teacher = spacy.blank("en")
    teacher.add_pipe("entity_ruler").from_disk(directory / "patterns.jsonl")
    teacher.to_disk(directory / "zero-shot")


def run_command_line(line, input_path, training_options):
    """Run a shell line of `crf-ner` or `spacy` commands, which may use && and >."""
    for command in line.split(" && "):
        command, _, redirection = command.partition(" > ")
        program, *arguments = shlex.split(command, comments=True)
        if arguments[0] in ("train", "audit", "distill"):
            arguments += [*FEW_STEPS, *training_options]
        if arguments[0] == "audit":
            # Starting workers would take longer than these few steps.
            arguments += ["--processes", 1]
        output = invoke_cli(
            app if program == "crf-ner" else spacy_app,
            *arguments,
            input=input_path and Path(input_path).read_bytes(),
        )
        if redirection:
            Path(redirection.split()[0]).write_text(output)


def find_python_examples(page):
    """Return (code, expected_output) pairs. The output is "" if the page shows none."""
    return [
        (code, textwrap.dedent(indented) or fenced)
        for code, indented, fenced in PYTHON_PATTERN.findall(TEXTS[page])
    ]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name != "ray.md"],
    ids=lambda page: page.name,
)
def test_examples_run_and_print_documented_output(page, request, capsys):
    lines, examples = COMMAND_PATTERN.findall(TEXTS[page]), find_python_examples(page)
    assert len(examples) == TEXTS[page].count("```python\n")
    if page.name == "presidio.md":
        pytest.importorskip("presidio_analyzer", reason="Presidio needs Python 3.14")
    elif lines or examples:
        request.getfixturevalue("working_directory")
    missing_libraries = []
    for input_path, line in lines:
        missing = [
            library
            for substring, library in REQUIRED_LIBRARIES.items()
            if substring in line and not find_spec(library)
        ]
        missing_libraries += missing
        if not missing:
            run_command_line(line, input_path, TRAINING_OPTIONS.get(page.name, ()))
    for code, expected_output in examples:
        capsys.readouterr()
        exec(code, {"__name__": "__main__"})
        if expected_output:
            assert capsys.readouterr().out == expected_output
    if missing_libraries:
        pytest.skip(f"The other examples ran, but {missing_libraries[0]} needs 3.14")


def test_first_readme_example_has_expected_output():
    _, expected_output = find_python_examples(ROOT / "README.md")[0]
    assert expected_output.startswith("[(")


@pytest.mark.parametrize(
    "page, gpu", [("from-ner.md", False), ("transformers.md", True)]
)
def test_documented_config_sections_train(page, gpu, working_directory):
    (sections,) = re.findall("```ini\n(.*?)```", TEXTS[find_page(page)], re.S)
    parser = configparser.ConfigParser(interpolation=None)
    parser.optionxform = str
    parser.read_string(init_config(pipeline=["tagger"], gpu=gpu, silent=True).to_str())
    if gpu:
        parser["components.transformer.model"]["name"] = '"FacebookAI/roberta-base"'
        parser["components.transformer.model.get_spans"].clear()
    parser.read_dict({"components.crf_ner": {"factory": '"crf_ner"'}})
    parser.read_string(sections)
    with (working_directory / "my.cfg").open("w") as file:
        parser.write(file)
    config = spacy.util.load_config("my.cfg")
    config["nlp"]["pipeline"][-1] = "crf_ner"
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    optimizer = nlp.initialize(lambda: make_examples(nlp))
    assert nlp.update(make_examples(nlp), sgd=optimizer)["crf_ner"] > 0


def test_relative_links_and_anchors_resolve():
    for page in *PAGES, ROOT / "CONTRIBUTING.md":
        content = page.read_text(encoding="utf-8")
        for link in re.findall(r"\]\((?!http)([^)]+)\)", content):
            file, _, anchor = link.partition("#")
            text = (page.parent / (file or page.name)).read_text(encoding="utf-8")
            titles = re.findall("^#+ (.*)", text.lower(), re.M)
            anchors = [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
            assert not anchor or anchor in anchors, (page.name, link)


def test_every_registered_name_resolves_and_is_documented():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    manual, count = "".join(TEXTS.values()), 0
    for group, lines in setup["options.entry_points"].items():
        for name in re.findall(r"^spacy_crf_ner\.\S+", lines, re.M):
            assert callable(spacy.registry.get(group.partition("_")[2], name))
            assert name in manual
            count += 1
    assert count > 10
