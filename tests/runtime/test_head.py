import numpy as np
import pytest
import torch
from helpers import run_head

from spacy_crf_ner.nn.head import Head
from spacy_crf_ner.nn.words import WordEncoder
from spacy_crf_ner.runtime import head as runtime_head
from spacy_crf_ner.runtime.layers import Linear
from spacy_crf_ner.runtime.module_state import ModuleState
from spacy_crf_ner.runtime.vocabulary import sort_vocabularies
from spacy_crf_ner.runtime.words import RuntimeWordEncoder

LENGTHS = np.array([9, 4, 9, 1])
WORDS = ["Jose", "isn't", "1999", "José", "a\nb", *(f"s{'o' * n}" for n in range(40))]


def serialize_module(module):
    arrays = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    return ModuleState.from_bytes(ModuleState(module.settings, arrays).to_bytes())


@pytest.mark.parametrize("row_count", [0, 1, 2, 3, 17, 48, 111])
@pytest.mark.parametrize("input_width, output_width", [(1, 1), (7, 32), (40, 75)])
def test_linear_layer_matches_numpy(row_count, input_width, output_width):
    rng = np.random.default_rng(0)
    weight, bias = (
        rng.normal(size=(output_width, input_width)),
        rng.normal(size=output_width),
    )
    inputs = rng.normal(size=(row_count, input_width))
    actual = Linear(weight, bias)(inputs)
    np.testing.assert_allclose(
        actual[:, :output_width], inputs @ weight.T + bias, atol=1e-4
    )
    with pytest.raises(ValueError, match="don't fit"):
        Linear(weight)(np.zeros((row_count, input_width + 1)))


@pytest.mark.parametrize("input_width", [1, 6, 391, 3000])
@pytest.mark.parametrize("scale", [0.0, 1.0, 300.0])
def test_quantized_linear_layer_is_accurate_at_maximum_accumulator_values(
    input_width, scale
):
    rng = np.random.default_rng(0)
    weight = rng.normal(size=(40, input_width))
    inputs = scale * np.vstack(
        [np.sign(weight[:15]), rng.normal(size=(40, input_width)) / 4]
    )
    actual, expected = (
        Linear(weight, 0.5, True)(inputs)[:, :40],
        inputs @ weight.T + 0.5,
    )
    assert np.abs(actual - expected).max() <= 0.02 * np.abs(expected).max()


@pytest.mark.parametrize("cache_bytes", [2**20, 1])
@pytest.mark.parametrize(
    "encoder_settings, head_settings",
    [
        ({}, {}),
        ({"characters": "lstm", "character_filters": 7}, {"width": 37}),
        ({"characters": "none", "vector_width": 6}, {"depth": 0}),
        ({"train_vectors": True, "vector_width": 4}, {"depth": 3}),
        ({"word_width": 0, "vector_width": 3}, {"hidden_width": 9}),
        ({"max_words": 1}, {"depth": 0, "hidden_width": 9}),
        ({}, {"width": 7, "depth": 2, "hidden_width": 9, "mixed_precision": True}),
    ],
)
def test_runtime_matches_torch_modules(
    cache_bytes, encoder_settings, head_settings, monkeypatch
):
    monkeypatch.setattr(runtime_head, "MAX_CACHE_BYTES", cache_bytes)
    torch.manual_seed(0)
    sizes = {"word_width": 4, "shape_width": 2, "character_filters": 6}
    encoder = WordEncoder(character_width=3, word_dropout=1, **sizes | encoder_settings)
    encoder.update_vocabulary({"Jose": 1, "isn't": 2, "1999": 1})
    head = Head(
        input_width=encoder.width,
        tag_count=5,
        **{"width": 8, "depth": 1} | head_settings,
    )
    for weights in *encoder.parameters(), head.line_break_embeddings:
        torch.nn.init.normal_(weights)
    rng, width = np.random.default_rng(0), encoder_settings.get("vector_width")
    vectors = rng.standard_normal((len(WORDS), width or 0), np.float32)

    def get_words_and_vectors(word_ids):
        return [WORDS[word_id] for word_id in word_ids], vectors[
            word_ids
        ] if width else None

    runtime = runtime_head.RuntimeHead(serialize_module(head))
    runtime_encoder = RuntimeWordEncoder(sort_vocabularies(serialize_module(encoder)))

    def look_up_words(indices):
        return runtime_encoder(*get_words_and_vectors(word_ids[indices]))

    word_ids = np.array([0, len(WORDS)])
    with pytest.raises(IndexError):
        runtime.project_words(word_ids.astype(np.uint64), look_up_words)
    embeddings = encoder(*get_words_and_vectors(np.arange(len(WORDS))))
    for lengths in LENGTHS.repeat(30), LENGTHS, LENGTHS[:1], LENGTHS.repeat(10):
        word_ids, line_break_ids = rng.integers(
            0, [[len(WORDS)], [9]], (2, lengths.sum())
        )
        actual = runtime(
            word_ids.astype(np.uint64),
            look_up_words,
            line_break_ids,
            np.append(0, lengths.cumsum()),
        )
        with torch.no_grad():
            expected = run_head(
                head, embeddings, word_ids, line_break_ids, lengths
            ).numpy()
        tolerance = 2e-4 if "mixed_precision" in head_settings else 2e-5
        np.testing.assert_allclose(actual, expected, atol=tolerance)
