"""Training one network on several corpora."""

import random
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from helpers import get_entities

from scripts.pretrained.corpora import build_sentence
from scripts.pretrained.training import copy_recognizer, create_pipeline
from spacy_crf_ner.layers.tagger import get_head_shim
from spacy_crf_ner.training.augment import Augmenter
from spacy_crf_ner.training.mixture import WeightedCorpus, iter_mixed_batches
from spacy_crf_ner.training.multitask import (
    MultitaskSettings,
    train_multitask,
)

TEXT = "Ann left Oslo today"
SPANS = {"people": [(0, 1, "PER")], "places": [(2, 3, "CITY"), (3, 4, "DAY")]}
SETTINGS = MultitaskSettings(
    tokens=1600, batch_tokens=40, learn_rate=0.02, checkpoint_tokens=800
)


def create_corpus(output, weight=1.0):
    sentence = build_sentence([f"{word} " for word in TEXT.split()], SPANS[output])
    augmenter = Augmenter(swap=0, retokenize=0, recase=0, join=0, line_ends=0)
    return WeightedCorpus(output, [[sentence] * 5] * 4, augmenter, weight)


def create_recognizers():
    nlp = create_pipeline("bilstm")
    source = nlp.get_pipe("crf_ner")
    source.model.initialize(X=[nlp.make_doc(TEXT)], Y=source.layout.width)
    return {
        name: copy_recognizer(source, "bilstm", create_corpus(name).labels)
        for name in SPANS
    }


def test_corpora_contribute_in_proportion_to_their_weights():
    random.seed(0)
    corpora = [create_corpus("people", 3.0), create_corpus("places")]
    sentence_counts = Counter()
    for output, texts in islice(iter_mixed_batches(corpora, 40), 400):
        labels = {segment.label for text in texts for segment in text if segment.label}
        assert labels == {label for *_, label in SPANS[output]}
        sentence_counts[output] += len(texts)
    ratio = sentence_counts["people"] / sentence_counts["places"]
    assert ratio == pytest.approx(3, rel=0.05)


def test_learning_rate_warms_up_then_stays_constant_then_decays_to_zero():
    settings = MultitaskSettings(tokens=1000, learn_rate=2.0, decay_fraction=0.5)
    rates = list(map(settings.compute_learn_rate, [5, 10, 500, 750, 1000, 1010]))
    assert rates == pytest.approx([1, 2, 2, 1, 0, 0])


def test_interrupted_run_resumes_and_each_output_learns_its_own_labels(tmp_path):
    corpora, path = list(map(create_corpus, SPANS)), tmp_path / "checkpoint.pt"

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_multitask(create_recognizers(), corpora, SETTINGS, path, interrupt)
    recognizers, checkpoints = create_recognizers(), []
    train_multitask(recognizers, corpora, SETTINGS, path, lambda: checkpoints.append(1))
    assert len(checkpoints) == 1

    # A finished run only loads its weights.
    reloaded = create_recognizers()
    train_multitask(reloaded, corpora, replace(SETTINGS, learn_rate=9), path, interrupt)
    nlp = create_pipeline("bilstm")
    for pipes in recognizers, reloaded:
        assert get_entities(pipes["people"](nlp.make_doc(TEXT))) == [("Ann", "PER")]
        expected = [("Oslo", "CITY"), ("today", "DAY")]
        assert get_entities(pipes["places"](nlp.make_doc(TEXT))) == expected
    people, places = (get_head_shim(p.model).state.arrays for p in recognizers.values())
    unshared = {
        name for name in people if not np.array_equal(people[name], places[name])
    }
    assert unshared == {"output.weight", "output.bias", "transitions"}
