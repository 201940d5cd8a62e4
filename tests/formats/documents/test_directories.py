"""Tests tagging a directory of documents, and rejecting unsupported files."""

import gzip
import json
import random
import re
import sys
from pathlib import Path

import pytest

from spacy_crf_ner import convert, tag
from spacy_crf_ner.errors import CrfNerError, InputError

CASES = Path(__file__).parents[1] / "cases" / "documents"
DOCX = (CASES / "deleted_line_break.docx").read_bytes()
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(40)


def get_texts(rows):
    return [row["text"] for row in rows]


def test_text_file_is_one_document_only_in_a_directory(write_directory, tag_rows):
    text = "Dear all,\r\nWe met Ann\r\nLee in Oslo.\r\n"
    path = write_directory(a_txt=text)
    assert get_texts(tag_rows(path)) == [text]
    assert get_texts(tag_rows(path / "a.txt", format="documents")) == [text]
    assert get_texts(tag_rows(path / "a.txt")) == text.splitlines()
    assert get_texts(tag_rows(path, format="lines")) == text.splitlines()
    person, location = tag_rows(path, each="entity")
    assert person == {
        "source_file": str(path / "a.txt"),
        "source_line": 2,
        "entity": "Ann Lee",
        "label": "PER",
        "start": 18,
        "end": 26,
        "confidence": None,
        "context": "Dear all, We met Ann Lee in Oslo.",
        "canonical_name": "Ann Lee",
    }
    assert location["source_line"] == 3


@pytest.mark.parametrize("format", ["lines", "documents"])
def test_text_format_does_not_apply_to_word_files(write_directory, tag_rows, format):
    rows = tag_rows(write_directory(a_docx=DOCX, b_txt="Oslo"), format=format)
    assert get_texts(rows) == ["The goods were shipped to Rotterdam by barge.", "Oslo"]


def test_unreadable_files_are_reported_and_valid_files_are_tagged(
    write_directory, tag_rows, make_zip, caplog, tmp_path
):
    invalid_files = {
        "a_png": (PICTURE, "picture"),
        "b_epub": (make_zip({"a.xhtml": bytes(2**25)}), "would unpack"),
        "c_odt": (make_zip({"content.xml": bytes(2**25)}), "would unpack"),
        "d_pdf": (b"%PDF-1.4 cut", "can't be read as a PDF"),
        "e_docx": (make_zip({"word/document.xml": bytes(2**25)}), "would unpack"),
        "f_docx": (DOCX[:500], "can't be read"),
        "g_doc": (b"\xd0\xcf\x11\xe0" + bytes(99), "old Office file"),
        "h_gz": (gzip.compress(b"a " * 2**24), "over 30,000,000 characters"),
        "i_json": ('[{"text": "Oslo"}, {"text": "a"}, {"text', "invalid JSON"),
    }
    files = {name: data for name, (data, _) in invalid_files.items()}
    with pytest.raises(CrfNerError, match="9 (rows or )?files could not be read"):
        tag_rows(write_directory(**files, z_txt="Ann Lee left."))
    for name, (_, reason) in invalid_files.items():
        assert re.search(f"{name.replace('_', '.')}:.*{reason}", caplog.text)
    rows = map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())
    assert get_texts(rows) == ["Oslo", "a", "Ann Lee left."]
    summary = "2 files, 3 texts, 2 entities, 9 skipped"
    summary += r"( files|, [\d,]+ words a second)\."
    assert re.fullmatch(summary, caplog.messages[-1])


def test_document_is_rejected_as_annotated_data():
    with pytest.raises(CrfNerError, match="a PDF has no annotation"):
        convert(CASES / "ruled_table.pdf", format="pdf")
    with pytest.raises(CrfNerError, match="not a text file of annotations"):
        convert(CASES / "letter.rtf")


def test_document_over_max_length_is_split_for_tagging(write_directory, tag_rows, nlp):
    text = "Helen Marsh told reporters in London.\n\n" * 60
    (unsplit,) = tag_rows(path := write_directory(a_txt=text), nlp)
    nlp.max_length = 500
    (split,) = tag_rows(path, nlp)
    assert split["text"] == text and len(split["entities"]) == 120
    for actual, expected in zip(split["entities"], unsplit["entities"], strict=True):
        assert 0 < actual.pop("confidence") <= 1 and actual.items() < expected.items()


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "conll", "spacy"])
def test_directory_output_rows_include_source_file_names(
    write_directory, ruler, tmp_path, suffix
):
    path = write_directory(
        a_txt="Oslo", b_csv="id,text\n1,Oslo\n", c_conll="Oslo B-LOC\nis O\n"
    )
    tag(ruler, path, output_path := tmp_path / f"out.{suffix}")
    if suffix == "spacy":
        output = str([doc.user_data["fields"] for doc in convert(output_path)])
    else:
        output = output_path.read_text()
    assert all(name in output for name in ("a.txt", "b.csv", "c.conll"))


