"""Tests every config on a GPU. test_gpu.py runs this file on fake GPUs too."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import spacy
import torch
from helpers import CONFIG, SAMPLE, get_confidences, get_entities, make_examples
from spacy.training.initialize import init_nlp

import spacy_crf_ner
from spacy_crf_ner.distillation.pseudo_labeling import label_texts
from spacy_crf_ner.execution.devices import use_device
from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.layers.tagger import get_head_shim
from spacy_crf_ner.runtime.module_state import ModuleState

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and find_spec("cupy")),
    reason="requires a CUDA GPU and CuPy, or the fake_gpu plugin",
)

# The last GPU, because code that ignores the device index defaults to GPU 0.
GPU = torch.cuda.device_count() - 1
SHORT_RUN = {"training.max_steps": 3, "training.eval_frequency": 3}
TEXTS = ["Helen Marsh flew to\nLondon.", "", "Okafor"]
SPACY_TOK2VEC = {
    "@architectures": "spacy.HashEmbedCNN.v2",
    "width": 16,
    "depth": 1,
    "embed_size": 50,
    "window_size": 1,
    "maxout_pieces": 2,
    "subword_features": True,
    "pretrained_vectors": None,
}


@pytest.fixture(scope="module")
def gold():
    return read_corpus(SAMPLE["test"]).docs


@pytest.fixture
def checkpoint(tmp_path):
    from random_transformers import write_checkpoint

    return lambda **settings: write_checkpoint(tmp_path / "checkpoint", **settings)


@pytest.fixture
def word_table(tmp_path):
    arrays = {"keys": np.arange(2, dtype=np.uint32)}
    for name in "words", "pieces":
        arrays[f"{name}.codes"] = np.eye(2, dtype=np.uint8)
        arrays[f"{name}.codebooks"] = np.ones((2, 256, 2), np.float32)
    (path := tmp_path / "table").write_bytes(
        ModuleState({"pieces": [" ", "a"]}, arrays).to_bytes()
    )
    return path


def get_path_overrides(config, get_fixture):
    if config.startswith("transformer"):
        return {"paths.transformer": get_fixture("checkpoint")()}
    if config == "elmo":
        options, weights = get_fixture("elmo_files")
        return {"paths.elmo_options": options, "paths.elmo_weights": weights}
    if config == "english":
        return {"paths.table": get_fixture("word_table"), "paths.pretrained": None}
    if config in ("bilstm", "multilingual"):
        return {}
    return {"paths.vectors": get_fixture("vectors")}


def assert_agrees_between_devices(path):
    with use_device(GPU):
        nlp = spacy.load(path)
    # As in a Ray worker, inference runs in a thread that did not select the GPU.
    with ThreadPoolExecutor() as other_thread:
        docs = other_thread.submit(list, nlp.pipe(TEXTS)).result()
    head = get_head_shim(nlp.get_pipe("crf_ner").model).module
    assert head.transitions.device == torch.device("cuda", GPU)
    for doc, expected in zip(docs, spacy.load(path).pipe(TEXTS), strict=True):
        assert get_entities(doc) == get_entities(expected)
        assert get_confidences(doc) == pytest.approx(
            get_confidences(expected), abs=0.02
        )


@pytest.mark.parametrize("config", sorted(p.stem for p in CONFIG.parent.glob("*.cfg")))
def test_config_trains_reloads_and_tags_on_gpu(config, gold, request, tmp_path):
    overrides = SHORT_RUN | get_path_overrides(config, request.getfixturevalue)
    spacy_crf_ner.train(
        gold, tmp_path, dev=gold, config=config, gpu_id=GPU, overrides=overrides
    )
    assert_agrees_between_devices(tmp_path / "model-best")


def test_embedded_tok2vec_trains_with_radam(tmp_path):
    with use_device(GPU):
        nlp = spacy.blank("en")
        nlp.add_pipe("crf_ner", config={"model": {"tok2vec": SPACY_TOK2VEC}})
        optimizer = nlp.initialize(lambda: make_examples(nlp))
        optimizer.use_radam = True
        nlp.update(make_examples(nlp), sgd=optimizer)
        nlp.to_disk(tmp_path)
    assert_agrees_between_devices(tmp_path)


@pytest.mark.parametrize("option", [{}, {"fresh_output": True}, {"freeze": True}])
def test_model_fine_tuned_with_new_label_matches_across_devices(option, gold, tmp_path):
    base = spacy.blank("en")
    base.add_pipe("crf_ner").add_label("OLD")
    base.initialize(lambda: make_examples(base))
    spacy_crf_ner.train(
        gold, tmp_path, dev=gold, from_=base, gpu_id=GPU, overrides=SHORT_RUN, **option
    )
    assert_agrees_between_devices(tmp_path / "model-best")


def test_pseudo_labeling_on_a_gpu_uses_one_process(checkpoint, tmp_path):
    auto = "AutoModelForTokenClassification"
    teacher = checkpoint(auto=auto, id2label={0: "O", 1: "B-X"})
    with use_device(GPU):
        stats = label_texts(teacher, TEXTS, tmp_path / "labels.jsonl", processes=2)
    assert stats.passages == 2 and stats.entities


@pytest.mark.parametrize(
    ("gpu_id", "epochs", "batch_words", "rate"),
    [(-1, 20_000, 1000, 0.012), (GPU, 20_000, 4000, 0.024), (GPU, 1, 100, 0.012)],
)
def test_plan_scales_batch_size_and_learning_rate_only_for_long_gpu_runs(
    corpus, gpu_id, epochs, batch_words, rate
):
    overrides = {
        "paths.train": str(corpus["train"]),
        "paths.dev": str(corpus["dev"]),
        "initialize.after_init.epochs": epochs,
        "initialize.after_init.max_words": 5_000_000,
        "training.batcher.words": 1000,
    }
    with use_device(gpu_id):
        nlp = init_nlp(spacy.util.load_config(CONFIG, overrides), use_gpu=gpu_id)
    training = nlp.config["training"]
    assert training["batcher"]["words"] == batch_words
    assert training["optimizer"]["learn_rate"]["rate"] == pytest.approx(rate)
    assert training["max_steps"] == (1000 if epochs == 1 else 5_000_000 // batch_words)
