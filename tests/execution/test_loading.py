"""Resolution of the `model` argument, and checkpoints of unfinished training runs."""

import shutil

import pytest
import spacy

from spacy_crf_ner import CrfNerError
from spacy_crf_ner.execution.devices import load_for_tagging
from spacy_crf_ner.execution.loading import (
    list_pipeline_files,
    load_pipeline,
    read_pipeline_config,
)
from spacy_crf_ner.execution.model_paths import UNFINISHED
from spacy_crf_ner.pretrained import PRETRAINED_MODELS


def save_blank_pipeline(directory, *, finished):
    """Save a pipeline whose name is that of `directory`."""
    nlp = spacy.blank("xx")
    nlp.meta["name"] = directory.name
    nlp.to_disk(directory)
    if not finished:
        (directory / UNFINISHED).touch()
    return directory


def test_finished_run_loads_model_best_without_a_warning(tmp_path, caplog):
    for name in "model-best", "model-previous":
        save_blank_pipeline(tmp_path / name, finished=True)
    save_blank_pipeline(tmp_path / "model-interrupted", finished=False)
    assert load_pipeline(tmp_path).meta["name"] == "model-best"
    assert caplog.messages == []


@pytest.mark.parametrize("previous", ["absent", "empty", "unfinished"])
def test_unfinished_checkpoint_without_alternative_loads_with_warning(
    tmp_path, caplog, previous
):
    best = save_blank_pipeline(tmp_path / "model-best", finished=False)
    if previous != "absent":
        save_blank_pipeline(tmp_path / "model-previous", finished=False)
    if previous == "empty":
        shutil.rmtree(tmp_path / "model-previous")
        (tmp_path / "model-previous").mkdir()
    assert load_pipeline(tmp_path).meta["name"] == "model-best"
    [warning] = caplog.messages
    assert warning.startswith(f"{best} is from a training run that was interrupted")
    assert "model-previous" not in warning


@pytest.mark.parametrize(
    "function", [load_pipeline, read_pipeline_config, list_pipeline_files]
)
def test_output_directory_with_unfinished_and_finished_models_is_rejected(
    tmp_path, function
):
    best = save_blank_pipeline(tmp_path / "model-best", finished=False)
    previous = save_blank_pipeline(tmp_path / "model-previous", finished=True)
    with pytest.raises(CrfNerError, match="contains two models") as raised:
        function(tmp_path)
    assert str(best) in str(raised.value) and str(previous) in str(raised.value)


@pytest.mark.parametrize("name", ["model-best", "model-interrupted"])
def test_explicit_checkpoint_path_loads_and_warning_names_the_finished_model(
    tmp_path, caplog, name
):
    checkpoint = save_blank_pipeline(tmp_path / name, finished=False)
    previous = save_blank_pipeline(tmp_path / "model-previous", finished=True)
    assert load_pipeline(previous).meta["name"] == "model-previous"
    assert load_pipeline(checkpoint).meta["name"] == name
    [warning] = caplog.messages
    assert f"The last finished model is {previous}." in warning


def test_warning_names_model_best_if_a_later_run_finished(tmp_path, caplog):
    save_blank_pipeline(tmp_path / "model-previous", finished=True)
    best = save_blank_pipeline(tmp_path / "model-best", finished=True)
    load_pipeline(save_blank_pipeline(tmp_path / "model-interrupted", finished=False))
    assert f"The last finished model is {best}." in caplog.text


def test_copy_for_tagging_keeps_a_threshold_that_was_set_after_loading(nlp):
    nlp.get_pipe("crf_ner").threshold = 0.75
    with load_for_tagging(nlp, gpu_id=-1) as copy:
        assert copy is not nlp and copy.get_pipe("crf_ner").threshold == 0.75


def test_checkpoint_is_treated_as_finished_after_marker_is_deleted(tmp_path, caplog):
    best = save_blank_pipeline(tmp_path / "model-best", finished=False)
    save_blank_pipeline(tmp_path / "model-previous", finished=True)
    load_pipeline(best)
    assert caplog.messages[0].endswith(f"delete {best / UNFINISHED}")
    (best / UNFINISHED).unlink()
    assert load_pipeline(tmp_path).meta["name"] == "model-best"
    assert len(caplog.messages) == 1


def test_unknown_model_error_lists_the_pretrained_models():
    with pytest.raises(CrfNerError, match=", ".join(PRETRAINED_MODELS)):
        load_pipeline("no_such_model")
