import random
import re
from dataclasses import fields

import pytest
import spacy
from spacy.training import Corpus

from spacy_crf_ner.tokens.batch import Batch
from spacy_crf_ner.tokens.separators import CELL_SEPARATOR, SEPARATOR_TYPE_COUNT
from spacy_crf_ner.training.batcher import build_batcher
from spacy_crf_ner.training.layouts.generate import iter_layout_texts
from spacy_crf_ner.training.layouts.word_lists import get_word_lists
from spacy_crf_ner.training.segmentation import build_example
from spacy_crf_ner.training.segments import OUTSIDE_LABEL, Segment, count_tokens

LANGUAGES = ["en", "de", "fr", "es", "pt", "it", "nl", "ru", "zh"]
GENERAL_SENTENCES = [
    "{PERSON Helen Marsh} joined {ORG Corvid Labs} after several difficult months .",
    "Reports reached {PERSON Teixeira} in {GPE Porto Alegre} on {DATE Monday} .",
    "{ORG Delmar} paid {MONEY $ 30} to {PERSON Katrin von Vogel} in {GPE Ghana}",
    "Nothing happened during those quiet weeks .",
]
SPECIAL_SENTENCES = [
    "{person Helen Marsh} became {JOB_TITLE Sales Manager} at {company Delmar} .",
    "Please call {PHONE 555 0100} about {BRAND Corvid} shoes in {city Accra} .",
]


def parse_sentence(markup):
    """Return the segments of a text in which "{LABEL words}" marks an entity."""
    return [
        Segment(tuple(f"{word} " for word in words), label)
        for label, entity, outside in re.findall(r"\{(\S+) (.*?)\}|([^{]+)", markup)
        if (words := (entity or outside).split())
    ]


def generate_texts(sentences, token_count=8000, lang="en"):
    random.seed(0)
    sentences = [parse_sentence(s) if isinstance(s, str) else s for s in sentences]
    return list(iter_layout_texts(sentences, token_count, lang))


def get_segment_texts(texts, label):
    return {
        "".join(segment.tokens).strip()
        for text in texts
        for segment in text
        if segment.label == label
    }


@pytest.fixture(scope="module")
def vocab():
    return spacy.blank("en").vocab


@pytest.fixture(scope="module")
def general_texts():
    return generate_texts(GENERAL_SENTENCES, 20_000)


def assert_valid_entities(vocab, texts, is_nested=False):
    """Check that entities have words at both ends, and no cell separator between."""
    for text in texts:
        assert all(segment.tokens and all(segment.tokens) for segment in text)
        doc = build_example(vocab, text, is_nested).reference
        assert len(doc.ents) == sum(bool(segment.label) for segment in text)
        batch = Batch([doc])
        is_cell_start = (
            batch.line_break_features // SEPARATOR_TYPE_COUNT == CELL_SEPARATOR
        )
        cell_starts = set(batch.word_indices[is_cell_start].tolist())
        for entity in doc.ents:
            assert not entity[0].is_space and not entity[-1].is_space, doc.text
            assert cell_starts.isdisjoint(range(entity.start + 1, entity.end)), doc.text


def test_generated_entities_are_valid(vocab, general_texts):
    assert_valid_entities(vocab, general_texts)


@pytest.mark.parametrize("lang", [*LANGUAGES[1:], "sv"])
def test_each_language_generates_valid_entities_with_its_own_words(vocab, lang):
    texts = generate_texts(GENERAL_SENTENCES, 2000, lang)
    assert_valid_entities(vocab, texts)
    outside_text = " ".join(get_segment_texts(texts, OUTSIDE_LABEL))
    assert any(closing in outside_text for closing in get_word_lists(lang).closings)


@pytest.mark.parametrize("lang", LANGUAGES)
def test_word_lists_are_not_empty_and_have_no_digits(lang):
    words = get_word_lists(lang)
    lists = {field.name: getattr(words, field.name) for field in fields(words)}
    for name, entries in (lists | words.keys_by_type).items():
        if isinstance(entries, list) and name != "honorifics":
            assert entries, name
            assert not re.search(r"[\d+/]", " ".join(entries)), name


