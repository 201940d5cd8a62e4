"""The tokenizer, compared with spaCy's."""

import pickle
import random
import re
from math import inf
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import regex
import spacy
from helpers import MARKS, SAMPLE, get_entities, insert_format_characters
from spacy.tokens import Doc
from spacy.training import Example

from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.tokens.characters import UNSPACED_CHARACTER
from spacy_crf_ner.tokens.format_characters import is_blank, strip_format_characters
from spacy_crf_ner.tokens.regex_analysis import can_match_within, compute_max_offset
from spacy_crf_ner.tokens.rules import build_rules
from spacy_crf_ner.tokens.splits import Split, find_split_offsets, split_tokens
from spacy_crf_ner.tokens.tokenizer import (
    Tokenizer,
    create_blank_pipeline,
    tokenize_text,
)

ORDINARY_TEXTS = [
    *(doc.text for doc in read_corpus(SAMPLE["test"]).docs),
    "Mr. O'Neil can't pay $5.50 (10km/h)!\r\n\t See  https://example.com/a?b=c :)",
    f"Wait{'.' * 50} https://example.com/{'a/' * 300}, “Zoë’s” 北京",
    "می\u200cخواهم क्\u200dष 👩\u200d💻 ❤\ufe0f",
    "",
    " ",
]


@pytest.fixture(scope="module")
def crf_nlp():
    return create_blank_pipeline("en")


@pytest.fixture(scope="module")
def spacy_nlp():
    return spacy.blank("en")


def get_tokens(doc):
    return [(token.text_with_ws, token.norm_) for token in doc]


def get_words(doc):
    return [
        strip_format_characters(token.text) for token in doc if not is_blank(token.text)
    ]


def test_tokens_match_spacy_on_ordinary_text(crf_nlp, spacy_nlp):
    for text in ORDINARY_TEXTS:
        assert get_tokens(crf_nlp(text)) == get_tokens(spacy_nlp(text))


@pytest.mark.parametrize("lang", ["en", "de", "id", "ru", "tr"])
def test_saved_rules_without_delimiters_match_spacy(lang):
    """Releases 0.2.0 and 0.3.0 saved the language's rules unchanged."""
    rng, spacy_nlp = random.Random(0), spacy.blank(lang)
    tokenizer = Tokenizer(spacy_nlp.vocab, *build_rules(create_blank_pipeline("xx")))
    tokenizer.from_bytes(spacy_nlp.tokenizer.to_bytes(exclude=["vocab"]))
    parts = [*"aBéя1²  .,-'$%(|[", "<b>", "km", "Rp", "US", "nya", "n't"]
    for _ in range(500):
        text = "".join(rng.choices(parts, k=rng.randrange(9)))
        assert get_tokens(tokenizer(text)) == get_tokens(spacy_nlp(text))


@pytest.mark.parametrize(
    ("name", "rule", "text", "expected"),
    [
        ("infix_finditer", re.compile("-|(?<=[a-z])(?=[A-Z])").finditer, "aB", "a B"),
        ("infix_finditer", re.compile(r"(?<=\d)[^a-z]").finditer, "123", "1 2 3"),
        ("suffix_search", re.compile(r"(?:\.?ing|!)$").search, "doing", "do ing"),
        ("suffix_search", lambda word: re.search("x$", word), "box", "bo x"),
        ("prefix_search", re.compile("^(?!-)un").search, "undo", "un do"),
        ("suffix_search", re.compile("(?:n't|[a-z]{1,3}1)$").search, "stop1", "s top1"),
        ("suffix_search", re.compile(r"(?=\w+1)o.*$").search, "stop1", "st op1"),
        ("infix_finditer", re.compile(r"(?<=st)\w{2}_").finditer, "stop_x", "st op_ x"),
        ("prefix_search", re.compile("1").match, "1a1b", "1 a1b"),
    ],
)
def test_custom_rules_split_alphabetic_and_numeric_words(name, rule, text, expected):
    nlp = create_blank_pipeline("en")
    assert get_words(nlp(text)) == [text]
    setattr(nlp.tokenizer, name, rule)
    assert get_words(nlp(text)) == expected.split()


def test_long_text_is_prefilled_again_after_a_rule_changes(monkeypatch):
    tokenizer, text = create_blank_pipeline("en").tokenizer, "\n" + "word " * 300
    for _ in range(2):
        tokenizer.add_special_case("gimme", [{"ORTH": "gim"}, {"ORTH": "me"}])
        tokenizer(text)
        with monkeypatch.context() as patch:
            patch.setitem(vars(tokenizer), "find_prefix", find_prefix := Mock())
            tokenizer(text)
        find_prefix.assert_not_called()


def test_analysis_proves_english_affix_rules_cannot_match_letters(spacy_nlp):
    """A failure means that `re._parser` changed, which disables an optimization."""
    tokenizer = spacy_nlp.tokenizer
    for rule in tokenizer.prefix_search, tokenizer.infix_finditer:
        assert not can_match_within(rule.__self__, str.isalpha)
        assert not can_match_within(rule.__self__, str.isdigit)
    assert not can_match_within(tokenizer.suffix_search.__self__, str.isalpha)
    assert can_match_within(re.compile("-|ing$"), str.isalpha)


@pytest.mark.parametrize(
    "parser", [None, SimpleNamespace(parse=lambda *_: [("BRANCH", 0)])]
)
def test_analysis_assumes_a_match_if_private_parser_changes(parser, monkeypatch):
    pattern = re.compile("-")
    assert compute_max_offset.__wrapped__(pattern, str.isalpha) == 0
    with monkeypatch.context() as patch:
        patch.setattr(re, "_parser", parser)
        max_offset = compute_max_offset.__wrapped__(pattern, str.isalpha)
    assert max_offset == inf


