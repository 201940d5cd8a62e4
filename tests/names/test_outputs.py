"""Tests the canonical names in the entity rows and workbooks of `tag`."""

import json

import openpyxl
import pytest
import spacy

from spacy_crf_ner import tag

PATTERNS = {
    "PERSON": ["Joe Biden", "Joe Biden's", "Biden", "=Ann"],
    "CARDINAL": ["two"],
}


@pytest.fixture(scope="module")
def ruler():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(
        [
            {"label": label, "pattern": pattern}
            for label, patterns in PATTERNS.items()
            for pattern in patterns
        ]
    )
    return nlp


def read_rows(path):
    return list(map(json.loads, path.read_text().splitlines()))


@pytest.mark.parametrize("each", ["entity", "text"])
def test_sheets_count_by_canonical_name_within_each_text(ruler, tmp_path, each):
    texts = [
        "Joe Biden said two words. Biden and Biden left.",
        "Joe Biden's two dogs saw =Ann",
        "Biden alone.",
    ]
    tag(ruler, texts, tmp_path / "out.xlsx", each=each)
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    spellings = "Biden (2); Joe Biden (1); Joe Biden's (1)"
    assert list(workbook["Names"].values)[1:] == [
        ("Joe Biden", "PERSON", 4, 1, 2, spellings),
        ("=Ann", "PERSON", 1, 1, 1, "=Ann (1)"),
        ("Biden", "PERSON", 1, 1, 1, "Biden (1)"),
    ]
    assert {workbook["Names"][cell].data_type for cell in ("A3", "F3")} == {"s"}
    assert list(workbook["Numbers and dates"].values)[1:] == [
        ("two", "CARDINAL", 2, 1, 2)
    ]
    assert workbook["Names by document"].max_row == 4


def test_spellings_cell_lists_only_the_most_frequent(tmp_path):
    nlp = spacy.blank("xx")
    pattern = {"label": "GPE", "pattern": [{"LOWER": "copenhagen"}]}
    nlp.add_pipe("entity_ruler").add_patterns([pattern])
    name = "copenhagen"
    spellings = [name[:index].upper() + name[index:] for index in range(11)]
    tag(nlp, [" ".join([*spellings, name])], tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx")["Names"]["F2"].value
    assert cell.startswith("copenhagen (2); ") and cell.endswith(" (1); 1 more")


def test_names_are_joined_across_the_parts_of_a_long_document(
    ruler, tmp_path, monkeypatch
):
    monkeypatch.setattr(ruler, "max_length", 100)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_text("Biden" + " spoke.\n\n" * 50 + "Joe Biden")
    tag(ruler, tmp_path / "in", tmp_path / "out.jsonl", each="entity")
    names = [row["canonical_name"] for row in read_rows(tmp_path / "out.jsonl")]
    assert names == ["Joe Biden", "Joe Biden"]


def test_canonical_name_is_last_and_renames_an_input_field(ruler, tmp_path):
    rows = [{"canonical_name": "mine", "text": "Joe Biden's dog"}]
    tag(ruler, rows, tmp_path / "out.jsonl", each="entity")
    (row,) = read_rows(tmp_path / "out.jsonl")
    assert row["input_canonical_name"] == "mine"
    assert list(row.items())[-1] == ("canonical_name", "Joe Biden")
