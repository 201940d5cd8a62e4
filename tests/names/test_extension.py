"""Tests `span._.canonical_name` on Docs, and its cache."""

import gc
import weakref
from itertools import product
from string import ascii_lowercase
from unittest.mock import Mock

import pytest
import spacy
from helpers import hide_torch_from_subprocesses, run_python
from spacy.tokens import Doc, DocBin, Span

from spacy_crf_ner.names import cache

TEXT = "Joe Biden met Jill Biden and Biden left"


@pytest.fixture(scope="module")
def ruler():
    nlp = spacy.blank("xx")
    patterns = [{"label": "PER", "pattern": name} for name in ("Joe Biden", "Biden")]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    return nlp


@pytest.fixture
def fast_subprocesses(tmp_path):
    with hide_torch_from_subprocesses(tmp_path):
        yield


def get_names(spans):
    return [span._.canonical_name for span in spans]


def make_people(doc):
    return [Span(doc, *indices, "PER") for indices in [(0, 2), (3, 5), (6, 7)]]


@pytest.mark.usefixtures("fast_subprocesses")
def test_any_pipeline_registers_the_extension_without_importing_the_rules():
    run_python(
        "-c",
        "import sys, spacy; spacy.blank('xx');"
        "assert spacy.tokens.Span.has_extension('canonical_name');"
        "assert 'spacy_crf_ner.names.cache' not in sys.modules",
    )


@pytest.mark.parametrize("padding_count", [0, 20_000])
def test_names_follow_changes_to_ents(ruler, padding_count):
    doc = Doc(ruler.vocab, TEXT.split() + ["."] * padding_count)
    joe, jill, biden = make_people(doc)
    for _ in range(3):
        doc.ents = [joe, biden]
        assert biden._.canonical_name == "Joe Biden"
        doc.set_ents([jill], default="unmodified")
        assert biden._.canonical_name == "Biden"
        doc.ents = [jill, biden]
        assert biden._.canonical_name == "Jill Biden"


@pytest.mark.parametrize("padding_count", [0, 20_000])
def test_names_follow_changes_to_tokens(ruler, padding_count):
    doc = ruler("Joe Biden said that Biden left" + " ." * padding_count)
    assert get_names(doc.ents) == ["Joe Biden"] * 2
    doc[0].ent_type_ = doc[1].ent_type_ = "ORG"
    assert get_names(doc.ents) == ["Joe Biden", "Biden"]


@pytest.mark.parametrize("padding_count", [0, 100])
def test_names_follow_changes_to_span_groups(ruler, padding_count):
    doc = ruler.make_doc(TEXT)
    joe, jill, biden = make_people(doc)
    doc.spans["people"] = [*[biden] * padding_count, joe, biden]
    doc.spans["incorrect_spans"] = [jill]
    assert biden._.canonical_name == "Joe Biden"
    doc.spans["people"][padding_count] = jill
    assert biden._.canonical_name == "Jill Biden"
    doc.spans["people"].append(joe)
    assert biden._.canonical_name == "Biden"


def test_span_that_is_not_an_entity_is_resolved_in_isolation(ruler):
    doc = ruler("Joe Biden and  Mr Lee")
    spans = doc[2:], Span(doc, 4, 6, "PER"), Span(doc, 1, 2, "PER"), doc[0:0]
    assert get_names(spans) == ["and Mr Lee", "Lee", "Biden", ""]


@pytest.mark.usefixtures("fast_subprocesses")
def test_names_need_no_stored_data(ruler):
    texts = ["Joe Biden and Biden", "Biden"]
    docs = list(ruler.pipe(texts, n_process=2, batch_size=1))
    expected = [["Joe Biden", "Joe Biden"], ["Biden"]]
    assert [get_names(doc.ents) for doc in docs] == expected
    assert not docs[0].user_data
    loaded = DocBin().from_bytes(DocBin(docs=docs).to_bytes()).get_docs(ruler.vocab)
    assert [get_names(doc.ents) for doc in loaded] == expected
    assert get_names(Doc.from_docs(docs).ents) == ["Joe Biden"] * 3


def test_cache_does_not_keep_a_doc_alive(ruler):
    doc = ruler(TEXT)
    doc.spans["sc"] = doc.ents
    assert get_names(doc.ents)
    reference = weakref.ref(doc)
    del doc
    gc.collect(0)
    assert reference() is None


def test_large_doc_is_resolved_once(ruler, monkeypatch):
    given_names = map("".join, product("BF", ascii_lowercase, "aeiou", "x"))
    words = [word for name in given_names for word in (name, "Smith", "met", "Smith")]
    tags = ["B-PER", "I-PER", "O", "B-PER"] * (len(words) // 4)
    doc = Doc(ruler.vocab, words, ents=tags)
    for name in "resolve_names", "_get_current_names":
        monkeypatch.setattr(cache, name, Mock(wraps=getattr(cache, name)))
    expected = [entity.text for entity in doc.ents]
    assert doc._.get_canonical_names(doc.ents) == expected
    assert cache._get_current_names.call_count == 1
    assert get_names(doc.ents) == expected
    assert cache.resolve_names.call_count == 1