def test_every_unspaced_character_is_split():
    code_points = "".join(map(chr, range(0x110000)))
    for run in regex.findall(f"{UNSPACED_CHARACTER}+", code_points):
        for character in run[0], run[-1]:
            assert find_split_offsets(f"a{character}", Split.unspaced) == [1]


def test_tokens_match_spacy_in_chinese():
    text = " 我在 IBM  工作了2008年。\n\u3000❤\ufe0f "
    assert get_tokens(create_blank_pipeline("zh")(text)) == get_tokens(
        spacy.blank("zh")(text)
    )


def test_format_characters_preserve_words_and_norms(crf_nlp, spacy_nlp):
    rng = random.Random(0)
    for clean in [text for text in ORDINARY_TEXTS if "\u200d" not in text] * 3:
        text, expected = insert_format_characters(clean, rng), spacy_nlp(clean)
        for doc in crf_nlp(text), tokenize_text(spacy_nlp, text):
            assert doc.text == text
            assert [
                (strip_format_characters(t.text), t.norm_)
                for t in doc
                if strip_format_characters(t.text)
            ] == [(token.text, token.norm_) for token in expected]
    assert [token.text for token in crf_nlp("Lon\xaddon.\u200b")] == [
        "Lon\xaddon",
        ".",
        "\u200b",
    ]


@pytest.mark.parametrize("split", Split)
def test_every_split_preserves_text(split):
    rng, tokenizer = random.Random(0), create_blank_pipeline("en").tokenizer
    tokenizer.split = split
    for _ in range(300):
        clean = "".join(rng.choices("ab1.'  \n\x1c\xa0中กี가", k=rng.randrange(12)))
        text = insert_format_characters(clean, rng, MARKS[:4])
        assert tokenizer(text).text == text
        assert get_words(tokenizer(text)) == get_words(tokenizer(clean))


@pytest.mark.parametrize("run", ["'", "!?_", "'s", "US$", "a:", "'\u200b"])
def test_rule_input_length_is_bounded(run):
    crf_nlp, spacy_nlp, lengths = create_blank_pipeline("en"), spacy.blank("en"), []
    text = f"Ann{run * 3000} left Rome"
    for nlp in crf_nlp, spacy_nlp:
        nlp.tokenizer.token_match = lambda string: lengths.append(len(string))
        nlp.tokenizer.suffix_search = None
    for doc in crf_nlp(text), tokenize_text(spacy_nlp, text):
        assert doc.text == text and doc[-1].text == "Rome"
    assert max(lengths) <= (1000 if any(map(str.isalpha, run)) else 203)


def make_unsplit_example(nlp, text, name):
    """Return an example whose gold has token boundaries only around `name`."""
    start = text.index(name)
    pieces = [part for part in (text[:start], name, text[start + len(name) :]) if part]
    tags = ["B-LOC" if piece == name else "O" for piece in pieces]
    return Example(nlp(text), Doc(nlp.vocab, pieces, [False] * len(pieces), ents=tags))


@pytest.mark.parametrize(
    ("text", "name", "percentage", "split"),
    [
        ("in Oslo today", "Oslo", 100, "words"),
        ("in Oslo today", "Osl", 5, "words"),
        ("ไปเชียงใหม่วันนี้", "เชียงใหม่", 1, "unspaced"),
        ("IBM은 크다", "IBM", 50, "unspaced"),
        ("bugün İzmir'de", "İzmir", 1, "words"),
        ("bugün İzmir'de", "İzmir", 10, "punctuation"),
        ("אני גר בחיפה", "חיפה", 40, "characters"),
    ],
)
def test_initialization_chooses_lowest_cost_split(text, name, percentage, split):
    nlp = create_blank_pipeline("en")
    cases = [(text, name)] * percentage + [("in Rome", "Rome")] * (100 - percentage)
    examples = [make_unsplit_example(nlp, *case) for case in cases]
    nlp.initialize(lambda: examples)
    assert nlp.config["nlp"]["tokenizer"]["split"] == split
    assert get_tokens(examples[0].predicted) == get_tokens(nlp(text))
    assert split == "words" or nlp(text).char_span(
        text.index(name), text.index(name) + len(name)
    )


def test_split_and_special_cases_are_serialized(tmp_path):
    nlp = create_blank_pipeline("en")
    nlp.tokenizer.add_special_case("gimme", [{"ORTH": "gim"}, {"ORTH": "me"}])
    nlp.initialize(lambda: [make_unsplit_example(nlp, "서울에서", "서울")])
    nlp.to_disk(tmp_path)
    for copy in spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp)):
        assert get_words(copy("gimme 서울")) == ["gim", "me", "서", "울"]


def test_split_tokens_preserves_annotations(crf_nlp):
    tags, starts = ["B-LOC", "O", "", "B-PER"], [True, False, True, False]
    doc = Doc(
        crf_nlp.vocab, ["서울", "에서", "가다", "Ann"], ents=tags, sent_starts=starts
    )
    split_doc = split_tokens(doc, Split.unspaced)
    assert split_doc.text == doc.text and split_doc.has_unknown_spaces
    assert get_entities(split_doc) == get_entities(doc)
    assert [token.ent_iob_ for token in split_doc] == [*"BIOO", "", "", "B"]
    assert list(map(len, split_doc.sents)) == [4, 3]
