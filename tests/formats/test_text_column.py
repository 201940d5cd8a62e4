"""Tests text column selection and null texts in every tabular format."""

import csv
import json
import logging

import openpyxl
import pytest

from spacy_crf_ner import convert, tag
from spacy_crf_ner.errors import CrfNerError

PROSE = "Ann Lee flew to Oslo on Monday."
OTHER_PROSE = "The parcel was late again."


@pytest.fixture(params=["csv", "jsonl", "json", "xlsx", "parquet", "dicts"])
def create_source(request, tmp_path):
    """Return a function that stores rows in the parametrized table format."""
    path = tmp_path / f"in.{request.param}"

    def write_rows(rows):
        table = [list(rows[0]), *(list(row.values()) for row in rows)]
        match request.param:
            case "dicts":
                return rows
            case "csv":
                with path.open("w", newline="") as file:
                    csv.writer(file).writerows(table)
            case "jsonl":
                path.write_text("\n".join(map(json.dumps, rows)))
            case "json":
                path.write_text(json.dumps(rows))
            case "xlsx":
                workbook = openpyxl.Workbook()
                for cells in table:
                    workbook.active.append(cells)
                workbook.save(path)
            case "parquet":
                arrow = pytest.importorskip("pyarrow")
                parquet = pytest.importorskip("pyarrow.parquet")
                parquet.write_table(arrow.Table.from_pylist(rows), path)
        return path

    return write_rows


@pytest.mark.parametrize(
    "fields",
    [
        {"description": PROSE, "comment": "ok"},
        {"description": PROSE, "comment": OTHER_PROSE},
        {"body": PROSE, "message": OTHER_PROSE},
        {"comment": "Oslo", "message": "Bonn"},
        {"text": PROSE, "Text": OTHER_PROSE},
    ],
)
def test_two_candidate_columns_are_rejected(ruler, create_source, tmp_path, fields):
    source, output = create_source([{"id": 1} | fields] * 3), tmp_path / "out.jsonl"
    with pytest.raises(CrfNerError, match="could be in any of.*`text_column`") as error:
        tag(ruler, source, output)
    assert all(repr(name) in str(error.value) for name in fields)
    assert not output.exists()
    for name, text in fields.items():
        assert [doc.text for doc in tag(ruler, source, text_column=name)] == [text] * 3


@pytest.mark.parametrize(
    "expected, other_fields",
    [
        ("text", {"title": PROSE * 3, "comment": OTHER_PROSE}),
        ("comment", {"url": f"https://example.com/{'a' * 40}", "author": "Bo Marsh"}),
        ("tweet", {"created_at": "Mon Jan 05 10:00:00 +0000 2024"}),
        ("body", {"title": "I am a b"}),
        ("body", {"copy": PROSE * 2}),
    ],
)
def test_selected_column_is_logged(
    ruler, create_source, caplog, expected, other_fields
):
    source = create_source([{"id": 1, **other_fields, expected: PROSE * 2}] * 3)
    with caplog.at_level(logging.INFO):
        assert [doc.text for doc in tag(ruler, source)] == [PROSE * 2] * 3
    assert caplog.text.count(f"text read from field {expected!r}.") == 1


@pytest.mark.parametrize("name", ["text", "body"])
def test_row_with_null_text_is_preserved(ruler, create_source, tmp_path, name):
    texts = [None, PROSE, None]
    source = create_source([{"id": n, name: text} for n, text in enumerate(texts)])
    tag(ruler, source, output := tmp_path / "out.json")
    rows = json.loads(output.read_text())
    assert [(int(row["id"]), len(row["entities"])) for row in rows] == [
        (0, 0),
        (1, 2),
        (2, 0),
    ]


def test_empty_text_column_takes_precedence_over_author_column(ruler, create_source):
    source = create_source([{"id": 1, "comment": None, "author": "Ann Lee"}] * 2)
    assert [doc.text for doc in tag(ruler, source)] == ["", ""]


def test_json_envelope_with_null_message_is_unwrapped(ruler, tmp_path):
    path = tmp_path / "in.json"
    path.write_text(json.dumps({"message": None, "rows": [{"text": PROSE}]}))
    assert [doc.text for doc in tag(ruler, path)] == [PROSE]


def test_ambiguous_file_in_directory_is_skipped(ruler, tmp_path):
    (directory := tmp_path / "in").mkdir()
    (directory / "a.csv").write_text(f"id,description,comment\n1,{PROSE},ok\n")
    (directory / "b.csv").write_text(f"id,comment\n1,{PROSE}\n")
    with pytest.raises(CrfNerError, match="^1 file could not be read"):
        tag(ruler, directory, output := tmp_path / "out.json")
    assert [row["comment"] for row in json.loads(output.read_text())] == [PROSE]


def test_gold_offsets_with_ambiguous_text_field_are_rejected(tmp_path):
    row = {"description": PROSE, "comment": "Bad box", "entities": [[0, 7, "PER"]]}
    (path := tmp_path / "gold.jsonl").write_text(json.dumps(row))
    with pytest.raises(CrfNerError, match=r"\['comment', 'description'\]"):
        convert(path)
    assert convert(path, text_column="description")[0].ents[0].text == "Ann Lee"


def test_error_lists_a_bounded_number_of_column_names(ruler):
    row = {f"{PROSE * 9} {index}": PROSE for index in range(500)}
    with pytest.raises(CrfNerError, match="could be in any of") as error:
        tag(ruler, [row])
    assert len(str(error.value)) < 1500


def test_a_sentence_passed_as_the_source_names_the_text_argument(ruler):
    with pytest.raises(CrfNerError, match="no such file or directory.*`text`"):
        tag(ruler, PROSE)
