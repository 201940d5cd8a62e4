"""Every command that loads a model reports a checkpoint of an unfinished run."""

import shutil

import pytest
import spacy
from helpers import SAMPLE, invoke_cli, make_examples, run_crf_ner, run_python
from random_transformers import write_checkpoint

from spacy_crf_ner import CrfNerError
from spacy_crf_ner.cli import app
from spacy_crf_ner.execution.model_paths import UNFINISHED

WARNING = "is from a training run that was interrupted"
SHORT_RUN = "--training.max_steps 2 --training.eval_frequency 2"
COMMANDS = {
    "tag": "tag {model} texts.txt tagged.jsonl",
    "evaluate": "evaluate {model} gold.conll",
    "train": f"train gold.conll new --from {{model}} {SHORT_RUN}",
    # The gold lacks some of the teacher's labels, so the teacher is loaded twice.
    "distill": f"distill {{model}} texts.txt new --gold person.jsonl {SHORT_RUN}",
}


@pytest.fixture
def interrupted_run(model, tmp_path, monkeypatch):
    """A working directory in which `out` has an unfinished and a finished model."""
    monkeypatch.chdir(tmp_path)
    for name in "model-best", "model-previous":
        shutil.copytree(model, tmp_path / "out" / name)
    (tmp_path / "out" / "model-best" / UNFINISHED).touch()
    shutil.copy(SAMPLE["dev"], "gold.conll")
    (tmp_path / "texts.txt").write_text("Helen Marsh told reporters in London.\n" * 9)
    (tmp_path / "person.jsonl").write_text(
        '{"text": "Ann left.", "entities": [[0, 3, "PER"]]}'
    )
    return tmp_path


@pytest.mark.parametrize("name", COMMANDS)
def test_command_warns_once_for_an_explicit_checkpoint(interrupted_run, name):
    output = invoke_cli(app, *COMMANDS[name].format(model="out/model-best").split())
    assert output.count(WARNING) == 1
    assert f"Warning: out/model-best {WARNING}" in output


@pytest.mark.parametrize(
    "command",
    [
        *COMMANDS.values(),
        "quantize {model} new",
        "tag {model} texts.txt new --ray local",
    ],
)
def test_command_rejects_the_ambiguous_output_directory(interrupted_run, command):
    if "--ray" in command:
        pytest.importorskip("ray")
    with pytest.raises(CrfNerError, match="out/model-best.*out/model-previous"):
        invoke_cli(app, *command.format(model="out").split())
    assert not list(interrupted_run.glob("new/[!.]*"))
    assert not (interrupted_run / "tagged.jsonl").exists()


@pytest.mark.usefixtures("torch_free_subprocesses")
def test_tagging_workers_do_not_repeat_the_warning(interrupted_run):
    command = COMMANDS["tag"].format(model="out/model-best").split()
    assert run_crf_ner(*command, "--processes", 2).stderr.count(WARNING) == 1


def test_labeling_workers_do_not_repeat_the_warning(interrupted_run):
    # Each worker imports the script, and so configures logging too.
    (interrupted_run / "script.py").write_text("""
import logging
from pathlib import Path
from spacy_crf_ner.distillation.pseudo_labeling import label_texts
logging.basicConfig()
if __name__ == "__main__":
    texts = ["Ann left London. " * 3000] * 2
    label_texts("out/model-best", texts, Path("labels.jsonl"), processes=2)
""")
    assert run_python("script.py").stderr.count(WARNING) == 1


def test_quantized_copy_is_also_marked_as_unfinished(tmp_path):
    pytest.importorskip("onnxruntime")
    checkpoint = write_checkpoint(tmp_path / "encoder")
    encoder = {
        "@architectures": "spacy_crf_ner.Transformer.v1",
        "name": str(checkpoint),
    }
    nlp = spacy.blank("en")
    nlp.add_pipe("crf_ner", config={"model": {"tok2vec": encoder}})
    nlp.initialize(lambda: make_examples(nlp))
    nlp.to_disk(original := tmp_path / "original")
    (original / UNFINISHED).touch()
    assert invoke_cli(app, "quantize", original, tmp_path / "int8").count(WARNING) == 1
    output = invoke_cli(app, "tag", tmp_path / "int8", "--text", "Ann")
    assert f"{tmp_path / 'int8'} {WARNING}" in output
