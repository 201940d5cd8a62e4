import json

import pytest
import spacy

from spacy_crf_ner import tag


@pytest.fixture(scope="module")
def english():
    return spacy.load("spacy_crf_ner")


def tag_document(nlp, directory, name, content):
    (directory / "in").mkdir()
    (directory / "in" / name).write_bytes(content.encode())
    tag(nlp, directory / "in", directory / "out.jsonl")
    row = json.loads((directory / "out.jsonl").read_bytes())
    return [entity["text"] for entity in row["entities"]]


@pytest.mark.parametrize(
    "separator", ["\n\n", "\r\n\r\n", "\r\r", "\n \t\n\n  ", "\n\f"]
)
def test_no_entity_crosses_a_blank_line(english, separator, tmp_path):
    text = f"They work at the Bank of{separator}England and the University of\nOxford."
    text += separator
    assert any(separator in entity.text for entity in english(text).ents)
    entities = tag_document(english, tmp_path, "a.txt", text)
    assert not any(separator in entity for entity in entities)
    assert "the University of\nOxford" in entities


def test_no_entity_crosses_table_cells(english, tmp_path):
    page = "<table><tr><td>She works at the Bank of</td><td>England</td></tr></table>"
    entities = tag_document(english, tmp_path, "a.html", page)
    assert "England" in entities


def test_an_entity_continues_across_a_page_break(english, tmp_path):
    text = "The report was written last spring by the economist Helen\fMarsh alone."
    assert "Helen\fMarsh" in tag_document(english, tmp_path, "a.txt", text)
