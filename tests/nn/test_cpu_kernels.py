"""Compares the compiled training kernels with torch's own operations."""

import numpy as np
import pytest
import torch

from spacy_crf_ner.nn.characters import CharacterCNN
from spacy_crf_ner.nn.language_model import LanguageModelLoss
from spacy_crf_ner.nn.recurrent import run_bidirectional, run_bilstm
from spacy_crf_ner.nn.tensors import gather_rows
from spacy_crf_ner.tokens.features import encode_characters


def compute_gradients(output, inputs):
    generator = torch.Generator().manual_seed(0)
    d_output = torch.randn(output.shape, generator=generator)
    return [output, *torch.autograd.grad(output, inputs, d_output)]


@pytest.mark.parametrize("uses_bfloat16", [False, True])
@pytest.mark.parametrize(
    "widths, lengths",
    [((1, 1), [1]), ((13, 12), [3, 17, 1, 17, 8]), ((64, 64), [5] * 30 + [40])],
)
def test_bilstm_and_its_gradients_match_torch(widths, lengths, uses_bfloat16):
    torch.manual_seed(0)
    lengths, lstms = np.array(lengths), [torch.nn.LSTM(7, width) for width in widths]
    vectors = (3 * torch.randn(11, 7)).requires_grad_()
    rows = np.random.default_rng(0).integers(0, 11, (lengths.sum(), 2))
    inputs = [vectors, *lstms[0].parameters(), *lstms[1].parameters()]
    with torch.autocast("cpu", torch.bfloat16, enabled=uses_bfloat16):
        actual = run_bilstm(lstms, vectors, rows, lengths)
    expected = run_bidirectional(*lstms, gather_rows(vectors, rows).sum(1), lengths)
    for actual_tensor, expected_tensor in zip(
        compute_gradients(torch.cat(actual, 1), inputs),
        compute_gradients(torch.cat(expected, 1), inputs),
        strict=True,
    ):
        tolerance = 0.03 if uses_bfloat16 else 2e-4
        error = (actual_tensor - expected_tensor).norm()
        assert error <= tolerance * (expected_tensor.norm() + 0.01)


def test_character_cnn_and_its_gradients_match_torch():
    torch.manual_seed(0)
    counts = dict.fromkeys("\nabn0", 1)
    cnn = CharacterCNN(counts=counts, width=5, output_width=37)
    # Repeated trigrams tie for the maximum, and "?" is an unknown character.
    words = ["a", "banana", "0000000", "??", "nab"]
    arrays = encode_characters(cnn.embedding.ids, words, add_boundaries=True)
    parameters = list(cnn.parameters())
    torch.testing.assert_close(
        compute_gradients(cnn(words), parameters),
        compute_gradients(cnn._pool_with_torch(*arrays), parameters),
    )


@pytest.mark.parametrize("lengths", [[4, 1, 3], [129] * 3])
def test_language_model_gradient_is_that_of_the_cross_entropy(lengths):
    torch.manual_seed(0)
    lengths = np.array(lengths)
    states = list(torch.randn(2, lengths.sum(), 4))
    word_rows = np.random.default_rng(0).integers(0, 9, lengths.sum())
    logits, gradient = LanguageModelLoss(6, 4)(
        states, torch.randn(9, 6), word_rows, lengths, 0.5
    )
    group_count, group_size, _ = logits.shape
    assert group_count * group_size == 2 * (lengths - 1).sum()
    labels = torch.arange(group_size).repeat(group_count)
    loss = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1), labels, reduction="sum"
    )
    torch.testing.assert_close(gradient, *torch.autograd.grad(0.5 * loss, logits))