def test_token_count_is_reached_by_the_last_text(general_texts):
    lengths = list(map(count_tokens, general_texts))
    assert sum(lengths[:-1]) < 20_000 <= sum(lengths)


def test_seed_determines_the_texts():
    assert generate_texts(GENERAL_SENTENCES, 500) == generate_texts(
        GENERAL_SENTENCES, 500
    )


def test_generated_mentions_keep_their_labels(general_texts):
    for label, expected in [
        ("ORG", {"corvid labs", "delmar"}),
        ("GPE", {"porto alegre", "ghana"}),
    ]:
        actual = get_segment_texts(general_texts, label)
        assert {" ".join(text.lower().split()) for text in actual} == expected


def test_inverted_name_is_one_entity(general_texts):
    people = get_segment_texts(general_texts, "PERSON")
    assert {"Marsh, Helen", "von Vogel, Katrin"} <= people


def test_generated_money_includes_its_sign_or_code(general_texts):
    amounts = get_segment_texts(general_texts, "MONEY")
    assert {"€", "£", "USD"} <= set(re.findall("€|£|USD", " ".join(amounts)))
    assert not any(re.fullmatch(r"[\d.,]+( ?[a-z]+)?", text) for text in amounts)


def test_money_is_not_generated_if_the_corpus_excludes_the_sign():
    texts = generate_texts(["{ORG Delmar} paid $ {MONEY 30} today ."])
    assert get_segment_texts(texts, "MONEY") == {"30"}


@pytest.mark.parametrize(
    "sentences",
    [
        SPECIAL_SENTENCES,
        ["The sample expressed {GENE BRCA1} strongly ."],
        ["We ordered another {PRODUCT XK-200} yesterday ."],
        [*GENERAL_SENTENCES[:2], "Write to {person_email hm@example.org} soon ."],
    ],
)
def test_special_purpose_scheme_gets_no_new_outside_words(vocab, sentences):
    texts = generate_texts(sentences, 4000)
    assert_valid_entities(vocab, texts)
    actual, expected = (
        set(re.findall(r"[^\W¹²³⁴-⁹]+", " ".join(get_segment_texts(t, OUTSIDE_LABEL))))
        for t in (texts, map(parse_sentence, sentences))
    )
    assert actual <= expected


def test_general_scheme_gets_job_titles_as_outside_words(general_texts):
    assert "Manager" in " ".join(get_segment_texts(general_texts, OUTSIDE_LABEL))


def test_nested_entities_keep_their_inner_entities(vocab):
    outer = Segment(("Bank ", "of ", "Ghana "), "ORG", ((2, 3, "LOC"),))
    sentence = [*parse_sentence("{PER Helen Marsh} left"), outer]
    texts = generate_texts([sentence], 4000)
    assert_valid_entities(vocab, texts, is_nested=True)
    segments = [s for text in texts for s in text if s.label == "ORG"]
    assert segments
    for tokens, _, inner_entities in segments:
        ((start, end, label),) = inner_entities
        assert ("".join(tokens[start:end]).strip().title(), label) == ("Ghana", "LOC")


@pytest.mark.parametrize(
    "sentences", [[], ["Nothing happened ."], ["It ended on {DATE Monday} ."]]
)
def test_corpus_without_names_generates_nothing(sentences):
    assert generate_texts(sentences) == []


def test_corpus_of_bare_mentions_generates_valid_entities(vocab):
    texts = generate_texts(["{PER Teixeira}", "{LOC Ghana}"], 2000)
    assert texts
    assert_valid_entities(vocab, texts)


def test_batcher_adds_layouts_in_proportion_to_the_corpus(corpus):
    examples = list(Corpus(corpus["train"])(spacy.blank("en")))
    settings = dict.fromkeys(["swap", "retokenize", "recase", "join", "line_ends"], 0)

    def count_batched_tokens(**extra_settings):
        random.seed(0)
        batcher = build_batcher(500, empty_share=1, **settings, **extra_settings)
        return sum(len(example) for batch in batcher(examples) for example in batch)

    token_count = sum(map(len, examples))
    assert count_batched_tokens() == token_count
    added_count = count_batched_tokens(layouts=2.0) - token_count
    assert 2 * token_count <= added_count < 2 * token_count + 200
