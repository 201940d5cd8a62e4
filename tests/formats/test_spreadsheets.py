"""Tests output with one row per entity, and workbook and CSV output for Excel."""

import csv
import datetime
import json

import openpyxl
import pytest
from helpers import get_entities, invoke_cli

from spacy_crf_ner import convert, tag
from spacy_crf_ner.cli import app
from spacy_crf_ner.errors import CrfNerError
from spacy_crf_ner.formats.writers import excel

ENTITY_COLUMNS = [
    *("source_file", "source_line", "entity", "label"),
    *("start", "end", "confidence", "context", "canonical_name"),
]


@pytest.fixture
def tag_rows(ruler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def tag_rows(rows, output, **options):
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
        tag(ruler, "in.jsonl", output, **options)
        return tmp_path / output

    return tag_rows


def read_sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "xlsx", "parquet"])
def test_entity_rows_are_readable_as_gold(tag_rows, ruler, suffix):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    texts = ["Ann Lee saw Oslo.", "Ann Lee saw Oslo.", "Nobody.", "=Ann\nLee or Oslo"]
    path = tag_rows([{"text": text} for text in texts], f"out.{suffix}", each="entity")
    expected = [get_entities(ruler(text)) for text in texts if "Oslo" in text]
    assert list(map(get_entities, convert(path, lang=ruler))) == expected


def test_entity_csv_has_byte_order_mark_and_escaped_formulas(tag_rows):
    rows = [{"page": 7, "label": "=1+1", "text": "Café in Oslo"}]
    path = tag_rows([*rows, {"text": "Oslo", "late": 1}], "out.csv", each="entity")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    header, first, _ = csv.reader(path.read_text("utf-8-sig").splitlines())
    assert header == ["page", "input_label", "text", "late", *ENTITY_COLUMNS]
    assert first == [
        *("7", "'=1+1", "Café in Oslo", "", "in.jsonl", "1"),
        *("Oslo", "LOC", "8", "12", "", "Café in Oslo", "Oslo"),
    ]


def test_workbook_without_entities_has_header(tag_rows):
    assert read_sheets(tag_rows([{"text": "a"}], "out.xlsx"))["Entities"] == [
        tuple(ENTITY_COLUMNS)
    ]


def test_workbook_has_entity_count_sheets(ruler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_text("Ann\nLee saw Oslo.")
    (tmp_path / "in" / "b.txt").write_text("Oslo is Oslo.")
    tag(ruler, "in", "out.xlsx")
    _, by_document, names, numbers = read_sheets("out.xlsx").values()
    assert by_document == [
        ("source_file", "entity", "label", "count", "spellings"),
        ("in/a.txt", "Ann Lee", "PER", 1, "Ann Lee (1)"),
        ("in/a.txt", "Oslo", "LOC", 1, "Oslo (1)"),
        ("in/b.txt", "Oslo", "LOC", 2, "Oslo (2)"),
    ]
    assert names == [
        ("entity", "label", "count", "documents", "texts", "spellings"),
        ("Oslo", "LOC", 3, 2, 2, "Oslo (3)"),
        ("Ann Lee", "PER", 1, 1, 1, "Ann Lee (1)"),
    ]
    assert numbers == [("entity", "label", "count", "documents", "texts")]
    sheet = openpyxl.load_workbook("out.xlsx")["Entities"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:I5")
    assert sheet.column_dimensions["H"].width > len("Ann Lee saw Oslo.")


def test_workbook_stores_formula_like_text_as_strings(tag_rows):
    texts = ["+44 20 7946 0958", "=1+1", "{=A1}", "#N/A", "007", "<r>&</r>", "a\x07b"]
    values = [*texts, "http://example.com", 2**70, 0.5, True, None, [1]]
    path = tag_rows([{"value": v, "text": "Oslo"} for v in values], "out.xlsx")
    cells = openpyxl.load_workbook(path)["Entities"]["A"][1:]
    assert [cell.value for cell in cells] == [
        *(*texts[:-1], "a_x0007_b", "http://example.com"),
        *(str(2**70), 0.5, True, None, "[1]"),
    ]
    assert all(cell.data_type == "s" and not cell.hyperlink for cell in cells[:9])


def test_workbook_round_trip_preserves_dates(ruler, tmp_path):
    when = datetime.datetime(2024, 5, 6, 7, 8)
    book = openpyxl.Workbook()
    for row in ("text", "when"), ("Oslo", when):
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    tag(ruler, tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert read_sheets(tmp_path / "out.xlsx")["Entities"][1][:2] == ("Oslo", when)


def test_output_over_excel_limits_is_split_without_loss(tag_rows, monkeypatch):
    monkeypatch.setattr(excel, "MAX_ROWS", 3)
    text = "Oslo " * 4 + "a 🙂 " * 9000
    workbook = read_sheets(tag_rows([{"id": 1, "text": text}], "out.xlsx"))
    assert list(workbook) == [
        "Entities",
        "Entities 2",
        "Names by document",
        "Names",
        "Numbers and dates",
    ]
    (header, first, second), (same_header, *rest) = list(workbook.values())[:2]
    assert header == same_header and len(rest) == 2
    assert header[:4] == ("id", "text", "text (part 2)", "text (part 3)")
    assert "".join(first[1:4]) == text and second[:4] == (1, None, None, None)
    assert all(len(cell.encode("utf-16-le")) < 2**16 for cell in first[1:4])


def test_threshold_and_labels_filter_entities(model, tmp_path):
    (tmp_path / "in.txt").write_text("Helen Marsh met Zorb Quux of Wibble in London.")

    def get_tagged_entities(*options):
        output = tmp_path / "out.json"
        invoke_cli(app, "tag", model, tmp_path / "in.txt", output, *options)
        return json.loads(output.read_text())[0]["entities"]

    all_entities = get_tagged_entities()
    best = max(all_entities, key=lambda entity: entity["confidence"])
    assert len(all_entities) > 1 and get_tagged_entities(
        "--threshold", best["confidence"]
    ) == [best]
    locations = [entity for entity in all_entities if entity["label"] == "LOC"]
    assert get_tagged_entities("--labels", "LOC") == locations != []


@pytest.mark.parametrize(
    "output, options, message",
    [
        ("out.csv", {"labels": "LOC, GPE"}, "no label GPE. Its labels are LOC, PER"),
        ("out.csv", {"threshold": 0.5}, "needs confidences"),
        ("out.csv", {"threshold": 90}, "between 0 and 1"),
        ("out.conll", {"each": "entity"}, "not conll"),
    ],
)
def test_invalid_output_options_are_rejected(
    tag_rows, tmp_path, output, options, message
):
    with pytest.raises(CrfNerError, match=message):
        tag_rows([{"text": "Oslo"}], output, **options)
    assert not (tmp_path / output).exists()
