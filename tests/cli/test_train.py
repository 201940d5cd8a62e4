import json
import signal
import subprocess
import sys
from functools import partial

import pytest
import spacy
from helpers import CONFIG, SAMPLE, get_entities, invoke_cli, run_crf_ner

from spacy_crf_ner.cli import app, format_message
from spacy_crf_ner.errors import CrfNerError


def test_train_then_evaluate_writes_a_report(tmp_path):
    (tmp_path / "my.cfg").write_text(run_crf_ner("config", "bilstm").stdout)
    output = tmp_path / "my model"
    options = "--config", tmp_path / "my.cfg", "--training.max_steps", 200
    stdout = run_crf_ner("train", SAMPLE["train"], output, *options).stdout
    for part in (
        "IOB2 tags",
        "all of the data",
        "precision",
        "time left",
        "crf-ner tag '",
    ):
        assert part in stdout
    assert [path.name for path in output.iterdir()] == ["model-best"]
    saved = (output / "model-best" / "config.cfg").read_text()
    assert "internal" not in saved and str(tmp_path) not in saved

    files = "--json", tmp_path / "s.json", "--html", tmp_path / "r.html"
    stdout = run_crf_ner(
        "evaluate", output / "model-best", SAMPLE["test"], *files
    ).stdout
    scores = json.loads((tmp_path / "s.json").read_text())
    assert f"{100 * scores['ents_f']:.2f}" in stdout and scores["ents_f"] > 0.3
    assert scores["names"]["seen"]["r"] > scores["names"]["unseen"]["r"]
    assert "Reliability" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_chinese_is_tokenized_by_character(tmp_path):
    rows = (
        "text,BIO_anno\n"
        + "我在北京工作,O O B-LOC I-LOC O O\n上海很大,B-LOC I-LOC O O\n" * 10
    )
    (tmp_path / "zh.csv").write_text(rows, encoding="gb18030")
    invoke_cli(app, "train", tmp_path / "zh.csv", tmp_path, "--training.max_steps", 60)
    assert get_entities(spacy.load(tmp_path / "model-best")("我在北京工作")) == [
        ("北京", "LOC")
    ]


@pytest.mark.parametrize(
    "step, stop_signal", [(0, signal.SIGKILL), (60, signal.SIGINT)]
)
def test_run_locks_directory_and_interruption_preserves_models(
    tmp_path, step, stop_signal
):
    (tmp_path / "model-best").mkdir()
    (tmp_path / "model-best" / "earlier").touch()
    steps = "--training.max_steps", "90000", "--training.eval_frequency", "60"
    command = (
        sys.executable,
        "-m",
        "spacy_crf_ner",
        "train",
        SAMPLE["train"],
        tmp_path,
        *steps,
    )
    # A shell's background job ignores SIGINT, and child processes inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, preexec_fn=restore_sigint, **pipes) as process:
        next(line for line in process.stdout if line.split()[:1] == [str(step)])
        files_in_use = set(tmp_path.glob(".partial-*/"))
        with pytest.raises(CrfNerError, match="Another training run is using"):
            invoke_cli(app, "train", SAMPLE["train"], tmp_path)
        assert files_in_use and all(path.exists() for path in files_in_use)
        process.send_signal(stop_signal)
        process.communicate(timeout=60)
    assert process.returncode != 0
    if step == 0:
        assert (tmp_path / "model-best" / "earlier").exists()
        # The next run removes the copies of the data that SIGKILL left behind.
        invoke_cli(app, "train", SAMPLE["dev"], tmp_path, "--training.max_steps", 1)
        assert (tmp_path / "model-previous" / "earlier").exists()
    else:
        assert (tmp_path / "model-previous" / "earlier").exists()
        assert spacy.load(tmp_path / "model-best")("Helen Marsh flew to London.").ents
    assert not list(tmp_path.glob(".*"))


def test_invalid_line_produces_no_output_or_traceback(tmp_path):
    (tmp_path / "bad.conll").write_text("Ann B-PER\nleft O\nfor PER\n")
    (tmp_path / "old.spacy").write_text("earlier")
    for command, output in ("convert", "old.spacy"), ("train", "out"):
        result = run_crf_ner(command, "bad.conll", output, check=False, cwd=tmp_path)
        assert result.returncode == 1
        assert "Error: bad.conll:3: 'PER' is not a tag" in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"bad.conll", "old.spacy"}
    assert (tmp_path / "old.spacy").read_text() == "earlier"


@pytest.mark.parametrize(
    "options, message",
    [
        (["--dve", "x"], "no option --dve"),
        (["--training.max_step", 5], "Did you mean --training.max_steps 5?"),
        (["--config", CONFIG.with_name("none.cfg")], "nor a built-in config"),
        (["stray"], "follows no option"),
        (["--training.dropout=much"], "config is not valid"),
        (["--lang", "klingon"], "no language 'klingon'"),
    ],
)
def test_error_names_the_invalid_option(tmp_path, options, message):
    with pytest.raises(CrfNerError) as error:
        invoke_cli(app, "train", SAMPLE["train"], tmp_path / "out", *options)
    assert message in format_message(str(error.value))
    assert not list(tmp_path.iterdir())
