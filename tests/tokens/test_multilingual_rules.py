"""The `xx` tokenizer on raw text of many languages."""

import pytest

from spacy_crf_ner.tokens.tokenizer import create_blank_pipeline


@pytest.fixture(scope="module")
def nlp():
    return create_blank_pipeline("xx")


@pytest.mark.parametrize(
    "marked_text",
    [
        "L'|Allemagne|, jusqu’|à l'|«|ONU|» aujourd'hui a|-t|-il N'Djamena Côte-d'Or",
        "d’|Italia dell'|Unione all'|8 Sant'Antonio",
        "O'Brien|'s Obama|’s UN|-|backed I|'m ca|n't Jones|' AT&T U.S. Inc.",
        "İstanbul|'da Ankara|’nın İzmir|'e Bursa|'ya George'a Hawai'i Xi'an",
        "'s-Hertogenbosch 's avonds Amerika|'s zo'n '|Ajax|' VLD-voorzitter",
        "(|Dr. z.B. St. J. bzw.|) Baden-Württemberg Ein- „|Bonn|“ 3|. USA|.",
        "А.С.|Пушкин г. Нью-Йорк|. Charles V|. Index.hr|. UN-a HDZ-ova",
        "EU:n S:t YK:ssa Toyota|-|talli EU|-|maan Anna-Mari t.ex.",
        "¿|Madrid|? ¡|Chile|! EE.UU. 1.000,5 10:30",
        "约|翰|·|史|密|斯|（|John|）|在|2008|年|，|去|了|。",
        "ジ|ョ|ン|・|ス|ミ|ス|は|「|NHK|」|へ",
        "القاهرة|،|مصر|؟ दिल्ली|। मुंबई|,|भारत|.",
    ],
)
def test_tokens_end_at_spaces_and_bars(nlp, marked_text):
    doc = nlp(marked_text.replace("|", ""))
    assert [token.text for token in doc] == marked_text.replace("|", " ").split()
