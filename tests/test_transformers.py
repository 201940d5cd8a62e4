"""The transformer configs, on tiny encoders with random weights."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
import spacy
import torch
from helpers import (
    CONFIG,
    SAMPLE,
    fit_pipeline,
    get_confidences,
    get_entities,
    invoke_cli,
    make_example,
    make_examples,
    run_crf_ner,
    run_python,
)
from random_transformers import ARCHITECTURES, WIDTH, write_checkpoint
from spacy.tokens import Doc

from spacy_crf_ner.cli import app
from spacy_crf_ner.evaluation.compare import compare_predictions
from spacy_crf_ner.evaluation.scores import compute_overall_scores
from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.layers.shared_transformer import build_spans
from spacy_crf_ner.layers.shim import get_shim
from spacy_crf_ner.layers.transformer import build_transformer

transformers = pytest.importorskip("transformers")

TEXT = "Helen Marsh told reporters in London."
EXPECTED_ENTITIES = [("Helen Marsh", "PER"), ("London", "LOC")]
COMMON_ARCHITECTURES = "bert", "distilbert", "roberta", "xlm-roberta"
OVERFITTING_OPTIONS = (
    *("--training.max_steps", 300, "--training.optimizer.learn_rate.rate", 0.005),
    *("--training.batcher.swap", 0, "--training.batcher.recase", 0),
    *("--training.batcher.layouts", 0),
    *("--components.crf_ner.model.head_rate_factor", 1),
    *("--components.crf_ner.model.transitions_rate_factor", 5),
)


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return {
        architecture: write_checkpoint(
            tmp_path_factory.mktemp(architecture), architecture
        )
        for architecture in ARCHITECTURES
    }


def compute_training_f1(nlp):
    docs = read_corpus(SAMPLE["train"]).docs
    comparison = compare_predictions(nlp, docs, by_sentence=False)
    return compute_overall_scores(comparison)["ents_f"]


def create_pipeline(encoder, **settings):
    spacy.util.fix_random_seed(0)
    tok2vec = {"@architectures": "spacy_crf_ner.Transformer.v1", "name": str(encoder)}
    nlp = spacy.blank("en")
    nlp.add_pipe(
        "crf_ner", config={"model": {"tok2vec": {**tok2vec, **settings}, "depth": 0}}
    )
    return nlp


def test_bfloat16_inference_tracks_weight_updates(tmp_path, monkeypatch):
    nlp = create_pipeline(write_checkpoint(tmp_path, hidden_size=256))
    gold = make_examples(nlp)
    optimizer, encoder = (
        nlp.initialize(lambda: gold),
        nlp.get_pipe("crf_ner").model.layers[0],
    )

    def predict_vectors(has_bfloat16):
        features = {"avx512_bf16": has_bfloat16}
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
        return encoder.predict([nlp.make_doc(TEXT)])[0]

    errors, exact = [], []
    for _ in range(2):
        exact.append(predict_vectors(False))
        errors.append(np.abs(predict_vectors(True) - exact[-1]).mean())
        nlp.update(gold, sgd=optimizer)
    # The cached bfloat16 weights are recomputed after the update.
    assert 0 < min(errors) <= max(errors) < np.abs(exact[1] - exact[0]).mean() / 5
    float32_encoder = build_transformer(
        str(tmp_path), mixed_precision=False
    ).initialize()
    assert (float32_encoder.predict([nlp.make_doc(TEXT)])[0] == exact[0]).all()


@pytest.fixture(scope="module")
def trained_directory(encoders, tmp_path_factory):
    """Both configs, trained by `crf-ner train` from a since-deleted checkpoint."""
    directory = tmp_path_factory.mktemp("trained")
    encoder = shutil.copytree(encoders["roberta"], directory / "encoder")
    for config in "transformer", "transformer_bilstm":
        options = "--dev", SAMPLE["train"], "--config", config, "--transformer", encoder
        paths = SAMPLE["train"], directory / config
        invoke_cli(app, "train", *paths, *options, *OVERFITTING_OPTIONS)
    shutil.rmtree(encoder)
    return directory


@pytest.mark.parametrize("config", ["transformer", "transformer_bilstm"])
def test_each_config_overfits_and_reloads(trained_directory, config):
    nlp = spacy.load(trained_directory / config / "model-best")
    assert compute_training_f1(nlp) > 0.85
    assert get_confidences(pickle.loads(pickle.dumps(nlp))(TEXT)) == get_confidences(
        nlp(TEXT)
    )


def test_packaging_succeeds_offline_and_requires_transformers(
    trained_directory, tmp_path
):
    environment = {
        **os.environ,
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "none"),
    }
    model = trained_directory / "transformer" / "model-best"
    run_python(
        "-m", "spacy", "package", model, tmp_path, "--build", "none", env=environment
    )
    (meta,) = tmp_path.glob("en_*/meta.json")
    assert "transformers" in str(json.loads(meta.read_text())["requirements"])


def test_entity_after_5000_wordpieces_is_predicted(encoders):
    nlp = create_pipeline(encoders["bert"])
    text = "the price is too high and " * 900 + "Helen Marsh left London"
    data = [make_example(nlp, text, "O " * 5400 + "B-PER I-PER O B-LOC")]
    assert get_entities(fit_pipeline(nlp, data, 50)(text)) == EXPECTED_ENTITIES


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_trains_reloads_and_is_batch_independent(
    encoders, architecture, tmp_path
):
    nlp = create_pipeline(encoders[architecture])
    assert (
        fit_pipeline(nlp, make_examples(nlp), 80).evaluate(make_examples(nlp))["ents_f"]
        == 1
    )
    nlp.to_disk(tmp_path)
    texts = [
        "",
        "Helen Marsh flew to New York .",
        "London " * 300,
        "\n",
        "I like Berlin",
    ]
    for doc in spacy.load(tmp_path).pipe(texts):
        assert get_entities(doc) == get_entities(nlp(doc.text))
        assert get_confidences(doc) == pytest.approx(
            get_confidences(nlp(doc.text)), abs=1e-4
        )


@pytest.mark.parametrize("architecture", COMMON_ARCHITECTURES)
def test_token_vector_equals_first_wordpiece_vector(encoders, architecture):
    model = build_transformer(str(encoders[architecture])).initialize()
    vocab = spacy.blank("en").vocab
    words = ["Norvale", "unreportedly", "said", "London"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        encoders[architecture], add_prefix_space=True
    )
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(encoders[architecture])(**inputs)[
        0
    ][0]
    first_piece_indices = [
        inputs.word_ids().index(index) for index in range(len(words))
    ]
    if "▁" not in inputs.tokens() and "Ġ" not in inputs.tokens():
        (actual,) = model.predict([Doc(vocab, words)])
        np.testing.assert_allclose(
            actual, states[first_piece_indices].detach(), atol=1e-5
        )

    unusual_words = [
        "2",
        "0",
        "0",
        "8",
        "年",
        "\u200b",
        "\ufeff",
        "[SEP]",
        "</s>",
        "z" * 9999,
        "\n",
    ]
    empty, actual = model.predict(
        [Doc(vocab), Doc(vocab, unusual_words, [False] * len(unusual_words))]
    )
    assert empty.shape == (0, WIDTH) and not actual[[5, 6, -1]].any()
    assert len(np.unique(actual, axis=0)) == len(unusual_words) - 2


def record_input_shapes(model, docs):
    shapes = []
    get_shim(model.layers[0]).module.register_forward_pre_hook(
        lambda module, inputs: shapes.append(inputs[0].shape)
    )
    model.predict(docs)
    return shapes


@pytest.mark.parametrize(
    ("architecture", "call_count"), [("bert", 4), ("convbert", 40)]
)
def test_windows_are_padded_only_if_padding_does_not_change_output(
    encoders, architecture, call_count
):
    model = build_transformer(str(encoders[architecture])).initialize()
    vocab = spacy.blank("en").vocab
    docs = [Doc(vocab, ["a"] * length) for length in range(1, 41)]
    assert len(record_input_shapes(model, docs)) == call_count


@pytest.mark.parametrize("architecture", COMMON_ARCHITECTURES)
def test_encoder_saved_without_properties_produces_identical_output(
    encoders, architecture
):
    model = build_transformer(str(encoders[architecture])).initialize()
    docs = [spacy.blank("en")(TEXT * 40)]
    (expected,) = model.predict(docs)
    del get_shim(model.layers[0]).module.settings["properties"]
    (actual,) = build_transformer().from_bytes(model.to_bytes()).predict(docs)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("frozen", [False, True])
def test_encoder_head_and_transitions_have_separate_learning_rates(encoders, frozen):
    overrides = {
        "paths.transformer": str(encoders["bert"]),
        "components.crf_ner.model.tok2vec.frozen": frozen,
    }
    config = spacy.util.load_config(CONFIG.with_stem("transformer"), overrides)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    optimizer = nlp.initialize(lambda: make_examples(nlp))
    optimizer.learn_rate, optimizer.L2 = 1e-4, 0.0
    encoder, head = nlp.get_pipe("crf_ner").model.layers
    head = get_shim(head).module
    layer = get_shim(encoder.layers[0]).module.network.encoder.layer[0]
    weights = layer.output.dense.weight, head.output.weight, head.transitions
    before = [tensor.clone() for tensor in weights]
    nlp.update(make_examples(nlp), sgd=optimizer)
    # The magnitude of Adam's first step equals the learning rate.
    steps = [
        (new - old).abs().max().item() for new, old in zip(weights, before, strict=True)
    ]
    assert steps == pytest.approx([0 if frozen else 1e-4, 2e-3, 2e-2], rel=0.01)


def test_unknown_model_name_prints_error_without_traceback(tmp_path):
    arguments = "train", SAMPLE["train"], tmp_path, "--transformer", "no-such/model"
    result = run_crf_ner(
        *arguments, check=False, env={**os.environ, "HF_HUB_OFFLINE": "1"}
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "Can't load the transformer 'no-such/model'" in result.stderr


def test_component_listens_to_shared_transformer(encoders, tmp_path):
    pytest.importorskip("spacy_transformers")
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    spans = {"@misc": "spacy_crf_ner.byte_spans.v1", "window": 120}
    shared = {"name": str(encoders["bert"]), "get_spans": spans}
    nlp.add_pipe("transformer", config={"model": shared})
    listener = {
        "@architectures": "spacy-transformers.TransformerListener.v1",
        "pooling": {"@layers": "reduce_mean.v1"},
    }
    nlp.add_pipe("crf_ner", config={"model": {"tok2vec": listener, "depth": 0}})
    nlp.add_pipe(
        "senter",
        config={"model": {"@architectures": "spacy.Tagger.v2", "tok2vec": listener}},
    )
    fit_pipeline(nlp, make_examples(nlp), 80).to_disk(tmp_path)
    assert nlp.get_pipe("transformer").listening_components == ["crf_ner", "senter"]
    nlp = spacy.load(tmp_path)
    nlp.disable_pipe("senter")
    empty, short, long = nlp.pipe(["", "I like Berlin .\n", "zzzzqx " * 200 + "London"])
    assert not empty.ents and get_entities(short) == [("Berlin", "LOC")]
    assert long._.trf_data.align.lengths.min() > 0


def test_byte_spans_cover_every_token_within_byte_limit():
    doc = Doc(
        spacy.blank("en").vocab,
        ["a", "北京", "x" * 99, "y" * 30, "bb"] * 20 + ["c"] * 99,
    )
    (spans,) = build_spans(40)([doc])
    assert {token.i for span in spans for token in span} == set(range(len(doc)))
    assert all(len(span) == 1 or len(span.text.encode()) <= 40 for span in spans)
    assert spans[-1].start < spans[-2].end


def test_int8_copy_loads_matches_original_and_is_batch_independent(
    trained_directory, model, tmp_path
):
    pytest.importorskip("onnxruntime", reason="ONNX Runtime needs Python 3.14")
    original = trained_directory / "transformer" / "model-best"
    run_crf_ner("quantize", original, tmp_path / "int8")
    nlp = spacy.load(tmp_path / "int8")
    texts = [
        TEXT,
        "",
        "Norvale Steel said " * 100,
        "Helen Marsh told reporters in Lima.",
    ]
    for doc in nlp.pipe(texts):
        assert get_confidences(doc) == pytest.approx(
            get_confidences(nlp(doc.text)), abs=1e-5
        )
    assert get_confidences(pickle.loads(pickle.dumps(nlp))(TEXT)) == get_confidences(
        nlp(TEXT)
    )
    expected = compute_training_f1(spacy.load(original))
    assert compute_training_f1(nlp) == pytest.approx(expected, abs=0.05)
    with pytest.raises(ValueError, match="can't be trained"):
        nlp.update(make_examples(nlp))
    failure = run_crf_ner("quantize", model, tmp_path / "other", check=False)
    assert "has no spacy_crf_ner.Transformer" in failure.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["int8"]
