"""The label conversions of the scripts that rebuild the pretrained models."""

import re

import pytest
import spacy

from scripts.pretrained.corpora import build_sentence, read_iob2, split_hyphenated_words
from scripts.pretrained.projection import coarsen_labels, project_labels
from scripts.pretrained.teacher_labels import correct_boundaries, split_labeled_doc
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline


def parse_sentence(markup):
    """Parse tokens with entities written as "[New York|GPE]". "?" is unannotated."""
    tokens, spans = [], []
    for entity, label, word in re.findall(r"\[(.+?)\|(\S+?)\]|(\S+)", markup):
        words = (entity or word).split()
        if entity:
            label = None if label == "?" else label
            spans.append((len(tokens), len(tokens) + len(words), label))
        tokens += [f"{word} " for word in words]
    return build_sentence(tokens, spans)


def format_sentence(sentence):
    texts = (" ".join(map(str.strip, segment.tokens)) for segment in sentence)
    return " ".join(
        text if segment.label == "" else f"[{text}|{segment.label or '?'}]"
        for text, segment in zip(texts, sentence, strict=True)
    )


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("[Ann Lee 's|PERSON] car", "[Ann Lee|PERSON] 's car"),
        ("[the United States ’|GPE] army", "[the United States|GPE] ’ army"),
        ("paid US $ [4 million|MONEY] .", "paid [US $ 4 million|MONEY] ."),
        ("paid [500|MONEY] EUR .", "paid [500 EUR|MONEY] ."),
        ("[£ 9|MONEY] to £ [10|MONEY]", "[£ 9|MONEY] to [£ 10|MONEY]"),
        ("[$ 9|MONEY] $ [10|MONEY]", "[$ 9|MONEY] [$ 10|MONEY]"),
        ("[Moody 's|ORG] [Moody 's|ORG] [Moody 's|ORG]", None),
    ],
)
def test_possessives_move_outside_and_currency_signs_inside(markup, expected):
    ((sentence,),) = correct_boundaries([[parse_sentence(markup)]])
    assert format_sentence(sentence) == (expected or markup)


def test_passage_splits_into_sentences_and_untrusted_spans_are_unannotated():
    doc = create_blank_pipeline("en")("Ann left Oslo\n\nBob stayed. Cyd did too.")
    entities = [(0, 3, "PERSON"), (9, 18, "ORG"), (27, 29, "PERSON")]
    assert list(map(format_sentence, split_labeled_doc(doc, entities))) == [
        "[Ann|PERSON] left [Oslo|?]",
        "[Bob|?] stayed .",
        "[Cyd|?] did too .",
    ]


@pytest.mark.parametrize(
    ("gold", "is_complete", "expected"),
    [
        (
            "[Jordan|person_actor] left today",
            False,
            "[Jordan|PERSON] left [today|DATE]",
        ),
        ("[French|location_GPE] wine", False, "[French|NORP] wine"),
        ("the [Red Cross|organization_other]", False, "[the Red Cross|ORG]"),
        ("[Jordan Lee|person_other] left", False, "[Jordan Lee|?] left"),
        ("[Jordan|other_disease] spread", False, "Jordan spread"),
        ("[Acme|organization_company] left", False, "[Acme|ORG] left"),
        ("a [river|location_bodiesofwater]", False, "a [river|?]"),
        ("Jordan left", False, "[Jordan|?] left"),
        ("Jordan met [ann|PER]", True, "Jordan met [ann|PERSON]"),
    ],
)
def test_gold_corrects_predicted_labels(gold, is_complete, expected):
    nlp = spacy.blank("en")
    labels = {
        "Jordan": "GPE",
        "today": "DATE",
        "French": "NORP",
        "the Red Cross": "ORG",
    }
    patterns = [{"pattern": text, "label": label} for text, label in labels.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    docs = project_labels(nlp, [[parse_sentence(gold)]], is_complete=is_complete)
    assert format_sentence(docs[0][0]) == expected


def test_coarse_labels_exclude_articles_and_other_types():
    sentence = parse_sentence("[The Red Cross|ORG] left [Oslo|GPE] [today|DATE]")
    expected = "The [Red Cross|ORG] left [Oslo|LOC] today"
    assert format_sentence(coarsen_labels(sentence)) == expected


def test_split_compound_is_unannotated_if_it_may_contain_a_name():
    sentence = parse_sentence("US-Chef [Jean-Luc|PER] so-so")
    expected = "[US - Chef|?] [Jean - Luc|PER] so - so"
    assert format_sentence(split_hyphenated_words(sentence)) == expected


def test_fast_reader_agrees_with_the_corpus_reader(data):
    from spacy_crf_ner.formats.corpus import read_corpus

    path = data / "multilingual" / "dev" / "ru_factrueval.iob2.xz"
    actual = [
        (" ".join(map(str.strip, segment.tokens)), segment.label)
        for doc in read_iob2(path)
        for sentence in doc
        for segment in sentence
        if segment.label
    ]
    entities = (entity for doc in read_corpus(path).docs for entity in doc.ents)
    assert actual == [(" ".join(t.text for t in e), e.label_) for e in entities]
    assert len(actual) > 100
