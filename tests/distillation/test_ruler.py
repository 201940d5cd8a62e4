"""Tests teachers that are files of `entity_ruler` patterns or of names."""

import json
from unicodedata import normalize

import pytest
from helpers import get_entities

from spacy_crf_ner import CrfNerError, train
from spacy_crf_ner.distillation.pseudo_labeling import label_texts
from spacy_crf_ner.distillation.teachers import load_teacher

PATTERNS = [
    {"label": "BRAND", "pattern": "Hermès"},
    {"label": "BRAND", "pattern": [{"lower": "ann"}, {"LOWER": "taylor"}], "id": 7},
    {
        "label": "SIZE",
        "pattern": [{"TEXT": {"REGEX": "^X+L$"}}, {"ORTH": "+", "OP": "?"}],
    },
]
LINES = [json.dumps(pattern, ensure_ascii=False) for pattern in PATTERNS]
JSON_LINES = "\n".join(LINES)
TEXT = "ANN TAYLOR and Hermès, not hermès, sell XXL."
EXPECTED = [("ANN TAYLOR", "BRAND"), ("Hermès", "BRAND"), ("XXL", "SIZE")]


@pytest.mark.parametrize(
    "file_name, content",
    [
        ("patterns.jsonl", JSON_LINES.encode()),
        ("patterns.jsonl", ("\r\n" + "\r\n\r\n".join(LINES)).encode("utf-8-sig")),
        ("patterns.jsonl", normalize("NFD", JSON_LINES).encode()),
        ("patterns.jsonl", ",\n".join(LINES).encode()),
        ("patterns.txt", JSON_LINES.encode("utf-16")),
        ("patterns.json", json.dumps(PATTERNS, indent=2).encode()),
    ],
    ids=["clean", "windows", "nfd", "commas", "utf-16", "array"],
)
def test_pattern_file_matches_as_entity_ruler(tmp_path, file_name, content):
    (path := tmp_path / file_name).write_bytes(content)
    assert get_entities(load_teacher(path)(TEXT)) == EXPECTED


@pytest.mark.parametrize(
    "file_name, content",
    [
        ("BRAND.txt", " Ann\xa0Taylor \n\nHer\xadmès\n"),
        ("names.csv", "name;label\nAnn Taylor;BRAND\nHermès;BRAND\n"),
    ],
)
def test_list_of_names_matches_in_any_case(tmp_path, file_name, content):
    (path := tmp_path / file_name).write_text(content, "utf-8")
    names = [entity.text for entity in load_teacher(path)(TEXT).ents]
    assert names == ["ANN TAYLOR", "Hermès", "hermès"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("{'label': 'A', 'pattern': 'a'}", "invalid JSON"),
        ('{"text": "a", "spans": []}', "expected an object with"),
        ('{"label": null, "pattern": "a"}', "expected an object with"),
        ('{"label": " ", "pattern": "a"}', "expected an object with"),
        ('{"label": "A", "pattern": {"LOWER": "a"}}', "expected an object with"),
        ('{"label": "A", "pattern": ["a", "b"]}', "expected an object with"),
        ('{"label": "A", "pattern": [{"LOWR": "a"}]}', "invalid pattern.*LOWR"),
        ('{"label": "A", "pattern": [{"OP": "x"}]}', "invalid pattern.*OP"),
        ('{"label": "A", "pattern": [{"TEXT": {"REGEX": "("}}]}', "invalid pattern"),
        ('{"label": "A", "pattern": [{"pos": "NOUN"}]}', ".*does not set POS"),
    ],
)
def test_invalid_pattern_is_reported_with_file_and_line(tmp_path, line, message):
    (path := tmp_path / "patterns.jsonl").write_text(f"{LINES[1]}\n\n{line}\n")
    with pytest.raises(CrfNerError, match=f"patterns.jsonl:3: {message}"):
        load_teacher(path)


def test_normalization_forms_and_apostrophes_are_equivalent(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(
        '{"label": "A", "pattern": [{"LOWER": "chloe\u0301"}]}\n'
        '{"label": "A", "pattern": "Levi’s"}\n',
        "utf-8",
    )
    names = ["Chlo\xe9", "Chloe\u0301", "Levi's", "Levi’s"]
    doc = load_teacher(path)(" and ".join(names))
    assert [entity.text for entity in doc.ents] == names


@pytest.mark.parametrize("lang, name", [("en", "H&amp;M"), ("zh", "北京")])
def test_token_pattern_matches_text_that_the_tokenizer_splits(tmp_path, lang, name):
    row = {"label": "A", "pattern": [{"LOWER": name.lower()}]}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(row))
    assert get_entities(load_teacher(path, lang)(f"at {name}, too")) == [(name, "A")]


def test_empty_or_missing_file_is_rejected(tmp_path):
    with pytest.raises(CrfNerError, match="patterns.jsonl does not exist"):
        load_teacher(path := tmp_path / "patterns.jsonl")
    path.write_text("\n")
    with pytest.raises(CrfNerError, match="no names or patterns"):
        load_teacher(path)


def test_unmatchable_patterns_are_logged(tmp_path, caplog):
    (path := tmp_path / "a.jsonl").write_text(
        '{"label": "A", "pattern": [{"LOWER": "Nike"}]}\n'
        '{"label": "A", "pattern": [{"TEXT": "Nike"}]}\n'
        '{"label": "A", "pattern": [{"TEXT": "Ann Taylor"}]}\n'
    )
    load_teacher(path)
    assert f": 2 (first at {path}:1, {path}:3)" in caplog.text


def test_resuming_detects_changed_patterns_but_not_reformatting(tmp_path):
    path, output_path = tmp_path / "patterns.json", tmp_path / "labels.jsonl"
    path.write_text(JSON_LINES, "utf-8")
    stats = label_texts(path, [TEXT], output_path, processes=1)
    assert stats.entities == len(EXPECTED)
    path.write_text(json.dumps(PATTERNS, indent=2))
    assert label_texts(path, [TEXT], output_path, processes=1) == stats
    for old, new in ("Hermès", "Dior"), ("taylor", "tailor"), ("SIZE", "FIT"):
        path.write_text(JSON_LINES.replace(old, new), "utf-8")
        with pytest.raises(CrfNerError, match="The teacher changed"):
            label_texts(path, [TEXT], output_path, processes=1)


@pytest.mark.parametrize(
    "file_name, content",
    [
        ("a.jsonl", '{"text": "I like these shoes."}\n'),
        ("a.jsonl", '{"text": "I like these shoes.", "spans": []}\n'),
        ("a.csv", "id,text\n1,I like these shoes.\n2,They are too small for me.\n"),
        ("a.csv", "text\nI like these shoes.\nThey are too small for me.\n"),
        ("a.txt", "I like these shoes.\nThey are too small, sadly.\n"),
        ("a.html", "<html><body><p>I like these shoes.</p></body></html>"),
        ("a.eml", "From: a@example.com\nSubject: Shoes\n\nI like these shoes.\n"),
    ],
)
def test_training_on_raw_text_suggests_distill(tmp_path, file_name, content):
    (path := tmp_path / file_name).write_text(content)
    with pytest.raises(CrfNerError, match="crf-ner distill patterns.jsonl"):
        train(path, tmp_path / "out")
