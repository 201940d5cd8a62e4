import pytest
import spacy
import torch
from helpers import ROOT, SAMPLE, SMALL_BATCHES, compute_f1, get_entities, invoke_cli

from spacy_crf_ner import train
from spacy_crf_ner.cli import app
from spacy_crf_ner.errors import CrfNerError
from spacy_crf_ner.evaluation.compare import compare_predictions
from spacy_crf_ner.evaluation.scores import compute_scores
from spacy_crf_ner.formats.corpus import read_corpus, write_corpus
from spacy_crf_ner.layers.shim import get_shim
from spacy_crf_ner.training.fine_tuning import load_for_fine_tuning

DAYS = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """The path of the sample corpus with only weekdays annotated, as DAY."""
    docs = read_corpus(SAMPLE["train"]).docs
    for doc in docs:
        doc.ents = [("DAY", t.i, t.i + 1) for t in doc if t.text in DAYS]
    path = tmp_path_factory.mktemp("days") / "days.spacy"
    write_corpus(docs, path)
    return path


@pytest.fixture
def fine_tune(days, model, tmp_path):
    def run_fine_tuning(*options, base=model, steps=200):
        length = "--training.max_steps", steps, "--training.eval_frequency", steps
        command = "train", days, tmp_path / "out", "--dev", days, "--from", base
        output = invoke_cli(app, *command, *length, *options)
        return spacy.load(tmp_path / "out" / "model-best"), output

    return run_fine_tuning


def compute_original_label_recall(nlp):
    return compute_scores(compare_predictions(nlp, read_corpus(SAMPLE["train"]).docs))[
        "ents_r"
    ]


def test_unmarked_labels_are_unlearned_only_when_read_as_absent(fine_tune, days):
    nlp, output = fine_tune(SMALL_BATCHES)
    assert "never marks LOC, MISC, ORG, PER. They are read as unknown" in output
    assert compute_original_label_recall(nlp) > 0.95
    # Predictions of unmarked labels don't count as false positives on the dev set.
    assert nlp.meta["performance"]["ents_f"] > 0.9
    assert ("Monday", "DAY") in get_entities(
        nlp("Helen Marsh flew to London on Monday.")
    )
    nlp, output = fine_tune("--unmarked", "absent")
    assert "read as absent" in output and compute_original_label_recall(nlp) < 0.1
    assert compute_f1(nlp, read_corpus(days).docs) > 0.9


def get_weights(nlp):
    layers = nlp.get_pipe("crf_ner").model.layers
    return {k: v for x in layers for k, v in get_shim(x).module.state_dict().items()}


def test_freeze_with_fresh_output_updates_only_output_and_transitions(fine_tune, nlp):
    tuned, output = fine_tune("--freeze", "--fresh-output", steps=5)
    assert tuned.get_pipe("crf_ner").labels == ("DAY",) and "drops them" in output
    before, after = get_weights(nlp), get_weights(tuned)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"output.weight", "output.bias", "transitions"}
    assert after["transitions"].any()


def test_tokenizer_other_components_and_config_are_preserved(fine_tune, nlp, tmp_path):
    nlp.tokenizer.add_special_case("ab", [{"ORTH": "a"}, {"ORTH": "b"}])
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "LETTER", "pattern": "b"}])
    nlp.to_disk(tmp_path / "base")
    tuned, _ = fine_tune(base=tmp_path / "base", steps=2)
    assert ("b", "LETTER") in get_entities(tuned("ab"))
    before, after = (x.config["training"]["optimizer"] for x in (nlp, tuned))
    assert before == after


@pytest.mark.parametrize(
    "options, message",
    [
        (["--config", "lample"], "the trained model determines"),
        (["--components.crf_ner.model.width", 5], "can't change"),
    ],
)
def test_config_and_architecture_overrides_are_rejected(fine_tune, options, message):
    with pytest.raises(CrfNerError, match=message):
        fine_tune(*options)


def test_tensorboard_logs_loss_learning_rate_and_label_scores(fine_tune, tmp_path):
    events = pytest.importorskip(
        "tensorboard.backend.event_processing.event_accumulator"
    )
    nlp, output = fine_tune("--tensorboard", tmp_path / "log", steps=20)
    log = events.EventAccumulator(str(tmp_path / "log")).Reload()
    assert "time left" in output
    first, last = log.Scalars("learning rate/crf_ner")
    assert (first.step, last.step) == (0, 20) and first.value > last.value
    assert log.Scalars("loss/crf_ner")[-1].value > 0
    expected = nlp.meta["performance"]["ents_per_type"]["DAY"]["f"]
    assert log.Scalars("F1/DAY")[-1].value == pytest.approx(expected)


def test_format_1_pipeline_can_be_fine_tuned(fine_tune):
    tuned, _ = fine_tune(base=ROOT / "tests" / "fixtures" / "format-1", steps=2)
    assert tuned.get_pipe("crf_ner").labels[-1] == "DAY"


def test_assembled_pipeline_trains_at_reduced_learning_rate(fine_tune, nlp, tmp_path):
    base = spacy.blank("en")
    base.add_pipe("senter")
    base.initialize()
    base.disable_pipe("senter")
    base.add_pipe("crf_ner", source=nlp)
    base.to_disk(tmp_path / "base")
    tuned, output = fine_tune(base=tmp_path / "base", steps=2)
    assert "learning rate: 0.00025" in output
    assert tuned.config["training"]["optimizer"]["learn_rate"] == 0.001
    # The step 0 checkpoint ties for the best score, but must not be saved.
    assert not torch.equal(
        get_weights(tuned)["line_break_embeddings"],
        get_weights(nlp)["line_break_embeddings"],
    )


def test_dev_data_without_the_new_label_is_rejected(fine_tune):
    with pytest.raises(CrfNerError, match="dev data has no DAY"):
        fine_tune("--dev", SAMPLE["dev"])


def test_run_length_and_corpus_path_are_reset(nlp):
    assert nlp.config["training"]["max_steps"] == 600
    nlp.config["corpora"]["train"]["path"] = "old.spacy"
    nlp.config["training"]["optimizer"]["learn_rate"]["total_steps"] = 600
    config = load_for_fine_tuning(nlp, {"training.patience": 7}).config
    training = config["training"]
    assert training["max_steps"] == training["eval_frequency"] == 0
    assert training["optimizer"]["learn_rate"]["total_steps"] == 0
    assert training["patience"] == 7
    assert config["corpora"]["train"]["path"] == "${paths.train}"


def test_run_length_is_planned_from_the_new_data(days, model, tmp_path):
    steps = []
    overrides = {
        "initialize.after_init.min_steps": 20,
        "initialize.after_init.epochs": 1,
    }
    train(days, tmp_path, from_=model, overrides=overrides, progress=steps.append)
    assert steps[0]["max_steps"] == 20


def test_custom_schedule_is_scaled_by_rate_factor(fine_tune, nlp, tmp_path):
    schedule = {"@schedules": "cyclic_triangular.v1", "min_lr": 0.004, "max_lr": 0.004}
    nlp.config["training"]["optimizer"]["learn_rate"] = {**schedule, "period": 4}
    nlp.to_disk(tmp_path / "base")
    assert "learning rate: 0.001\n" in fine_tune(base=tmp_path / "base", steps=2)[1]
