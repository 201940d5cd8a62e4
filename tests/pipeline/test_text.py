"""Predictions depend only on a Doc's words and line breaks."""

import random

import pytest
import spacy
from helpers import (
    SAMPLE,
    get_confidences,
    get_entities,
    insert_format_characters,
    run_python,
)
from spacy.tokens import Doc

from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.tokens.format_characters import strip_format_characters

TEXTS = [doc.text for doc in read_corpus(SAMPLE["test"]).docs]


def test_predictions_are_independent_of_batching_and_call_order(model, nlp):
    texts = [*TEXTS, "", "London", " ".join(TEXTS) * 12]
    unbatched = [spacy.load(model)(text) for text in texts]
    for batch_size in 2, 1000:
        batched = list(nlp.pipe(reversed(texts), batch_size=batch_size))[::-1]
        for expected, actual in zip(unbatched, batched, strict=True):
            assert get_entities(expected) == get_entities(actual)
            assert get_confidences(expected) == pytest.approx(
                get_confidences(actual), abs=1e-4
            )


@pytest.mark.parametrize(
    ("space", "equivalent"),
    [(" ", "\xa0"), ("  ", "\xa0 "), ("\t", "    "), ("\t", " \t ")],
)
def test_equivalent_separators_give_equal_predictions(nlp, space, equivalent):
    def summarize_entities(text):
        return [
            (e.text.split(), e.label_, round(e._.confidence, 3)) for e in nlp(text).ents
        ]

    rng = random.Random(0)
    for text in TEXTS:
        text = "".join(word + rng.choice("     \n") for word in text.split())
        assert summarize_entities(text.replace(" ", space)) == summarize_entities(
            equivalent + text.replace(" ", equivalent).replace("\n", "\r\n")
        )
        assert summarize_entities(text)


def test_predictions_are_independent_of_format_characters(nlp):
    rng = random.Random(0)
    for clean in TEXTS:
        clean = "".join(word + rng.choice("     \n") for word in clean.split())
        doc, expected = nlp(text := insert_format_characters(clean, rng)), nlp(clean)
        assert [
            (
                len(strip_format_characters(text[: e.start_char])),
                strip_format_characters(e.text),
                e.label_,
            )
            for e in doc.ents
        ] == [(e.start_char, e.text, e.label_) for e in expected.ents]
        assert get_confidences(doc) == pytest.approx(
            get_confidences(expected), abs=1e-5
        )


def test_line_break_separates_entities_unless_line_is_wrapped(nlp):
    names = ["Helen Marsh", "Paulo Teixeira", "Katrin Vogel"]
    assert [entity.text for entity in nlp("\n".join(names)).ents] == names
    wrapped = (
        "About 400 jobs will be lost, said the chief executive Helen\nMarsh on Monday."
    )
    assert get_entities(nlp(wrapped)) == [("Helen\nMarsh", "PER")]


def test_tags_very_long_tokens_and_docs(nlp):
    words = ["Helen", "Marsh", "visited", "London", "."]
    assert len(nlp(Doc(nlp.vocab, words * 20_000)).ents) == 40_000
    assert ("London", "LOC") in get_entities(
        nlp(Doc(nlp.vocab, ["x" * 100_000, *words]))
    )


def test_tags_docs_from_another_vocabulary(nlp):
    docs = [spacy.blank("en")(text) for text in TEXTS[:2]]
    tagged = nlp.get_pipe("crf_ner").pipe(docs)
    assert list(map(get_entities, tagged)) == list(
        map(get_entities, nlp.pipe(TEXTS[:2]))
    )


MULTIPROCESSING_SCRIPT = """
import multiprocessing, sys
import spacy, torch

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[2])
    torch.set_num_threads(2)
    torch.ones(500, 500).mm(torch.ones(500, 500)).exp()
    nlp = spacy.load(sys.argv[1])
    texts = [
        "Helen Marsh flew to London" + "".join(f" w{n}x{k}" for k in range(30))
        for n in range(200)
    ]
    nlp(texts[0])
    parallel, serial = (
        [
            (e.text, e._.confidence)
            for doc in nlp.pipe(texts, n_process=n, batch_size=50)
            for e in doc.ents
        ]
        for n in (2, 1)
    )
    assert len(parallel) == len(serial) > 200
    for actual, expected in zip(parallel, serial):
        assert actual[0] == expected[0] and abs(actual[1] - expected[1]) < 1e-4
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocess_predictions_match_single_process(model, method, tmp_path):
    (tmp_path / "tag.py").write_text(MULTIPROCESSING_SCRIPT)
    run_python(tmp_path / "tag.py", model, method, timeout=120)
