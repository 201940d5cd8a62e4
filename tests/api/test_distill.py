import json
import random

import pytest
import spacy
from helpers import SAMPLE, get_entities, invoke_cli
from spacy.tokens import Doc

import spacy_crf_ner
from spacy_crf_ner import CrfNerError
from spacy_crf_ner.cli import app
from spacy_crf_ner.distillation.hyperparameters import scale_hyperparameters
from spacy_crf_ner.distillation.pseudo_labels import PseudoLabelCorpus
from spacy_crf_ner.training.builtin_configs import find_config
from spacy_crf_ner.training.checkpoints import Checkpoints

NAMES = {"WHO": ["Ann Lee", "Omar", "Li Wei", "Eva"], "WHERE": ["Oslo", "New York"]}
SHORT_RUN = {"training.max_steps": 60, "training.eval_frequency": 60}


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": key, "pattern": name} for key in NAMES for name in NAMES[key]]
    )
    nlp.to_disk(directory := tmp_path_factory.mktemp("teacher"))
    return directory


def generate_texts(count):
    rng = random.Random(0)
    return [
        f"On day {n} {rng.choice(NAMES['WHO'])} went to {rng.choice(NAMES['WHERE'])}."
        for n in range(count)
    ]


def test_command_writes_pseudo_labels_trains_student_and_logs_agreement(
    teacher, tmp_path, capsys
):
    (source := tmp_path / "texts.txt").write_text("\n".join(generate_texts(100)))
    options = [word for key, n in SHORT_RUN.items() for word in (f"--{key}", n)]
    output = invoke_cli(app, "distill", teacher, source, tmp_path / "out", *options)
    assert "Starting from the English model" in output
    assert "Agreement with the teacher" in output and "the student" in output
    student = spacy.load(tmp_path / "out" / "model-best")
    assert student.get_pipe("crf_ner").labels == ("WHERE", "WHO")
    text = "Then Omar went to New York."
    assert get_entities(student(text)) == get_entities(spacy.load(teacher)(text))
    scores = spacy_crf_ner.evaluate(teacher, tmp_path / "out" / "labels.jsonl")
    assert (scores["ents_f"], scores["ents_support"]) == (1.0, 200)


def test_gold_takes_precedence_and_teacher_supplies_unannotated_labels(
    teacher, tmp_path
):
    blank = spacy.blank("en")
    gold = list(blank.pipe(f"On day {n} Zed went to Oslo." for n in range(10)))
    for doc in gold:
        doc.set_ents([spacy.tokens.Span(doc, 3, 4, "WHO")])
    unseen_texts = [f"On day {n} Zed went to Oslo." for n in range(10)]
    student = spacy_crf_ner.distill(
        teacher,
        generate_texts(100) + unseen_texts,
        tmp_path,
        gold=gold,
        config="bilstm",
        overrides={**SHORT_RUN, "training.batcher.swap": 0.0},
    )
    saved = spacy.load(tmp_path / "model-best")
    assert set(student.vocab.strings) == set(saved.vocab.strings)
    actual = [(e.text, e.label_) for e in student(unseen_texts[0]).ents]
    assert actual == [("Zed", "WHO"), ("Oslo", "WHERE")]
    assert [len(doc.ents) for doc in gold] == [1] * 10


def test_unusable_data_and_invalid_overrides_are_rejected(teacher, tmp_path):
    gold = [Doc(spacy.blank("en").vocab, ["Ann"], ents=["B-PER"])]
    for name, texts, options, message in [
        ("none", ["Nobody is here."] * 9, {}, "predicted no entities"),
        ("short", generate_texts(2), {}, "too little text"),
        ("foreign", generate_texts(9), {"gold": gold}, "The gold has PER"),
        (
            "typo",
            generate_texts(9),
            {"overrides": {"training.droput": 0}},
            "training.dropout",
        ),
    ]:
        with pytest.raises(CrfNerError, match=message):
            spacy_crf_ner.distill(teacher, texts, tmp_path / name, **options)
        assert not (tmp_path / name / "model-best").exists()
    assert not (tmp_path / "typo").exists()


def test_output_directory_is_locked_from_the_start_of_labeling(teacher, tmp_path):
    def start_other_runs(labeled, total):
        with pytest.raises(CrfNerError, match="Another training run"):
            spacy_crf_ner.distill(teacher, generate_texts(9), tmp_path)
        with pytest.raises(CrfNerError, match="Another training run"):
            spacy_crf_ner.train(SAMPLE["dev"], tmp_path, overrides=SHORT_RUN)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        spacy_crf_ner.distill(
            teacher, generate_texts(9), tmp_path, progress=start_other_runs
        )
    with Checkpoints(tmp_path).lock_directory():
        assert not (tmp_path / "model-best").exists()


def test_dev_and_test_sets_share_no_document_with_training(tmp_path):
    rows = [{"document": n // 4, "text": "a b", "entities": []} for n in range(400)]
    (path := tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    splits = PseudoLabelCorpus(path).split_indices(seed=0)
    assert sorted(n for split in splits for n in split) == list(range(400))
    assert [len({n // 4 for n in split}) for split in splits] == [90, 5, 5]


def test_dropout_and_epochs_scale_with_the_word_count():
    config = find_config("english")
    small, large = (scale_hyperparameters(config, n, {}) for n in (100_000, 10_000_000))
    assert small["training.dropout"] == 0.3 and large["training.dropout"] == 0.1
    words = [
        s["training.max_steps"] * s["training.batcher.words"] for s in (small, large)
    ]
    assert words[0] == 16 * 100_000 and round(words[1] / 10_000_000) == 5
    overrides = {"training.dropout": 0.5}
    assert (
        scale_hyperparameters(config, 10_000_000, overrides)["training.dropout"] == 0.5
    )


def test_epoch_count_is_capped_when_config_exceeds_maximum():
    scaled = scale_hyperparameters(find_config("bilstm"), 150_000, {})
    word_count = scaled["training.max_steps"] * scaled["training.batcher.words"]
    assert word_count == 16 * 150_000
