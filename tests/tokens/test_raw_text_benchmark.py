"""The benchmark that scores a pipeline on detokenized gold."""

import pytest
from spacy.tokens import Doc
from spacy.vocab import Vocab

from benchmarks.raw_text import compute_raw_text_scores, detokenize_docs
from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline


@pytest.mark.parametrize(
    ("lang", "tokens", "expected"),
    [
        ("en", '" Ann \'s UN - led team " ( $ 5 ) .', '"Ann\'s UN-led team" ($5).'),
        ("de", "„ Bonn “ - ein US-Ziel , oder ?", "„Bonn“ - ein US-Ziel, oder?"),
        ("fr", "L' Italie a -t -elle dit ?", "L'Italie a-t-elle dit ?"),
        ("fi", "EU : n osuus : 3 , 5", "EU:n osuus: 3,5"),
        ("zh", "在 L e M a n s 。", "在Le Mans。"),
    ],
)
def test_detokenization_restores_spaces(lang, tokens, expected):
    [doc] = detokenize_docs([Doc(Vocab(), tokens.split())], lang)
    assert doc.text == expected


def test_scores_compare_character_offsets():
    nlp = create_blank_pipeline("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Rom"}])
    words, tags = ["US", "-", "Chef", "in", "Rom"], ["B-LOC", "O", "O", "O", "B-LOC"]
    scores = compute_raw_text_scores(nlp, [Doc(nlp.vocab, words, ents=tags)], "de")
    assert scores == pytest.approx((200 / 3, 50, 50))
