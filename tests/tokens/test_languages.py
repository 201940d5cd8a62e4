"""Language detection."""

from unicodedata import normalize

import pytest
from language_samples import ENGLISH_NON_PROSE, NAMES, PROSE, SWAHILI

from spacy_crf_ner.formats.corpus import read_corpus
from spacy_crf_ner.tokens.languages import detect_language, measure_foreign_fraction


@pytest.mark.parametrize("lang", PROSE)
def test_language_of_prose_is_detected(lang):
    assert detect_language([PROSE[lang]]) == lang
    assert detect_language([normalize("NFD", PROSE[lang])]) == lang
    assert measure_foreign_fraction([PROSE[lang]]) == (lang != "en")


def test_upper_case_prose_is_detected():
    assert detect_language([PROSE["de"].upper()]) == "de"
    assert detect_language([PROSE["en"].upper()]) == "en"


@pytest.mark.parametrize("name", ENGLISH_NON_PROSE)
def test_text_without_foreign_prose_counts_as_english(name):
    texts = [ENGLISH_NON_PROSE[name]] * 20
    assert detect_language(texts) == "en"
    assert measure_foreign_fraction(texts) == 0


@pytest.mark.parametrize(
    "text",
    [
        NAMES.upper(),
        NAMES.lower(),
        "łukasz wójcik, josé garcía, søren møller, françois müller, ayşe yılmaz",
        "Иван Петров, Анна Смирнова, Олег Кузнецов, Мария Попова, Сергей Волков",
        "paracetamol ibuprofen naproxen diclofenac celecoxib ketorolac",
    ],
)
def test_lists_are_not_foreign_prose(text):
    assert measure_foreign_fraction([text]) == 0


@pytest.mark.parametrize(
    "languages", [("en", "de"), ("de", "nl"), ("es", "pt"), ("zh", "fr"), ("en", "ru")]
)
def test_mixed_text_is_multilingual(languages):
    assert (
        detect_language([PROSE[lang] for lang in languages for _ in range(9)]) == "xx"
    )


def test_table_with_chinese_column_is_not_chinese():
    assert detect_language(["Wang Wei\t王伟\tBeijing"] * 20) == "xx"


@pytest.mark.parametrize("text", [SWAHILI, "Иван Петров, Москва", "ខ្ញុំទៅភ្នំពេញថ្ងៃនេះ"])
def test_unidentified_language_is_multilingual(text):
    assert detect_language([text]) == "xx"


@pytest.mark.parametrize(
    "file, expected",
    [
        ("wnut17/emerging.dev.conll", "en"),
        ("formats/restaurantvalid.bio", "en"),
        ("few_labels/nl/train.iob2.xz", "nl"),
        ("few_labels/es/train.iob2.xz", "es"),
        ("multilingual/dev/sk_snk.iob2.xz", "sk"),
        ("multilingual/dev/sr_set.iob2.xz", "xx"),
        ("multilingual/dev/sv_talbanken.iob2.xz", "sv"),
    ],
)
def test_language_of_public_corpora_is_detected(data, file, expected):
    assert read_corpus(data / file).lang == expected