@pytest.mark.parametrize(
    "name, content, reason",
    [
        ("a.bmp", b"BM6\0\0\0" + bytes(60), "picture"),
        ("a.svg", '<?xml version="1.0"?>\n<!-- a -->\n<svg><g/></svg>', "picture"),
        ("a.mp3", b"ID3\3" + bytes(60), "audio or video"),
        ("a.mp4", b"\0\0\0 ftypisom" + bytes(60), "audio or video"),
        ("a.exe", b"MZ\x90\0" + bytes(60), "executable"),
        ("a", b"\x7fELF\2\1" + bytes(60), "executable"),
        ("a.db", b"SQLite format 3\0" + bytes(60), "database"),
        ("a.pst", b"!BDN" + bytes(60), "Outlook data file"),
        ("a.7z", b"7z\xbc\xaf'\x1c\0\4", "archive"),
        ("a.bin", random.Random(0).randbytes(600).replace(b"\0", b""), "binary data"),
        ("a.html", PICTURE, "picture"),
        ("a.md", PICTURE, "picture"),
        ("a.eml", PICTURE, "picture"),
        ("a.txt", '<?xml version="1.0"?>\n<a>Oslo, Ann</a>', "is XML"),
        ("a.dat", "<feed>\n<entry>Oslo</entry>\n</feed>\n", "is XML"),
        ("a", "% Draft\n\\documentclass{article}\n", "is LaTeX"),
        ("a.tex", "\\section{Oslo}", "is LaTeX"),
        ("a.ics", "BEGIN:VCALENDAR\r\nVERSION:2.0\r\n", "iCalendar"),
        ("a.vcf", "BEGIN:VCARD\r\nFN:Ann Lee\r\n", "vCard"),
        ("a.ps", "%!PS-Adobe-3.0\n(Oslo) show", "PostScript"),
        ("a.rst", "Oslo\n====\n", "reStructuredText"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_unsupported_file_error_includes_file_type(read_texts, name, content, reason):
    with pytest.raises(InputError, match=reason):
        read_texts(name, content)


def test_unsupported_container_error_includes_file_type(
    read_texts, make_zip, make_compound_file
):
    encrypted = make_compound_file({"EncryptionInfo": b"a", "EncryptedPackage": b"a"})
    spreadsheet = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}
    for name, content, reason in [
        ("a.docx", encrypted, "encrypted"),
        ("a.pptx", encrypted, "encrypted"),
        ("a.xlsx", encrypted, "encrypted"),
        ("a.xls", make_compound_file({"Workbook": b"a"}), "old Excel workbook"),
        ("a.ods", make_zip(spreadsheet), "OpenDocument spreadsheet"),
        ("a.pages", make_zip({"Index/Document.iwa": "a"}), "iWork"),
        ("a.jar", make_zip({"a.class": "a"}), "ZIP archive"),
    ]:
        with pytest.raises(InputError, match=reason):
            read_texts(name, content)


@pytest.mark.parametrize(
    "text",
    [
        "MZ is the code of Mozambique.",
        "BMW opened a plant.",
        "GIF89a is a format.",
        "a" * 255 + " mustard is yellow.",
        "From Oslo we flew on.\nFrom: there\n",
        "From: Ann Lee\nTo: All staff\nDate: 3 May\n\nThe office is closed.",
        "<Ann> hello\n<Bob> hi",
        "<b>Oslo</b> is the capital.",
        "% of votes in Oslo rose.",
        "\x1b[31mOslo\x1b[0m failed\x01 twice.",
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a"])
def test_text_with_file_signature_prefix_is_read(read_texts, name, text):
    assert read_texts(name, text) == [text]


def test_explicit_format_tags_unsupported_markup(write_directory, tag_rows):
    path = write_directory(a_tex="\\section{Oslo}")
    assert get_texts(tag_rows(path, format="documents")) == ["\\section{Oslo}"]


def test_html_and_mail_do_not_require_documents_extra(read_texts, monkeypatch):
    for module in ("office_oxide", "lxml.etree", "olefile", "markdown_it", "pysubs2"):
        monkeypatch.setitem(sys.modules, module, None)
    assert read_texts("a.html", "<p>Oslo") == ["Oslo"]
    assert read_texts("a.eml", "Content-Type: text/html\n\n<p>Oslo") == ["Oslo"]
    with pytest.raises(InputError, match="'documents' extra"):
        read_texts("a.docx", DOCX)
