"""Training on scripts whose entities end inside whitespace-delimited words."""

import json

import pytest
import spacy
from helpers import CONFIG, get_entities

import spacy_crf_ner
from spacy_crf_ner.errors import CrfNerError

# Each case has two texts as "prefix|entity|suffix", and the expected language code.
CASES = {
    "Thai": ("ผมไป|เชียงใหม่|วันนี้", "เขาอยู่|ภูเก็ต|มานาน", "th"),
    "kana": ("きのう|おおさか|にいきました", "わたしは|なごや|にすむ", "ja"),
    "Korean": ("나는 |서울|에서 산다", "그는 |부산|으로 갔다", "ko"),
    "Khmer": ("ខ្ញុំទៅ|ភ្នំពេញ|ថ្ងៃនេះ", "គាត់នៅ|សៀមរាប|យូរ", "xx"),
    "Turkish": ("Bugün |İzmir|'de kaldım", "Dün |Bursa|'ya gitti", "xx"),
}
SHORT_RUN = {"training.max_steps": 40, "training.eval_frequency": 40}


def write_gold_file(directory, case, as_tokens=False):
    texts = [text.split("|") for text in CASES[case][:2]]
    rows = [
        {"tokens": [a.strip(), b, c], "tags": ["O", "B-LOC", "O"]}
        if as_tokens
        else {"text": a + b + c, "entities": [[len(a), len(a + b), "LOC"]]}
        for a, b, c in texts * 10
    ]
    (path := directory / "gold.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path, texts


def has_expected_entities(nlp, texts):
    return all(get_entities(nlp("".join(text))) == [(text[1], "LOC")] for text in texts)


@pytest.mark.parametrize(
    ("case", "as_tokens"), [*((case, False) for case in CASES), ("Korean", True)]
)
def test_tokenizer_split_mode_is_inferred_from_gold(case, as_tokens, tmp_path):
    gold_path, texts = write_gold_file(tmp_path, case, as_tokens)
    nlp = spacy_crf_ner.train(gold_path, tmp_path / "out", overrides=SHORT_RUN)
    assert nlp.lang == CASES[case][2] and has_expected_entities(nlp, texts)
    assert spacy_crf_ner.evaluate(nlp, gold_path)["ents_f"] == 1
    if as_tokens:
        (rows := tmp_path / "in.conll").write_text("나는 O\n서울 O\n에서 O\n산다 O\n")
        spacy_crf_ner.tag(nlp, rows, out := tmp_path / "out.conll")
        assert out.read_text().split()[2::3] == ["O", "B-LOC", "O", "O"]


def test_fine_tuning_refines_tokenizer_split_mode(model, tmp_path):
    gold_path, texts = write_gold_file(tmp_path, "Turkish")
    nlp = spacy_crf_ner.train(
        gold_path, tmp_path, from_=model, fresh_output=True, overrides=SHORT_RUN
    )
    assert has_expected_entities(nlp, texts)


def test_tokenizer_misaligned_with_gold_is_rejected(tmp_path):
    config = spacy.util.load_config(CONFIG)
    config["nlp"]["tokenizer"] = {"@tokenizers": "spacy.Tokenizer.v1"}
    config.to_disk(path := tmp_path / "config.cfg")
    with pytest.raises(CrfNerError, match="20 of 20 gold entities start or end inside"):
        spacy_crf_ner.train(
            write_gold_file(tmp_path, "Thai")[0], tmp_path / "out", config=path
        )
