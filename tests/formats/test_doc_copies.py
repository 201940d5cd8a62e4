"""The array-based copies of gold Docs, compared with spaCy's own serialization."""

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span, SpanGroup
from spacy.vocab import Vocab

from spacy_crf_ner.formats.doc_copies import (
    build_doc_bin,
    build_mergeable_doc_bin,
    move_to_vocab,
    read_docs_with_user_data,
)


def make_entity_docs():
    doc = Doc(Vocab(), ["Ann", "Lee", "left"], ents=["B-PER", "I-PER", ""])
    doc.spans["sc"] = [Span(doc, 0, 2, "PER"), Span(doc, 1, 2, "SURNAME")]
    return [doc, Doc(doc.vocab), spacy.blank("en")("I won't  go.")]


def make_parsed_docs():
    doc = Doc(
        Vocab(),
        ["Ann", "left", "Bye"],
        [True, False, False],
        user_data={"id": 7},
        tags=["NNP", "VBD", "UH"],
        pos=["PROPN", "VERB", "INTJ"],
        morphs=["Number=Sing", "Tense=Past", ""],
        lemmas=["Ann", "leave", "bye"],
        heads=[1, 1, 2],
        deps=["nsubj", "ROOT", "ROOT"],
    )
    doc.cats["news"] = 1.0
    doc.ents = [Span(doc, 0, 1, "PER", kb_id="Q1", span_id="ann")]
    spans = [Span(doc, 1, 3, "EVENT", kb_id="Q2", span_id="departure")]
    doc.spans["a"] = doc.spans["b"] = SpanGroup(
        doc, name="events", attrs={"scores": [0.5]}, spans=spans
    )
    doc.spans["empty"] = []
    return [doc, *make_entity_docs()]


def describe_doc(doc):
    tokens = [(t.norm_, t.ent_iob_, t.ent_kb_id_, t.ent_id_) for t in doc]
    groups = {
        key: (group.name, group.attrs, [span.id_ for span in group])
        for key, group in doc.spans.items()
    }
    return doc.to_json(), doc.has_unknown_spaces, doc.user_data, tokens, groups


@pytest.mark.parametrize("make_docs", [make_entity_docs, make_parsed_docs])
def test_copies_equal_those_of_spacy(make_docs):
    def load_docs(doc_bin):
        vocab = spacy.blank("xx").vocab
        return DocBin().from_bytes(doc_bin.to_bytes()).get_docs(vocab)

    docs, vocab = make_docs(), spacy.blank("xx").vocab
    doc_bin = build_doc_bin(docs)
    spacy_doc_bin = DocBin(store_user_data=True, docs=docs)
    expected = list(map(describe_doc, load_docs(spacy_doc_bin)))
    assert doc_bin.span_groups == spacy_doc_bin.span_groups
    assert list(map(describe_doc, load_docs(doc_bin))) == expected
    merged = DocBin(store_user_data=True)
    for doc in docs:
        merged.merge(build_mergeable_doc_bin(doc))
    copies = read_docs_with_user_data(merged.to_bytes(), spacy.blank("xx").vocab)
    assert list(map(describe_doc, copies)) == expected
    move_to_vocab(docs, vocab)
    assert all(doc.vocab is vocab for doc in docs)
    assert list(map(describe_doc, docs)) == expected
