"""Constants and functions shared by several test files."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from fork_server import run_in_fork
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import fix_random_seed
from typer.testing import CliRunner

from spacy_crf_ner.evaluation.compare import compare_predictions
from spacy_crf_ner.evaluation.scores import compute_overall_scores
from spacy_crf_ner.layers.tagger import get_head_shim
from spacy_crf_ner.nn.head import TokenFeatures
from spacy_crf_ner.tokens.windows import WindowBatch

ROOT = Path(__file__).parent.parent
CONFIG = ROOT / "configs" / "bilstm.cfg"
SAMPLE = {
    name: ROOT / "assets" / f"sample-{name}.conll" for name in ("train", "dev", "test")
}

SENTENCES = [
    ("Helen Marsh flew to New York .", "B-PER I-PER O O B-LOC I-LOC O"),
    ("I like London and Berlin .", "O O B-LOC O B-LOC O"),
    ("Nobody met Okafor today", "O O B-PER O"),
    ("It rained all day .", "O O O O O"),
]
MARKS = "\u200b\xad\u200e\ufeff\u200f\u2060\u202a\u202c\u2066\u2069\u200c\u200d"
SUBPROCESS_TIMEOUT = 600
# For runs of hundreds of steps, whose time is nearly proportional to the batch size.
SMALL_BATCHES = "--training.batcher.words=300"


def insert_format_characters(text, rng, marks=MARKS):
    """Insert zero, one or two of `marks` at each character boundary of `text`."""
    return "".join(
        "".join(rng.choices(marks, k=rng.choice([0, 0, 0, 0, 1, 2]))) + character
        for character in [*text, ""]
    )


def run_python(*arguments, check=True, python=None, **options):
    """Run Python in another process, and return the `CompletedProcess`.

    Args:
        *arguments: The command-line arguments, which are converted to strings.
        check: Whether to assert that the exit code is 0.
        python: The interpreter to start. By default, spaCy's and crf-ner's commands
            run in a fork where that is equivalent, and others in `sys.executable`.
        **options: Keyword arguments of `subprocess.run`.
    """
    arguments = list(map(str, arguments))
    if python is None and _can_run_in_fork(arguments, options):
        result = run_in_fork(arguments[1], arguments[2:], SUBPROCESS_TIMEOUT, **options)
    else:
        defaults = {"capture_output": True, "encoding": "utf-8"}
        options = {**defaults, "timeout": SUBPROCESS_TIMEOUT, **options}
        result = subprocess.run([python or sys.executable, *arguments], **options)
    if check:
        assert result.returncode == 0, f"{result.stdout}\n{result.stderr}"
    return result


def _can_run_in_fork(arguments, options):
    return (
        arguments[:2] in (["-m", "spacy"], ["-m", "spacy_crf_ner"])
        and options.keys() <= {"cwd"}
        and sys.platform == "linux"
        # CUDA cannot be used in a fork of a process that has initialized it.
        and not torch.cuda.is_available()
    )


def run_crf_ner(*arguments, **options):
    return run_python("-m", "spacy_crf_ner", *arguments, **options)


def get_entities(doc):
    return [(entity.text, entity.label_) for entity in doc.ents]


def get_confidences(doc):
    return [entity._.confidence for entity in doc.ents]


def make_example(nlp, text, tags):
    """Return an Example from space-separated IOB2 `tags`, where - is unannotated."""
    words, tags = text.split(" "), [tag.strip("-") for tag in tags.split()]
    spaces = [True] * (len(words) - 1) + [False]
    gold = Doc(nlp.vocab, words, spaces, ents=tags)
    return Example(Doc(nlp.vocab, words, spaces), gold)


def make_examples(nlp):
    return [make_example(nlp, *sentence) for sentence in SENTENCES]


def fit_pipeline(nlp, data, steps=60, *, optimizer=None):
    optimizer = optimizer or nlp.initialize(lambda: data)
    optimizer.learn_rate = 0.005
    for _ in range(steps):
        nlp.update(data, sgd=optimizer)
    return nlp


def make_overfitted_pipeline(factory="crf_ner", **config):
    fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config=config)
    return fit_pipeline(nlp, make_examples(nlp))


def make_random_pipeline(seed=0, **config):
    """Return a pipeline with random weights and high-entropy tag distributions."""
    fix_random_seed(seed)
    nlp = spacy.blank("en")
    # Without quantization, inference and training agree to float32 precision.
    pipe = nlp.add_pipe(
        "crf_ner", config={"model": {"mixed_precision": False}} | config
    )
    nlp.initialize(lambda: make_examples(nlp))
    head = get_head_shim(pipe.model).module
    with torch.no_grad():
        head.output.weight *= 8
        head.transitions.normal_()
        head.line_break_embeddings.normal_()
    return nlp


def run_head(head, embeddings, word_rows, line_break_ids, lengths, dropout=0.0):
    """Return the head's emissions for sequences that are read without windowing."""
    token_count = len(word_rows)
    tokens = TokenFeatures(word_rows, line_break_ids, np.zeros_like(word_rows))
    batch = WindowBatch(np.arange(token_count), lengths, np.ones(token_count, bool))
    return head(embeddings, tokens, [batch], dropout=dropout)


def summarize_corpus(corpus):
    """Return the tokens and the entities of each Doc."""
    return [([token.text for token in doc], get_entities(doc)) for doc in corpus.docs]


def invoke_cli(app, *arguments, input=None):
    """Run a command of `app` in this process, assert success and return its output."""
    arguments = list(map(str, arguments))
    result = CliRunner().invoke(app, arguments, input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def compute_f1(nlp, docs):
    return compute_overall_scores(compare_predictions(nlp, docs))["ents_f"]


def find_page(file_name):
    """Return the path of the README, or of the page in docs/ with this file name."""
    if file_name == "README.md":
        return ROOT / file_name
    (path,) = (ROOT / "docs").rglob(file_name)
    return path


def read_python_examples(file_name):
    text = find_page(file_name).read_text(encoding="utf-8")
    return re.findall("```python\n(.*?)```", text, re.S)


@contextmanager
def hide_torch_from_subprocesses(directory):
    """Make new interpreters behave as if torch were not installed.

    Importing torch takes most of a process's start-up, and inference with a word
    encoder does not need it.
    """
    (directory / "torch.py").write_text("raise ModuleNotFoundError(name='torch')\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
        yield
