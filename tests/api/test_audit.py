import csv
import json
import random

import pytest
from helpers import SAMPLE, run_crf_ner

from spacy_crf_ner import CrfNerError, audit, convert

SMALL_MODEL_OVERRIDES = {
    "components.crf_ner.model.width": 24,
    "training.optimizer.learn_rate.rate": 0.02,
}
NAMES = {
    "PER": ["Ann Lee", "Bo Diaz", "Okafor", "Zoë Marsh"],
    "LOC": ["New York", "Lagos", "Cape Town", "Oslo"],
}


def generate_rows(count):
    rng = random.Random(0)
    for index in range(count):
        text, entities = f"On day {index} ", []
        for label, suffix in ("PER", " flew to "), ("LOC", " again."):
            name = rng.choice(NAMES[label])
            entities.append([len(text), len(text) + len(name), label])
            text += name + suffix
        yield {"id": f"r{index}", "text": text, "entities": entities}


def make_overrides(steps):
    return {
        **SMALL_MODEL_OVERRIDES,
        "training.max_steps": steps,
        "training.eval_frequency": steps,
    }


def test_command_reports_each_type_of_label_issue_with_its_location(tmp_path):
    data = list(generate_rows(100))
    del data[10]["entities"][0]
    data[20]["entities"][1][2] = "PER"
    data[30]["entities"][1][1] += len(" again")
    data[40]["entities"].append([3, 6, "LOC"])
    data[10]["id"], data[10]["text"] = "=1+1", data[10]["text"] + " <b>"
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, data)))
    options = ["--suspects=s.csv", "--json=a.json", "--html=a.html"]
    options += [f"--{key}={value}" for key, value in make_overrides(60).items()]
    stdout = run_crf_ner("audit", "a.jsonl", *options, cwd=tmp_path).stdout
    assert stdout.count("Device") == 1 and "Saved" not in stdout
    assert "from 20, " in stdout and "from 80." in stdout

    with (tmp_path / "s.csv").open(encoding="utf-8-sig", newline="") as file:
        top_rows = list(csv.DictReader(file))[:4]
    assert {(r["id"], r["source_line"], r["problem"]) for r in top_rows} == {
        ("'=1+1", "11", "missing"),
        ("r20", "21", "label"),
        ("r30", "31", "edges"),
        ("r40", "41", "not an entity"),
    }
    (row,) = [row for row in top_rows if row["id"] == "r20"]
    name = row["text"][int(row["start"]) : int(row["end"])]
    assert (row["source_file"], row["text"]) == ("a.jsonl", data[20]["text"])
    assert (row["gold"], row["model"]) == (f"PER: {name}", f"LOC: {name}")

    result = json.loads((tmp_path / "a.json").read_text())
    assert result["ents_support"] == 200
    for scores in result["ents_per_type"].values():
        low, high = scores["f_interval"]
        assert 0.85 < low < scores["f"] < high <= 1
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert page.count("<circle") == 3 and "&lt;b&gt;" in page and "<script" not in page


def test_in_memory_docs_are_not_modified_and_process_count_has_no_effect(capfd):
    docs, increments = convert(SAMPLE["train"]), []
    before = [doc.to_bytes() for doc in docs]
    result = audit(docs, overrides=make_overrides(1), progress=increments.append)
    assert audit(docs, overrides=make_overrides(1), processes=2) == result
    for row in result["suspects"]:
        text = docs[row["source_line"] - 1].text
        assert text[row["start"] : row["end"]] == row["span"]
    assert [doc.to_bytes() for doc in docs] == before
    assert sum(increments) == 9 and capfd.readouterr() == ("", "")


def test_label_issues_in_a_conll_file_have_their_sentences_line_number():
    result = audit(
        SAMPLE["train"], names={"LOC": ["Oslo"]}, overrides=make_overrides(1)
    )
    lines = SAMPLE["train"].read_text().splitlines()
    assert len(result["suspects"]) > 100
    for row in result["suspects"]:
        words = f"{row['before']}{row['span']}{row['after']}".split()
        sentence_lines = lines[row["source_line"] - 1 :][: len(words)]
        assert [line.split()[0] for line in sentence_lines] == words
        assert row["start"] == len(row["before"])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"json": "a.jsonl"}, "is the input"),
        ({"json": "out", "html": "out"}, "a file each"),
        ({"html": "."}, "damage the input"),
        ({"suspects": "s.xlsx"}, "writes CSV"),
        ({"overrides": {"training.max_step": 1}}, "Did you mean"),
        ({"html": "earlier.html"}, "requires 25 distinct texts .* the data has 24"),
    ],
)
def test_invalid_arguments_are_rejected_before_training(
    options, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_text(
        "\n".join(map(json.dumps, [*generate_rows(24)] * 2))
    )
    (tmp_path / "earlier.html").write_text("earlier")
    with pytest.raises(CrfNerError, match=message):
        audit("a.jsonl", **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a.jsonl",
        "earlier.html",
    ]
    assert (tmp_path / "earlier.html").read_text() == "earlier"
