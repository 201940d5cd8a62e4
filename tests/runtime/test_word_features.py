import pytest

from spacy_crf_ner.tokens.features import (
    build_character_table,
    encode_characters,
    extract_word_features,
)
from spacy_crf_ner.tokens.spelling import compute_shape_id

CHARACTER_IDS = {"\n": 1, "a": 2, "é": 3, "北": 4, "\ud800": 5}


@pytest.mark.parametrize(
    "vocabulary", [CHARACTER_IDS, build_character_table(CHARACTER_IDS)]
)
def test_character_table_gives_same_ids_as_mapping(vocabulary):
    words = ["aéb", "北\ud800", "\ud801\U0010ffff"]
    ids, lengths = encode_characters(vocabulary, words, add_boundaries=True)
    assert ids.tolist() == [1, 2, 3, 0, 1, 4, 5, 1, 0, 0, 1]
    assert lengths.tolist() == [3, 2, 2]


def test_spellings_are_normalized_and_lose_only_unknown_accents():
    words = ["aé", "éà", "é1", "l’é", "ª²", "ﬁ"]
    spellings, _, _ = extract_word_features(words, CHARACTER_IDS)
    assert spellings == ["aé", "éa", "é0", "l'é", "a0", "fi"]


def test_shape_ids_keep_the_values_that_saved_embeddings_use():
    words = ["ab", "Ab", "AB", "aB", "北京", "a北", "A北", "a", "A", "00", "A0"]
    expected = [12, 9, 11, 8, 8, 12, 11, 76, 75, 48, 35]
    assert list(map(compute_shape_id, words)) == expected
