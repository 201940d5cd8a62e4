import random
from collections import Counter
from itertools import chain

import pytest
import spacy
from helpers import SAMPLE, get_entities, make_example, make_random_pipeline
from spacy.tokens import Doc
from spacy.training import Corpus, Example

from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.layers.tagger import get_head_shim
from spacy_crf_ner.tokens.sentences import copy_without_annotations
from spacy_crf_ner.training.batcher import build_batcher
from spacy_crf_ner.training.segments import Segment, count_tokens, split_long_text


def get_references(batches):
    return [eg.reference for batch in batches for eg in batch]


def test_batcher_without_augmentation_yields_each_gold_sentence_once(corpus):
    examples = list(Corpus(corpus["train"])(spacy.blank("en")))
    actual = get_references(
        build_batcher(100, swap=0, retokenize=0, recase=0, join=0, line_ends=0)(
            examples
        )
    )
    expected = [sentence for eg in examples for sentence in eg.reference.sents]
    assert sorted((d.text_with_ws, get_entities(d)) for d in actual) == sorted(
        (s.text_with_ws, get_entities(s)) for s in expected
    )


def test_whole_option_preserves_document_boundaries(corpus):
    examples = list(Corpus(corpus["train"])(spacy.blank("en")))
    no_augmentation = dict.fromkeys(
        ["swap", "retokenize", "recase", "join", "line_ends"], 0
    )
    examples = [Example(*[eg.y[:90].as_doc()] * 2) for eg in examples * 2]
    actual = get_references(
        build_batcher(100, empty_share=1, whole=1, **no_augmentation)(examples)
    )
    assert sorted(doc.text for doc in actual) == sorted(eg.y.text for eg in examples)


def test_augmentation_varies_by_epoch_and_preserves_entities(corpus):
    examples = list(Corpus(corpus["train"])(spacy.blank("en")))
    names = {
        (text.lower(), label) for eg in examples for text, label in get_entities(eg.y)
    }
    batcher = build_batcher(
        100, swap=0.5, retokenize=0, recase=0.3, join=0.5, line_ends=1
    )
    random.seed(0)
    first_epoch, second_epoch = (
        get_references(batcher(examples)),
        get_references(batcher(examples)),
    )
    assert {doc.text for doc in first_epoch} != {doc.text for doc in second_epoch}
    actual = [
        entity for doc in first_epoch + second_epoch for entity in get_entities(doc)
    ]
    assert any("\n" in text for text, _ in actual)
    assert {(" ".join(text.lower().split()), label) for text, label in actual} <= names


def test_long_text_is_split_outside_entities_and_keeps_missing_tags():
    nlp = spacy.blank("en")
    long_example = make_example(
        nlp, " ".join(["New York or so"] * 1000), "B-LOC I-LOC - O " * 1000
    )
    actual = get_references(
        build_batcher(500, swap=0, retokenize=0, recase=0, join=0, line_ends=0)(
            [long_example]
        )
    )
    assert max(map(len, actual)) <= 400
    tags = Counter((token.text, token.ent_iob_) for doc in actual for token in doc)
    assert tags == dict.fromkeys(
        [("New", "B"), ("York", "I"), ("or", ""), ("so", "O")], 1000
    )


def test_pretokenized_sentences_are_randomly_retokenized():
    nlp = spacy.blank("en")
    words, tags = ["London-based", "side", "won", "1-0"], ["B-MISC", "O", "O", "O"]
    examples = [Example(Doc(nlp.vocab, words), Doc(nlp.vocab, words, ents=tags))] * 40
    random.seed(0)
    actual = get_references(
        build_batcher(100, swap=0, recase=0, join=0, line_ends=0)(examples)
    )
    assert {len(doc) for doc in actual} == {4, len(nlp(" ".join(words)))} != {4}
    assert all(get_entities(doc) == [("London-based", "MISC")] for doc in actual)


@pytest.mark.parametrize(
    "negative_count, expected_count", [(50, 50), (200, 100), (2000, 500)]
)
def test_negative_sentences_are_downsampled_above_empty_share(
    negative_count, expected_count
):
    nlp = spacy.blank("en")
    examples = [make_example(nlp, "Ann", "B-PER")] * 300 + [
        make_example(nlp, "no", "O")
    ] * negative_count
    random.seed(0)
    actual = get_references(build_batcher(100, recase=0, join=0, line_ends=0)(examples))
    counts = Counter(doc.text for doc in actual)
    assert counts == {"Ann": 300, "no": pytest.approx(expected_count, rel=0.15)}


@pytest.mark.parametrize("spans_key", [None, "sc"])
def test_packing_preserves_loss_and_gradient(spans_key):
    nlp = make_random_pipeline(nested=bool(spans_key))
    pipe, docs = nlp.get_pipe("crf_ner"), read_corpus(SAMPLE["dev"]).docs
    examples = [Example(copy_without_annotations(nlp.vocab, doc), doc) for doc in docs]
    results = []
    for pack in False, True:
        random.seed(0)
        batcher = build_batcher(400, line_ends=0.8, spans_key=spans_key, pack=pack)
        (batch,) = batcher(examples)
        head = get_head_shim(pipe.model).module
        head.zero_grad()
        loss = pipe.update(batch)["crf_ner"]
        results.append((len(batch), loss, head.line_break_embeddings.grad.numpy()))
    (count, loss, gradient), (packed_count, packed_loss, packed_gradient) = results
    assert count > 5 and packed_count == 1
    assert packed_loss == pytest.approx(loss, rel=1e-5)
    assert packed_gradient == pytest.approx(gradient, abs=1e-4)


def test_long_text_is_split_outside_entities_without_losing_tokens():
    random.seed(0)
    for _ in range(200):
        text = [
            Segment(
                tuple(f"{index}.{n} " for n in range(random.randint(1, max_length))),
                label,
            )
            for index in range(random.randint(1, 9))
            for label, max_length in [random.choice([("X", 3), ("", 30), (None, 9)])]
        ]
        parts = split_long_text(text, 5)
        segments = list(chain(*parts))
        assert [s for s in segments if s.label] == [s for s in text if s.label]
        assert [(token, s.label) for s in segments for token in s.tokens] == [
            (token, s.label) for s in text for token in s.tokens
        ]
        assert all(segment.tokens for segment in segments)
        assert len(parts) == 1 or all(len(s.tokens) <= 5 for s in segments)
        assert len(parts) == 1 or count_tokens(text) > 10
