"""Names that touch markup or punctuation are separate tokens in every language."""

import pickle
import random
from functools import cache

import pytest
import spacy
from spacy.util import compile_infix_regex

from spacy_crf_ner.tokens.regex_analysis import can_match_within
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline

get_pipeline = cache(create_blank_pipeline)

NAMES = ["Tunde Afolabi", "Wu", "IBM", "Élodie O'Rourke", "Иван Петров", "Acme Inc."]
TEMPLATES = """
{}[3] {}[4][5], {}[citation_needed] {}† {}‡. {}* {}¹ {}¹,² {}²⁻⁴. ¹{} {}§ {}^a
a|{}|b |{}|a@b.org| https://example.org/a|{} signed?{} great!{} Ann,{},Bo 7,{},8
{{"a":"{}","b":1}} {{'a':'{}','b':2}} ['x','{}'] {{"u":"https://example.org/","n":"{}"}}
a={};b=c by[{}]now partner({})will [{}](https://example.org/a) **{}**: see**{}**now
[a](https://example.org/a),[{}](b) <b>{}</b> </li><li>{}</li><li>x href="a">{}</a>
x&nbsp;{}&nbsp;y <Name>{}</Name> {}<a@b.org> •{} ▪{} -{} –{} —{} ◦{} ‣{} ➤{} ·{} <{}>
\uf0b7{} --{} 1.{} 1){} Ann/{}/Bo From:{} To:{}; Rome->{} {}->Rome a\\n{}\\nB ~~{}~~
🔥{}🔥 ☀\ufe0f{} {}🫶 said“{}”and （{}）
"""


def get_words(nlp, text):
    return [token.text for token in nlp(text)]


@pytest.mark.parametrize("lang", ["en", "xx", "de", "ru", "fi", "it", "sv"])
def test_names_align_with_tokens(lang):
    nlp = get_pipeline(lang)
    misaligned = []
    for template in TEMPLATES.split():
        start = template.format("\0").index("\0")
        for name in NAMES:
            doc = nlp(template.format(name))
            if doc.char_span(start, start + len(name)) is None:
                misaligned.append([token.text for token in doc])
    assert misaligned == []


@pytest.mark.parametrize(
    "expected",
    [
        "Ann 's | Inc. | Oslo . | do n't",
        "Ann ’s , Bo 's",
        "<li> U.S. </li> <br/> <br>",
        "Li ¹,² .",
        "Ann < a.o'neil+x@b.co.uk >",
        "[ Ann ] ( https://example.org/a_(b)?c=d,e&f[0]=1#g ) and",
        '" www.example.org/a " , " mailto:a@b.org "',
        "R$ 45,000",
        "US$ 5 - $ 10",
        "Total : ₹ 75,000",
        "5 € .",
        "U.S. - China",
        "Mr. Smith -",
        "( 8 )",
        "( UK ) :",
    ],
)
def test_words_between_delimiters_follow_language_rules(expected):
    words = expected.split()
    assert get_words(get_pipeline("en"), "".join(words)) == words


def test_ordinary_prose_matches_spacy():
    text = """At 10:30 on 1/2/2020, AT&T's and Yahoo! friend(s) paid $1,000.50 (£38m)
    for 5km² or 10³ m² at 30km/h; x² is C++ and/or C#, e.g. in 1990–1995 :) A Ph.D.
    won't e-mail a@b.org, see example.org/a?b=c... "No," -5 ~10 col·legi צה"ל"""
    assert get_words(get_pipeline("en"), text) == get_words(spacy.blank("en"), text)


@pytest.mark.parametrize("lang", ["en", "xx"])
def test_rules_are_skipped_for_plain_words(lang):
    tokenizer = get_pipeline(lang).tokenizer
    for name in "prefix_search", "suffix_search", "infix_finditer":
        assert not can_match_within(getattr(tokenizer, name).__self__, str.isalpha)


@pytest.mark.parametrize("lang", ["en", "xx"])
def test_tokens_preserve_text_and_survive_serialization(lang, tmp_path):
    nlp, rng = get_pipeline(lang), random.Random(0)
    nlp.to_disk(tmp_path)
    copies = spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp))
    parts = [*"aB1² .,:-'\"$()[]|<>/@", "Ann", "<b>", "Inc.", "n't", "http://a.bc"]
    for _ in range(500):
        text = "".join(rng.choices(parts, k=rng.randrange(10)))
        assert nlp(text).text == text
        for copy in copies:
            assert get_words(copy, text) == get_words(nlp, text)


@pytest.mark.parametrize("unit", ["(aa", "a@b.cc+", "-'", "<b>", "a.Bc", "¹,"])
def test_repeated_unit_terminates(unit):
    """An ambiguous pattern would backtrack exponentially, or recursion overflow."""
    text = f"example.org/{unit * 400}|Ann"
    assert get_pipeline("en")(text)[-1].text == "Ann"


def test_addresses_stay_whole_with_custom_infixes():
    nlp = create_blank_pipeline("en")
    nlp.tokenizer.infix_finditer = compile_infix_regex(nlp.Defaults.infixes).finditer
    words = ["https://example.org/a-b", "ann-lee@example.org"]
    assert get_words(nlp, " ".join(words)) == words
