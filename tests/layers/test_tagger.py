import numpy as np
import pytest
import spacy
from helpers import get_confidences, make_random_pipeline
from spacy.tokens import Doc

from spacy_crf_ner.layers import runtime_scoring, tagger
from spacy_crf_ner.layers.tagger import Scores, get_head_shim
from spacy_crf_ner.tokens import windows
from spacy_crf_ner.tokens.batch import Batch
from spacy_crf_ner.tokens.separators import (
    BREAK,
    SAME_LINE,
    SEPARATOR_TYPE_COUNT,
    WRAP,
)


@pytest.mark.parametrize("max_padding", [None, 50])
def test_windows_score_each_token_once_with_context_on_both_sides(max_padding):
    offsets = np.cumsum([0, 0, 5, 0, 4000, *range(300), 0])
    batches = list(
        windows.iter_window_batches(
            offsets, windows.WindowConfig(100, 12, 500, max_padding)
        )
    )
    scored = np.concatenate([batch.items[batch.is_scored] for batch in batches])
    assert sorted(scored) == list(range(offsets[-1]))
    for items, lengths, is_scored in batches:
        assert len(items) == lengths.sum() <= 500 and lengths[0] <= 100
        assert list(lengths) == sorted(lengths, reverse=True)
        assert max_padding is None or (lengths[0] - lengths).sum() <= max_padding
        for end, length in zip(lengths.cumsum(), lengths, strict=True):
            window, scored_mask = (
                items[end - length : end],
                is_scored[end - length : end],
            )
            assert window[0] in offsets or not scored_mask[:12].any()
            assert window[-1] + 1 in offsets or not scored_mask[-12:].any()


def test_windowed_emissions_match_unwindowed_emissions(nlp, monkeypatch):
    model = nlp.get_pipe("crf_ner").model
    batch = Batch([nlp.make_doc("Helen Marsh of Norvale Steel flew to Lima. " * 300)])
    windowed = model.predict(batch).emissions
    monkeypatch.setattr(
        runtime_scoring,
        "RUNTIME_WINDOWS",
        windows.WindowConfig(10_000, 0, 10_000, None),
    )
    np.testing.assert_allclose(windowed, model.predict(batch).emissions, atol=0.02)


def test_first_call_caches_frequent_words_without_changing_predictions(model):
    warmed, unwarmed = spacy.load(model), spacy.load(model)
    assert "Said" not in warmed.vocab
    warmed("Warm up.")
    assert "Said" in warmed.vocab
    # A first call inside a memory zone skips the warm-up.
    with unwarmed.memory_zone():
        unwarmed("Warm up.")
    text = "Helen Marsh Said it in London."
    assert get_confidences(warmed(text)) == get_confidences(unwarmed(text)) != []


def test_language_model_loss_is_enabled_only_for_word_encoder():
    contextual = spacy.blank("en").get_factory_meta("tok2vec").default_config["model"]
    for settings, has_loss in ({}, True), ({"tok2vec": contextual}, False):
        head = tagger.get_head_shim(
            make_random_pipeline(model=settings).get_pipe("crf_ner").model
        )
        assert bool(head.module.language_model_loss) == has_loss


def test_runtime_matches_torch_before_and_after_an_update():
    nlp = make_random_pipeline()
    model = nlp.get_pipe("crf_ner").model
    batch = Batch(
        [nlp.make_doc(text) for text in ("I like\nLondon.", "", "Berlin " * 1500)]
    )
    for _ in range(2):
        scores, backprop = model.begin_update(batch)
        np.testing.assert_allclose(
            model.predict(batch).emissions, scores.emissions, atol=1e-4
        )
        backprop(
            Scores(np.ones_like(scores.emissions), np.zeros_like(scores.transitions))
        )
        model.finish_update(nlp.create_optimizer())


def test_encoder_gradient_matches_finite_difference_across_window_batches():
    nlp = make_random_pipeline()
    model = nlp.get_pipe("crf_ner").model
    batch = Batch([nlp.make_doc("I like London " * n) for n in (400, 1, 1, 1)])
    scores, backprop = model.begin_update(batch)
    direction = np.random.default_rng(0).normal(size=scores.emissions.shape)
    backprop(Scores(direction.astype("f"), np.ones_like(scores.transitions)))
    assert get_head_shim(model).module.transitions.grad.eq(1).all()
    weights = model.get_ref("tok2vec").shims[0].module.shapes
    step = 0.01 * weights.grad / weights.grad.norm()
    expected = (weights.grad * step).sum().item()
    weights.data += step
    emission_change = model.begin_update(batch)[0].emissions - scores.emissions
    assert (emission_change * direction).sum() == pytest.approx(expected, rel=0.05)


def test_line_break_features_distinguish_wraps_from_breaks(nlp):
    long_word = "x" * 50
    words = ["a", "b", "\r\n", long_word, "\n", long_word, "\n", "\n", "c", "\n"]
    features = Batch(
        [Doc(nlp.vocab, words), Doc(nlp.vocab, [" ", "d"])]
    ).line_break_features
    assert list(features // SEPARATOR_TYPE_COUNT) == [
        BREAK,
        SAME_LINE,
        BREAK,
        WRAP,
        BREAK,
        BREAK,
    ]
    assert list(features % SEPARATOR_TYPE_COUNT) == [
        SAME_LINE,
        BREAK,
        WRAP,
        BREAK,
        BREAK,
        BREAK,
    ]
