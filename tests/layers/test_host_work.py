"""Counts of the host-side work per batch, which bounds the speed on a GPU.

Without a GPU, test_gpu.py runs this file on the fake one.
"""

from collections import Counter
from importlib.util import find_spec

import pytest
import spacy
import torch
from helpers import make_examples
from random_transformers import write_checkpoint
from spacy.tokens import Doc
from torch.overrides import TorchFunctionMode

from spacy_crf_ner.execution.devices import use_device
from spacy_crf_ner.layers.shim import get_shim
from spacy_crf_ner.layers.tagger import freeze_non_output_parameters
from spacy_crf_ner.nn.head import Head
from spacy_crf_ner.nn.transformer import TransformerEncoder
from spacy_crf_ner.nn.wordpieces import WordpieceTokenizer

pytestmark = [
    pytest.mark.skipif(
        not (torch.cuda.is_available() and find_spec("cupy")),
        reason="requires a CUDA GPU and CuPy, or the fake_gpu plugin",
    ),
    pytest.mark.filterwarnings("error:.*toDlpack"),
]


def make_pipeline(directory, **head_settings):
    tok2vec = {
        "@architectures": "spacy_crf_ner.Transformer.v1",
        "name": str(write_checkpoint(directory)),
        "mixed_precision": False,
    }
    with use_device(0):
        nlp = spacy.blank("en")
        nlp.add_pipe("crf_ner", config={"model": {"tok2vec": tok2vec, **head_settings}})
        return nlp, nlp.initialize(lambda: make_examples(nlp))


class TorchCallCounter(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.counts[function.__name__] += 1
        return function(*args, **kwargs or {})


@pytest.fixture
def count_calls(monkeypatch):
    """Return a function that starts to count the calls of methods, by keyword."""
    counts = Counter()

    def start_counting(**methods):
        for key, (owner, name) in methods.items():
            original = getattr(owner, name)

            def call_and_count(*args, key=key, original=original, **kwargs):
                counts[key] += 1
                return original(*args, **kwargs)

            monkeypatch.setattr(owner, name, call_and_count)
        return counts

    return start_counting


@pytest.mark.parametrize("depth", [0, 1])
def test_tagging_makes_one_pass_and_one_host_copy_per_batch(
    depth, tmp_path, count_calls
):
    nlp, _ = make_pipeline(tmp_path, depth=depth)

    def tag_batch():
        list(nlp.pipe(Doc(nlp.vocab, ["a", "Helen"] * (n % 8)) for n in range(400)))

    tag_batch()
    counts = count_calls(
        encoder=(TransformerEncoder, "forward"),
        head=(Head, "_embed_features"),
        tokenizer=(WordpieceTokenizer, "_encode_words"),
    )
    with TorchCallCounter() as torch_calls:
        tag_batch()
    assert counts == {"encoder": 1, "head": 1}
    assert torch_calls.counts["numpy"] == 1


def test_training_step_makes_one_pass_and_no_mode_switch(tmp_path, count_calls):
    nlp, optimizer = make_pipeline(tmp_path, depth=0)
    examples = make_examples(nlp) * 50
    nlp.update(examples, sgd=optimizer)
    counts = count_calls(
        encoder=(TransformerEncoder, "forward"),
        mode_switches=(torch.nn.Module, "train"),
    )
    with TorchCallCounter() as torch_calls:
        nlp.update(examples, sgd=optimizer)
    assert counts == {"encoder": 1}
    # Clipping runs once per module. The host copies are emissions and transitions.
    expected = {"backward": 1, "_foreach_norm": 2, "numpy": 2}
    assert {name: torch_calls.counts[name] for name in expected} == expected


def test_frozen_encoder_keeps_its_inference_cache_across_updates(tmp_path):
    nlp, optimizer = make_pipeline(tmp_path, depth=0)
    model = nlp.get_pipe("crf_ner").model
    shim = get_shim(model.layers[0].layers[0])
    for is_frozen in False, True:
        if is_frozen:
            freeze_non_output_parameters(model)
        cache = shim.inference_cache
        nlp.update(make_examples(nlp), sgd=optimizer)
        assert (shim.inference_cache is cache) == is_frozen


def test_out_of_memory_splits_the_batch_without_changing_results(tmp_path):
    nlp, _ = make_pipeline(tmp_path, depth=0)
    pipe, examples = nlp.get_pipe("crf_ner"), make_examples(nlp) * 20
    module = get_shim(pipe.model.layers[0].layers[0]).module
    for layer in module.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    parameter = module.network.encoder.layer[0].output.dense.weight

    def run_step_and_tag():
        parameter.grad = None
        loss = pipe.update(examples)["crf_ner"]
        docs = nlp.pipe(example.text for example in examples * 10)
        entities = [[(e.start, e.end, e.label_) for e in doc.ents] for doc in docs]
        return loss, parameter.grad.cpu(), entities

    def limit_input_size(module, inputs):
        if inputs[0].size > (2000 if not inputs[2] else 200):
            raise torch.OutOfMemoryError

    expected_loss, expected_gradient, expected_entities = run_step_and_tag()
    module.register_forward_pre_hook(limit_input_size)
    loss, gradient, entities = run_step_and_tag()
    assert loss == pytest.approx(expected_loss, rel=1e-3)
    torch.testing.assert_close(gradient, expected_gradient, atol=1e-2, rtol=1e-2)
    assert entities == expected_entities
